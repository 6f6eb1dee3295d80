package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// Pages start small, for a caller that wants only the first rows, and grow.
const firstPageBytes, maxPageBytes = 128 << 10, 1 << 20

// A row's first piece that has waited this long is fetched again, since its cursor may not last.
const staleCursor = 10 * time.Second

// page is a scan's reply.
type page struct {
	*tablepb.Reply
	restarted bool // forget the pieces of the last row: this page begins it again
}

// pager is how far a scan has come.
type pager struct {
	*Table
	read      reading
	left      Range
	countOnly bool
	bytes     uint32

	region uint64 // that state and cursor belong to
	state  []byte
	cursor uint64
}

func (p *pager) start(ctx context.Context) attempt {
	at := place{key: p.left.Start}
	if p.read.reversed {
		at = place{key: p.left.End, before: true}
	}
	region, err := p.regions.find(ctx, at)
	if err != nil {
		return attempt{call: failedCall(err)}
	}
	if region.Region != p.region { // as in HBase, a filter starts afresh in each region
		p.region, p.state = region.Region, nil
	}
	scan := &tablepb.Scan{
		Start: p.left.Start, End: p.left.End, MaxRows: p.read.limit, MaxBytes: p.bytes,
		CountOnly: p.countOnly, Reversed: p.read.reversed, FilterState: p.state, RowCursor: p.cursor,
	}
	return p.startAt(ctx, region, &tablepb.Call{Scan: scan, Query: p.read.query})
}

// advance moves past a reply, and reports whether there is more.
func (p *pager) advance(reply *tablepb.Reply) bool {
	if p.read.reversed {
		p.left.End = reply.Resume
	} else {
		p.left.Start = reply.Resume
	}
	p.state, p.cursor = reply.FilterState, reply.RowCursor
	p.read.limit, p.bytes = p.read.limit-reply.Rows, min(2*p.bytes, maxPageBytes)
	return len(reply.Resume) > 0 && p.read.limit > 0
}

// pages yields a scan's replies. From the third on, it asks for each while the one before is used.
// One that ends inside a row holds nothing but that row's piece.
func (t *Table) pages(ctx context.Context, r Range, read reading, countOnly bool) iter.Seq2[page, error] {
	return func(yield func(page, error) bool) {
		if read.err != nil {
			yield(page{}, read.err)
		}
		if read.limit == 0 || read.err != nil {
			return
		}
		p := &pager{Table: t, read: read, left: r, countOnly: countOnly, bytes: firstPageBytes}
		start := func() attempt { return p.start(ctx) }
		var restarts attempts
		restarted := false
		for next, asked, more := start(), time.Now(), true; more; {
			stale := p.cursor == 0 && time.Since(asked) > staleCursor
			reply, err := t.finish(ctx, next, start)
			if errors.Is(err, errs.RowInterrupted) && !read.inPieces {
				restarted, err = true, restarts.again(ctx, errs.New(errs.Busy, "%v", err))
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				yield(page{}, err)
				return
			}
			if reply == nil || stale && reply.RowCursor != 0 {
				p.cursor = 0
				next, asked = start(), time.Now()
				continue
			}
			first := p.bytes == firstPageBytes // after which many callers stop
			if more = p.advance(reply); more && !first {
				next, asked = start(), time.Now()
			}
			if !yield(page{reply, restarted}, nil) {
				return
			} else if more && first {
				next, asked = start(), time.Now()
			}
			if restarted = false; reply.RowCursor == 0 {
				restarts = attempts{}
			}
		}
	}
}
