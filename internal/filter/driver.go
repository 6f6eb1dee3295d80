package filter

import (
	"bytes"
	"slices"

	"github.com/stoa-db/stoa/internal/cell"
)

// Move says which cells the Driver would refuse next. Following it saves work and changes no result.
type Move uint8

// The moves.
const (
	NextCell   Move = iota
	NextColumn      // the rest of this column
	SeekColumn      // this family's columns before Driver.Qualifier
	NextFamily      // the rest of this family of the row
	NextRow         // the rest of the row
)

// Options describe one get, or one page of a scan.
type Options struct {
	Reversed bool
	// Versions is how many of a column the read asks for; 0 means all. The Driver
	// applies it, since in HBase a filter also sees some versions past that many.
	Versions int
	// State is what AppendState gave at the end of the page before.
	State []byte
}

// Driver runs a Program over rows. For each row, call Row, then Cell for each
// visible cell, then EndRow. The zero Driver is ready for Start, and once its
// buffers have grown it allocates nothing. It is for one goroutine at a time.
type Driver struct {
	program  *Program
	run      run
	versions int
	rows     spans
	fences   []fence
	done     bool

	// Of the row:
	ahead    []byte // the edge of the next span, if the row is outside them all
	entered  bool   // the nodes have been shown its key
	rejected bool
	over     bool // no more of its cells matter

	// Of the family:
	family     string
	familyOver bool
	column     []byte // the qualifier of the last cell
	taken      int    // of its versions
	columnOver bool
	holding    bool // cells before floor are passed over
	floor      position
	floorBuf   []byte
	glanced    cell.Cell
}

// Start begins a read. It fails with errs.Invalid if the state is not one of this filter's.
func (d *Driver) Start(p *Program, o Options) error {
	r := &d.run
	d.program, d.versions, d.rows, d.fences = p, o.Versions, p.ascending, d.fences[:0]
	if o.Reversed {
		d.rows = p.descending
	}
	r.row, r.reversed, r.err = r.row[:0], o.Reversed, nil
	r.vars, r.marks, r.notes = resize(r.vars, p.vars), resize(r.marks, p.marks), resize(r.notes, p.notes)
	clear(r.marks)
	d.resetRow()
	r.err = d.restore(o.State)
	d.done, d.ahead = r.err != nil || p.finished(r), nil
	return r.err
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func (d *Driver) resetRow() {
	clear(d.run.vars)
	for i := range d.run.notes {
		d.run.notes[i].stamps = d.run.notes[i].stamps[:0]
	}
	d.entered, d.over = false, true
}

// Done reports that no later row can be kept, in this region or any other.
func (d *Driver) Done() bool { return d.done }

// Err is set, and Done with it, if a comparator met bytes that it cannot read. The read must then fail.
func (d *Driver) Err() error { return d.run.err }

// Row begins a row, and reports whether its cells are worth offering.
func (d *Driver) Row(key []byte) bool {
	r := &d.run
	r.row, d.family, d.ahead = append(r.row[:0], key...), "", nil
	i, inside := d.rows.find(key, r.reversed)
	switch {
	case i < 0:
		d.done = true
	case inside || d.program.has(watchesRows):
	case r.reversed:
		d.ahead = d.rows[i].hi
	default:
		d.ahead = d.rows[i].lo
	}
	d.over = d.done || d.ahead != nil
	return !d.over
}

// Cell judges a cell of the row. Return a kept cell with the value that Value gives.
func (d *Driver) Cell(c *cell.Cell) (kept bool, next Move) {
	if !d.over && c.Family != d.family {
		d.enterFamily(c)
	} else if !bytes.Equal(c.Qualifier, d.column) {
		d.enterColumn(c)
	}
	if d.holding {
		d.holding = d.run.positionOf(c).before(d.floor, false)
	}
	if !d.over && !d.familyOver && !d.columnOver && !d.holding {
		kept = d.judge(c)
	}
	switch {
	case d.over:
		return kept, NextRow
	case d.familyOver:
		return kept, NextFamily
	case d.holding && !bytes.Equal(d.floor.qualifier, d.column):
		return kept, SeekColumn
	case d.columnOver:
		return kept, NextColumn
	}
	return kept, NextCell
}

// Qualifier is the target of the move SeekColumn. It is valid until the next call of Cell.
func (d *Driver) Qualifier() []byte { return d.floor.qualifier }

// Value is what to return as the value of the cell just kept. It is valid until the next call of Cell.
func (d *Driver) Value(c *cell.Cell) []byte {
	if !d.program.has(changesValues) {
		return c.Value
	}
	return d.program.show(&d.run, c.Value)
}

// EndRow ends a row. If the Program judges whole rows, it takes the kept cells
// and returns those that remain, in place; otherwise it needs none.
func (d *Driver) EndRow(cells []cell.Cell) []cell.Cell {
	if !d.entered {
		return cells
	}
	p, r := d.program, &d.run
	if p.WholeRows() && len(cells) > 0 {
		if cells = p.prune(r, cells); len(cells) > 0 && p.rejectsRow(r) {
			cells = cells[:0]
		}
	}
	d.resetRow()
	d.done = r.err != nil || p.finished(r)
	return cells
}

// WholeRow returns the cells that are kept of a row in memory. It offers every one, and follows no hint.
func (d *Driver) WholeRow(key []byte, cells []cell.Cell) (kept []cell.Cell, err error) {
	d.Row(key)
	for _, c := range cells {
		if keep, _ := d.Cell(&c); keep {
			c.Value = bytes.Clone(d.Value(&c))
			kept = append(kept, c)
		}
	}
	return d.EndRow(kept), d.Err()
}

// Seek says where a family has its next row worth offering, after EndRow: at or
// after key, or in a reversed scan strictly before it. A nil key means the next
// row, and more is false if there is none. The key is valid until the next Row.
func (d *Driver) Seek(family string) (key []byte, more bool) {
	switch f := d.fenceOf(family); {
	case d.done || f != nil && f.final():
		return nil, false
	case f != nil && d.ahead == nil && d.bars(f):
		return f.key, true
	}
	return d.ahead, true
}

// enterFamily shows the nodes the row's key only now, so that a row with no visible cell has no effect.
func (d *Driver) enterFamily(c *cell.Cell) {
	p, r := d.program, &d.run
	d.family, d.holding = c.Family, false
	d.enterColumn(c)
	f := d.fenceOf(c.Family)
	if d.familyOver = f != nil && d.bars(f); d.familyOver {
		return
	}
	if !d.entered {
		d.entered, d.rejected = true, p.rejectsKey(r)
		d.over = r.err != nil || p.finished(r) || d.rejected && !p.has(watchesRows)
	} else if p.has(watchesRows) && p.finished(r) {
		d.raiseFence(nil)
	}
}

func (d *Driver) enterColumn(c *cell.Cell) {
	d.column, d.taken, d.columnOver = append(d.column[:0], c.Qualifier...), 0, false
}

func (d *Driver) judge(c *cell.Cell) (kept bool) {
	p, r := d.program, &d.run
	v := p.judge(r, c)
	if r.err != nil {
		d.over = true
		return false
	}
	if v.keeps() {
		d.taken++
		if d.versions > 0 && d.taken > d.versions {
			v = skipColumn
		} else if d.taken == d.versions && !p.has(watchesCells) {
			v = keep | max(v.reach(), skipColumn)
		}
	}
	switch v.reach() {
	case skipColumn:
		d.columnOver = true
	case skipFamily:
		d.familyOver = true
	case seek:
		d.followHint(r.positionOf(c))
	}
	if !v.keeps() && !p.has(watchesCells) && !d.holding {
		d.seekSpan(c)
	}
	if p.has(watchesRows) && p.finished(r) {
		d.raiseFence(nil)
	}
	return v.keeps() && !d.rejected
}

func (d *Driver) followHint(from position) {
	r := &d.run
	to, ok := d.program.hint(r, from)
	switch {
	case !ok || !from.before(to, r.reversed):
	case to.family == "":
		d.raiseFence(to.row)
	case !r.reversed || !d.program.has(watchesCells): // in reverse HBase steps to a column, and nodes see what lies between
		d.hold(to)
	}
}

// seekSpan leaves a column that is outside the program's spans.
func (d *Driver) seekSpan(c *cell.Cell) {
	if i, inside := d.program.columns.find(c.Qualifier, false); i < 0 {
		d.familyOver = true
	} else if !inside {
		d.hold(d.run.positionOf(c).atColumn(d.program.columns[i].lo))
	}
}

func (d *Driver) hold(until position) {
	d.floorBuf = append(d.floorBuf[:0], until.qualifier...)
	until.qualifier = d.floorBuf
	d.floor, d.holding = until, true
}
