// Package cursor keeps the scans that Thrift and REST callers read over several requests.
package cursor

import (
	"context"
	"iter"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/internal/identity"
)

// ScanBytes is what a scan holds: the page in use, and the next.
const ScanBytes = 2 << 20

// Cursor is a position in a scan. One request at a time has it.
type Cursor struct {
	// The caller's own choices, for the gateway to look at.
	Batch  int64
	Sorted bool

	next   func() (client.Row, error, bool) // nil once it has ended
	stop   func()
	cancel context.CancelFunc
	row    client.Row // with the cells that have yet to be taken

	owner identity.Caller
	lease
}

// New returns a cursor before the first cell of a scan, which must go to Table.Add.
func New(request context.Context, table *client.Table, rows client.Range, options ...client.ReadOption) *Cursor {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request)) // it acts for the same caller
	c := &Cursor{cancel: cancel}
	c.next, c.stop = iter.Pull2(table.Scan(ctx, rows, append(options, client.InPieces())...))
	return c
}

// EndWith ends the scan if a request does. Stop it before the answer is whole, when the caller may hang up.
func (c *Cursor) EndWith(request context.Context) (stop func() bool) {
	return context.AfterFunc(request, c.cancel)
}

// Peek returns some of the next cells, all of one row, or none at the end.
func (c *Cursor) Peek() (client.Row, error) {
	for len(c.row.Cells) == 0 {
		if c.next == nil {
			return client.Row{}, nil
		}
		row, err, more := c.next()
		if c.row = row; err != nil || !more {
			c.close()
			return client.Row{}, err
		}
	}
	return c.row, nil
}

// Skip moves past n of the cells that Peek returned, and reports whether their row may have more.
func (c *Cursor) Skip(n int) (moreInRow bool) {
	c.row.Cells = c.row.Cells[n:]
	return len(c.row.Cells) > 0 || c.row.Partial
}

func (c *Cursor) close() {
	if c.next != nil {
		c.cancel()
		c.stop()
		c.next, c.stop, c.row = nil, nil, client.Row{}
	}
}
