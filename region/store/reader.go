package store

import (
	"bytes"
	"math"
	"sync"

	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/filter"
)

// MaxRowBytes bounds a row that cannot be returned in pieces.
const MaxRowBytes = 128 << 20

var errRowTooLarge = errs.New(errs.TooLarge, "the row has more than %d bytes; read some of its columns, or scan it with no filter that judges whole rows", MaxRowBytes)

// reader turns a cursor's versions into results, checking each as HBase does:
// TTL and markers, time range, column, the family's versions, filter, and the
// versions asked for. It can stop between two cells, and go on later.
type reader struct {
	cursor cursor
	judge  judge
	driver filter.Driver

	query   *Query
	now     moment
	row     []byte
	rowOver bool
	familyProgress

	key, prefix, scratch []byte
	decoder              cell.Decoder
	cells                []cell.Cell
}

type familyProgress struct {
	*selection
	wanted     [][]byte // the selected qualifiers not yet passed
	counted    int      // cells found, for the family's offset and limit
	familyOver bool
	seeking    bool // to the qualifier in key, once found is no longer needed

	taken, passed int // in the column
	columnOver    bool
	lastPut       int64 // the timestamp of the column's last put, in a raw read

	found cell.Cell
	held  bool // found has not been appended yet
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func (r *reader) release() {
	r.cursor.overPack(pack{}, nil)
	r.cursor.heads, r.cursor.isHot, r.cursor.scanning = [sources]version{}, nil, false
	r.query, r.row, r.familyProgress = nil, nil, familyProgress{}
	if clear(r.cells); cap(r.cells) > 1024 {
		r.cells = nil
	}
	if cap(r.scratch) > 4*maxPackBytes {
		r.scratch = nil
	}
	readers.Put(r)
}

// afterAll is the last moment of a millisecond.
func afterAll(now int64) moment { return moment{ms: now, seq: math.MaxUint64 - 1} }

func (r *reader) start(q *Query, now int64, reversed bool, filterState []byte) error {
	if r.query, r.now = q, afterAll(now); q.filter == nil {
		return nil
	}
	return r.driver.Start(q.filter, filter.Options{Reversed: reversed, Versions: q.versions, State: filterState})
}

func (r *reader) startRow(row []byte) {
	r.row, r.rowOver = row, r.query.filter != nil && !r.driver.Row(row)
}

// startFamily needs the cursor on that family of the row.
func (r *reader) startFamily(sel *selection) {
	r.familyProgress = familyProgress{selection: sel, wanted: sel.qualifiers, lastPut: -1}
	r.judge.startFamily(&r.cursor, sel.family, r.row, r.now)
}

// appendFamily appends the family's cells as a section. Once dst is longer than
// limit and a cell remains, it stops and says so.
func (r *reader) appendFamily(dst []byte, limit int) (_ []byte, done bool, err error) {
	c, full := &r.cursor, len(dst) > limit
	dst, section := cell.OpenSection(dst, r.Name)
	if r.whole && !full && c.onlyPack() && c.pack.plain && !r.expires() {
		columns := c.pack.columns
		if r.query.filter != nil {
			columns, err = r.driver.Columns(r.Name, columns)
		}
		return section.Close(append(dst, columns...)), true, err
	}
	var w cell.ColumnWriter
	for r.held || r.find() {
		if r.held = full; full {
			return section.Close(dst), false, nil
		}
		dst = w.Append(dst, &r.found)
		full = len(dst) > limit
	}
	return section.Close(dst), true, c.err
}

// endRow lets a filter judge the row whose cells are dst[start:].
func (r *reader) endRow(dst []byte, start int) (_ []byte, err error) {
	if r.query.filter == nil {
		return dst, nil
	}
	if r.cells = r.cells[:0]; r.query.filter.AllOrNothing() && len(dst) > start {
		r.cells = append(r.cells, cell.Cell{})
	} else if r.query.filter.WholeRows() {
		if r.cells, err = r.decoder.Cells(r.cells, dst[start:]); err != nil {
			return nil, err
		}
	}
	if kept := r.driver.EndRow(r.cells); len(kept) < len(r.cells) {
		r.scratch = cell.AppendCells(r.scratch[:0], kept)
		dst = append(dst[:start], r.scratch...)
	}
	return dst, r.driver.Err()
}

// find sets found to the family's next cell to return, if there is one.
func (r *reader) find() bool {
	for !r.familyOver && !r.rowOver {
		if r.seeking {
			r.cursor.skipTo(r.key)
			r.seeking = false
		}
		v := r.cursor.next()
		switch {
		case v == nil:
			return false
		case r.judge.enter(v) && !r.enterColumn(v.Qualifier):
		case r.columnOver:
			// A seek costs several steps, so step first in case little is left.
			if r.passed++; r.passed > 2 && !v.Kind.SpansFamily() {
				r.key, r.seeking = append(append(r.key[:0], v.Qualifier...), 0), true
			}
		case r.shows(v) && r.keeps(v):
			r.counted++
			if r.familyOver = r.familyOver || r.counted-r.query.offset >= r.query.limit; r.counted > r.query.offset && r.query.limit > 0 {
				return true
			}
		}
	}
	return false
}

// enterColumn reports whether the query selects a column.
func (r *reader) enterColumn(qualifier []byte) bool {
	if r.taken, r.passed, r.columnOver, r.lastPut = 0, 0, false, -1; r.qualifiers == nil {
		return true
	}
	for len(r.wanted) > 0 && bytes.Compare(r.wanted[0], qualifier) < 0 {
		r.wanted = r.wanted[1:]
	}
	if r.familyOver = len(r.wanted) == 0; !r.familyOver && !bytes.Equal(r.wanted[0], qualifier) {
		r.key, r.seeking = append(r.key[:0], r.wanted[0]...), true
	}
	return !r.familyOver && !r.seeking
}

// shows makes the checks that come before the filter.
func (r *reader) shows(v *version) bool {
	if r.query.raw {
		gone := v.Kind == cell.Put && v.Timestamp == r.lastPut
		if r.query.history {
			gone = r.judge.decide(v) != alive && v.Kind == cell.Put
		}
		if v.Kind == cell.Put {
			r.lastPut = v.Timestamp
		}
		return !gone && r.from <= v.Timestamp && v.Timestamp <= r.last
	}
	verdict := r.judge.decide(v)
	r.columnOver = verdict == columnDone || verdict == alive && v.Timestamp < r.from
	return verdict == alive && !r.columnOver && v.Timestamp <= r.last && r.last <= r.judge.visibleUpTo
}

// keeps applies the filter and the versions asked for, and sets found.
func (r *reader) keeps(v *version) bool {
	if r.found = v.Cell; r.query.filter == nil {
		if v.Kind == cell.Put {
			r.taken++
		}
		if r.query.history && v.Kind == cell.Put && r.last > r.judge.visibleUpTo {
			r.found.Kind = cell.Deleted
		}
		// A raw read goes on to the markers that lie before the next put.
		r.columnOver = r.taken > r.query.versions || r.taken == r.query.versions && !r.query.raw
		return r.taken <= r.query.versions
	}
	r.found.Family = r.Name
	kept, move := r.driver.Cell(&r.found)
	if kept {
		r.found.Value = r.driver.Value(&r.found)
	}
	r.columnOver, r.familyOver, r.rowOver = move == filter.NextColumn, move == filter.NextFamily, move == filter.NextRow
	if move == filter.SeekColumn {
		r.key, r.seeking = append(r.key[:0], r.driver.Qualifier()...), true
	}
	return kept
}
