package store

import (
	"bytes"

	"github.com/stoa-db/stoa/internal/cell"
)

// A glance that fails costs a seek, so a lane stops trying once failures have cost this many steps more than was saved.
const firstGlanceCredit = 8 * stepsPerSeek

// glance passes over the lane's part of the row being counted, if that is a pack with nothing after it that could
// hide a cell without showing another. It spares reading the values. Otherwise it leaves the lane where it was.
func (sc *Scanner) glance(l *lane) (counts bool) {
	if l.glanceCredit <= 0 || !sc.hasRow(l) || len(l.it.Key()) > len(sc.prefix) {
		return false
	}
	if p, err := parsePack(l.it.Value()); err != nil || !p.plain || len(p.columns) == 0 {
		return false
	}
	for steps := 0; l.it.Next() && bytes.HasPrefix(l.it.Key(), sc.prefix); steps++ {
		if value := l.it.Value(); len(value) == 0 || value[0]&(kindBits|flagTTL) != byte(cell.Put) || steps == 2*stepsPerSeek || steps == 0 && sc.store.isHot(sc.row) {
			l.it.SeekGE(sc.prefix)
			l.glanceCredit -= stepsPerSeek
			return false
		}
	}
	l.glanceCredit++
	l.lead.over = true
	return true
}
