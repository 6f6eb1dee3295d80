package filter

import (
	"bytes"
	"slices"

	"github.com/stoa-db/stoa/internal/cell"
)

// testedColumns reports whether a tree keeps each row whole or not at all, and returns
// the qualifiers of the only cells, after a family's first, that can change its mind.
func testedColumns(n node) (qualifiers [][]byte, allOrNothing bool) {
	switch n := n.(type) {
	case passive, *rowCompare, *randomRow, *prefix, *inclusiveStop, *rowRanges, *page:
		return nil, true
	case *singleColumnValue:
		return [][]byte{n.qualifier}, !n.exclude
	case *allOf:
		for _, m := range n.members {
			more, ok := testedColumns(m.node)
			if qualifiers = append(qualifiers, more...); !ok {
				return nil, false
			}
		}
		slices.SortFunc(qualifiers, bytes.Compare)
		return qualifiers, true
	}
	return nil, false
}

// AllOrNothing reports that a row is kept whole or not at all. Driver.EndRow then needs only one of its cells.
func (p *Program) AllOrNothing() bool { return p.allOrNothing }

// Columns stands for Cell on all of a family's columns, which must have one version each, and
// returns those that are kept so far. It is only for a Program that keeps all or nothing.
func (d *Driver) Columns(family string, columns []byte) (kept []byte, err error) {
	c, tested := &d.glanced, d.program.tested
	c.Family = family
	for r, seen := cell.ReadColumns(columns), 0; r.More() && (seen == 0 || len(tested) > 0); seen = len(columns) - r.Left() {
		if err := r.Next(c); err != nil {
			return nil, err
		}
		matters := seen == 0
		for order := 0; len(tested) > 0; tested, matters = tested[1:], matters || order == 0 {
			if order = bytes.Compare(tested[0], c.Qualifier); order > 0 {
				break
			}
		}
		if !matters {
			continue
		} else if kept, _ := d.Cell(c); !kept {
			return columns[:seen], nil
		}
	}
	return columns, nil
}
