package store

import (
	"bytes"
	"cmp"

	"github.com/cockroachdb/pebble/v2"

	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/filter"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

const (
	// maxRowsExamined ends a page that finds little to return, so that no call runs long.
	maxRowsExamined = 50_000
	// PieceBytes is the size beyond which a scan may cut a row.
	PieceBytes = 1 << 20
)

// Page is part of a scan.
type Page struct {
	Block []byte // rows; empty if only counting
	Rows  uint64 // whole ones
	// Resume is where a new scanner would go on: its start, or if reversed its end.
	// It is nil at the end of the range.
	Resume      []byte
	FilterState []byte // for that scanner
	Partial     bool   // Block is one piece of a row, which only this scanner can continue
	Finished    bool   // the filter will keep no further row, in any region
}

// lane is a scan's iterator over one family. Between rows it is at the first key
// of its next row, or if reversed at the last.
type lane struct {
	*selection
	it    *pebble.Iterator
	first []byte // the row to begin at
	lead  lead

	glanceCredit int // steps that failed glances at the rows of a count may yet cost
}

// Scanner reads a range as it was at one instant. It must be closed before its store.
type Scanner struct {
	*reader
	store               *Store
	from                []byte
	lanes               []lane
	reversed, countOnly bool
	pieceBytes          int

	row, escaped []byte
	rowState     []byte // the filter's, from before the row
	inRow        bool
	lane         int  // the one being read
	inLane       bool // the cursor is on it
}

// NewScanner starts on scan's range. With inPieces, it cuts large rows.
func (s *Store) NewScanner(scan *tablepb.Scan, q *Query, now int64, inPieces bool) (_ *Scanner, err error) {
	sc := &Scanner{reader: readers.Get().(*reader), store: s, from: scan.Start, reversed: scan.Reversed, countOnly: scan.CountOnly, pieceBytes: MaxRowBytes}
	if (inPieces || scan.CountOnly) && (q.filter == nil || !q.filter.WholeRows()) {
		sc.pieceBytes = PieceBytes
	}
	sc.cursor.scanning, sc.cursor.isHot = true, func() bool { return s.isHot(sc.row) }
	if err = sc.start(q, now, scan.Reversed, scan.FilterState); err == nil && (len(scan.End) == 0 || bytes.Compare(scan.Start, scan.End) < 0) {
		err = sc.openLanes(scan)
	}
	if err != nil {
		return nil, cmp.Or(err, sc.Close())
	}
	for _, l := range sc.lanes {
		if sc.reversed {
			l.it.Last()
		} else {
			l.it.SeekGE(appendPrefix(sc.prefix[:0], l.family, l.first))
		}
	}
	return sc, nil
}

// openLanes makes iterators that share one instant.
func (sc *Scanner) openLanes(scan *tablepb.Scan) (err error) {
	hasGaps := sc.store.hasGaps.Load()
	if hasGaps { // they must be of that instant too
		sc.store.applying.Lock()
		defer sc.store.applying.Unlock()
	}
	for i := range sc.query.selections {
		l := lane{selection: &sc.query.selections[i], first: scan.Start}
		skipsDead := !sc.reversed && !sc.query.raw && !l.KeepDeletedCells
		if l.lead.over = !skipsDead || !l.whole || sc.query.filter != nil; skipsDead && hasGaps {
			l.first = l.leadFrom(scan.Start, &l.lead)
		}
		if sc.countOnly && !sc.reversed && l.whole && sc.query.filter == nil && !l.expires() {
			l.glanceCredit = firstGlanceCredit
		}
		span := l.span(scan.Start, scan.End)
		bounds := &pebble.IterOptions{LowerBound: span.Start, UpperBound: span.End}
		if i == 0 {
			l.it, err = sc.store.db.NewIter(bounds)
		} else {
			l.it, err = sc.lanes[0].it.Clone(pebble.CloneOptions{IterOptions: bounds})
		}
		if err != nil {
			return err
		}
		sc.lanes = append(sc.lanes, l)
	}
	return nil
}

// Close releases the scanner.
func (sc *Scanner) Close() (err error) {
	for _, l := range sc.lanes {
		if err = cmp.Or(err, l.it.Close()); err == nil {
			sc.store.noteLead(l.family, sc.from, &l.lead)
		}
	}
	sc.release()
	return err
}

// Page appends the next rows to dst, which must be empty. MaxRows may be zero for no limit.
// After a page that has Resume and is not Partial, go on only if rows are never cut.
func (sc *Scanner) Page(dst []byte, maxRows uint64, maxBytes int) (page Page, err error) {
	for examined := 0; ; examined++ {
		if page.Block = dst; !sc.inRow {
			if found, err := sc.nextRow(); !found {
				return page, err
			}
			if examined == maxRowsExamined || page.Rows > 0 && (page.Rows == maxRows || len(dst) >= maxBytes) {
				return sc.stop(page), nil
			}
			sc.startRow(sc.row)
			sc.inRow, sc.lane = true, 0
		}
		var found bool
		if dst, found, err = sc.readRow(dst); err != nil {
			return Page{}, err
		}
		if sc.inRow && page.Rows > 0 { // a piece travels alone
			return sc.stop(page), nil
		} else if page.Block = dst; sc.inRow {
			page.Partial = true
			return sc.stop(page), nil
		}
		if found {
			page.Rows++
		}
		if sc.query.filter != nil && sc.followFilter() {
			page.Finished = sc.finishedEverywhere()
			return page, nil
		}
	}
}

// finishedEverywhere asks a filter with no memory of this region, as the next region's will be.
func (sc *Scanner) finishedEverywhere() bool {
	_ = sc.driver.Start(sc.query.filter, filter.Options{Reversed: sc.reversed}) // only a state can be wrong
	sc.driver.Row(sc.row)
	return sc.driver.Done()
}

// stop ends a page before the current row.
func (sc *Scanner) stop(page Page) Page {
	if page.Resume, page.FilterState = bytes.Clone(sc.row), bytes.Clone(sc.rowState); sc.reversed {
		page.Resume = append(page.Resume, 0)
	}
	return page
}

// nextRow finds the row that comes first among the lanes.
func (sc *Scanner) nextRow() (bool, error) {
	var first []byte
	for i := range sc.lanes {
		if l := &sc.lanes[i]; !l.it.Valid() {
			if err := l.it.Error(); err != nil {
				return false, err
			}
		} else if row := l.rowOf(l.it.Key()); first == nil || (bytes.Compare(row, first) < 0) != sc.reversed {
			first = row
		}
	}
	if sc.escaped, sc.row = append(sc.escaped[:0], first...), appendUnescaped(sc.row[:0], first); sc.query.filter != nil {
		sc.rowState = sc.driver.AppendState(sc.rowState[:0])
	}
	return first != nil, nil
}

// readRow appends the rest of the row, or else a piece of it and leaves inRow set.
func (sc *Scanner) readRow(dst []byte) (_ []byte, found bool, err error) {
	before := len(dst)
	dst, section := cell.OpenSection(dst, sc.row)
	start := len(dst)
	for sc.lane < len(sc.lanes) {
		if !sc.inLane && sc.glance(&sc.lanes[sc.lane]) {
			found, sc.rowOver = true, true
			sc.lane++
			continue
		} else if !sc.inLane && !sc.enterLane() {
			sc.lane++
			continue
		}
		limit, done := start+sc.pieceBytes, false
		if sc.countOnly && sc.query.filter == nil { // one cell settles it
			limit = start
		}
		lead, length := &sc.lanes[sc.lane].lead, len(dst)
		if dst, done, err = sc.appendFamily(dst, limit); err != nil {
			return nil, false, err
		}
		if lead.over = lead.over || !done || len(dst) > length || sc.rowOver; !lead.over {
			lead.pass(sc.row)
		}
		switch {
		case done:
			if err := sc.leaveLane(); err != nil {
				return nil, false, err
			}
		case sc.pieceBytes == MaxRowBytes:
			return nil, false, errRowTooLarge
		case sc.countOnly:
			dst, found, sc.held, sc.rowOver = dst[:start], true, false, sc.rowOver || sc.query.filter == nil
		default:
			return section.Close(dst), true, nil
		}
	}
	if dst, err = sc.endRow(dst, start); err != nil {
		return nil, false, err
	}
	if sc.inRow, found = false, found || len(dst) > start; sc.countOnly {
		return dst[:before], found, nil
	}
	return section.Close(dst), found, nil
}

// hasRow sets the prefix to that of the row in the lane, and says if the lane is at it.
func (sc *Scanner) hasRow(l *lane) bool {
	sc.prefix = append(append(sc.prefix[:0], l.key...), sc.escaped...)
	return l.it.Valid() && bytes.HasPrefix(l.it.Key(), sc.prefix)
}

// enterLane puts the cursor on the lane, if that has the row.
func (sc *Scanner) enterLane() bool {
	l := &sc.lanes[sc.lane]
	if !sc.hasRow(l) {
		return false
	}
	switch {
	case !sc.reversed:
		sc.cursor.overRow(l.it, sc.prefix, nil)
	case len(l.it.Key()) == len(sc.prefix): // turning the iterator round is dear, and a lone pack needs none
		sc.cursor.overStoredPack(l.it.Value())
	default:
		l.it.SeekGE(sc.prefix)
		sc.cursor.overRow(l.it, sc.prefix, nil)
	}
	sc.startFamily(l.selection)
	sc.inLane = true
	return true
}

func (sc *Scanner) leaveLane() error {
	switch it := sc.lanes[sc.lane].it; {
	case !sc.reversed:
		sc.cursor.leaveRow()
	case sc.cursor.it == nil:
		it.Prev()
	default:
		it.SeekLT(sc.prefix)
	}
	sc.lane, sc.inLane = sc.lane+1, false
	return sc.cursor.err
}

// followFilter moves each lane past the rows that the filter would refuse, and says if that is all of them.
func (sc *Scanner) followFilter() (finished bool) {
	if sc.driver.Done() {
		return true
	}
	for _, l := range sc.lanes {
		row, more := sc.driver.Seek(l.Name)
		if !l.it.Valid() || more && row == nil {
			continue
		}
		if sc.prefix = appendPrefix(sc.prefix[:0], l.family, row); !more {
			l.it.SeekLT([]byte(l.key)) // before its first key, so it is spent
		} else if ahead := bytes.Compare(l.it.Key(), sc.prefix) >= 0; sc.reversed && ahead {
			l.it.SeekLT(sc.prefix)
		} else if !sc.reversed && !ahead {
			l.it.SeekGE(sc.prefix)
		}
	}
	return false
}
