package thrift

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/client/filter"
	"github.com/stoa-db/stoa/gateway/internal/cursor"
	"github.com/stoa-db/stoa/gateway/internal/idiom"
)

// rowsAtOnce is how many rows are read before their memory is counted.
const rowsAtOnce = 64

// keep counts cells twice: as they are, and as they will be in the reply.
func (c *call) keep(key []byte, cells ...client.Cell) error {
	size := len(key)
	for i := range cells {
		size += cells[i].Size() + bytesPerItem/4
	}
	return c.charge(2 * size)
}

func (c *call) read() (client.Row, error) {
	if err := c.Check(); err != nil {
		return client.Row{}, err
	}
	row, err := c.table().Get(c.ctx, c.row, c.Options()...)
	return row, cmp.Or(err, c.keep(row.Key, row.Cells...))
}

func (c *call) getCells() (result, error) {
	c.Columns = []string{string(c.column)}
	row, err := c.read()
	return cellList(row.Cells), err
}

func (c *call) getRow() (result, error) {
	row, err := c.read()
	return rowList([]client.Row{row}, false), err
}

func (c *call) getRows() (result, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	var found []client.Row
	options := c.Options()
	for keys := range slices.Chunk(c.rows, rowsAtOnce) {
		reads := make([]client.Action, len(keys))
		for i, key := range keys {
			reads[i] = client.Read{Key: key, Options: options}
		}
		results, err := c.table().Do(c.ctx, reads...)
		for _, r := range results {
			found, err = append(found, r.Row), cmp.Or(err, r.Err, c.keep(r.Row.Key, r.Row.Cells...))
		}
		if err != nil {
			return nil, err
		}
	}
	return rowList(found, false), nil
}

// openScanner takes equal bounds for that one row, as HBase's old setters do.
func (c *call) openScanner() (result, error) {
	return c.open(idiom.Bounds{Start: c.row, Stop: c.stop, IncludeStart: true, IncludeStop: bytes.Equal(c.row, c.stop), Reversed: c.reversed}.Range())
}

func (c *call) openPrefixScanner() (result, error) { return c.open(client.Prefix(string(c.row))) }

func (c *call) open(keys client.Range) (_ result, err error) {
	if c.filterText != "" {
		c.Filter, err = filter.Parse(c.filterText)
	}
	if err = cmp.Or(err, c.Check()); err != nil {
		return nil, err
	}
	options := c.Options()
	if c.reversed {
		options = append(options, client.Reversed())
	}
	if slices.ContainsFunc(c.attributes, func(a [2][]byte) bool { return idiom.AsksRaw(a[0], a[1]) }) {
		options = append(options, client.Raw())
	}
	s := cursor.New(c.ctx, c.table(), keys, options...)
	s.Batch, s.Sorted = int64(c.cellsPerResult), c.sorted
	id, err := c.Cursors.Add(c.ctx, s)
	return func(w *wire) { w.intField(0, id) }, err
}

func (c *call) readScanner() (found result, err error) {
	err = c.Cursors.Use(c.ctx, c.scanner, func(s *cursor.Cursor) error {
		defer s.EndWith(c.ctx)()
		var rows []client.Row
		for len(rows) < int(c.count) && !c.hold.Large() {
			row, err := c.nextResult(s)
			if err != nil {
				return err
			} else if !row.Exists() {
				break
			}
			rows = append(rows, row)
		}
		found = rowList(rows, s.Sorted)
		return nil
	})
	if errors.Is(err, cursor.ErrUnknown) {
		err = illegal{err}
	}
	return found, err
}

// nextResult returns the next row or, if that is longer than the scan's batch, its next piece.
func (c *call) nextResult(s *cursor.Cursor) (row client.Row, err error) {
	for room, more := cmp.Or(max(s.Batch, 0), math.MaxInt64), true; more && room > 0; {
		piece, err := s.Peek()
		if !piece.Exists() || row.Exists() && !bytes.Equal(piece.Key, row.Key) {
			return row, err
		}
		n := int(min(room, int64(len(piece.Cells))))
		if err := c.keep(piece.Key, piece.Cells[:n]...); err != nil {
			return row, err
		} else if row.Exists() {
			row.Cells = append(row.Cells, piece.Cells[:n]...)
		} else {
			row = client.Row{Key: piece.Key, Cells: piece.Cells[:n:n]}
		}
		room, more = room-int64(n), s.Skip(n)
	}
	return row, nil
}

func (c *call) closeScanner() (result, error) {
	if !c.Cursors.Close(c.ctx, c.scanner) {
		return nil, illegal{cursor.ErrUnknown}
	}
	return nil, nil
}

func cellList(cells []client.Cell) result {
	return func(w *wire) {
		w.listField(0, thrift.STRUCT, len(cells))
		for i := range cells {
			w.writeStruct(func() { w.cellFields(&cells[i]) })
		}
	}
}

func (w *wire) cellFields(c *client.Cell) {
	w.bytesField(1, c.Value)
	w.longField(2, c.Timestamp)
}

// rowList leaves out the rows that have no cells.
func rowList(rows []client.Row, sorted bool) result {
	rows = slices.DeleteFunc(rows, func(r client.Row) bool { return !r.Exists() })
	return func(w *wire) {
		var column []byte
		w.listField(0, thrift.STRUCT, len(rows))
		for _, row := range rows {
			w.writeStruct(func() {
				if w.bytesField(1, row.Key); sorted {
					w.listField(3, thrift.STRUCT, len(row.Cells))
				} else {
					w.mapField(2, thrift.STRUCT, len(row.Cells))
				}
				for i := range row.Cells {
					column = idiom.AppendColumn(column[:0], &row.Cells[i])
					w.columnEntry(column, &row.Cells[i], sorted)
				}
			})
		}
	}
}

func (w *wire) columnEntry(column []byte, c *client.Cell, sorted bool) {
	if !sorted {
		w.writeBytes(column)
		w.writeStruct(func() { w.cellFields(c) })
		return
	}
	w.writeStruct(func() {
		w.bytesField(1, column)
		w.structField(2, func() { w.cellFields(c) })
	})
}
