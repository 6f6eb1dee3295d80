package hbase

import (
	"context"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// worthReadingAhead is the least bytes of a reply that keep a client busy for long.
const worthReadingAhead = 64 << 10

// earlyPage is one that is read while the client takes in the last.
type earlyPage struct {
	buffer *[]byte
	bytes  int           // guarded by scanners.mu; a guess until it is read, since a row may exceed a page
	done   chan struct{} // the rest are set once it closes
	reply  *tablepb.Reply
	err    error
}

// planAhead comes before s is put back. What it returns reads the page, and must be called.
func (s *scanner) planAhead(ctx context.Context, all *scanners, maxRows uint64) (read func()) {
	early := &earlyPage{buffer: borrow(), bytes: int(s.pageBytes), done: make(chan struct{})}
	s.early = early
	return func() {
		defer close(early.done)
		early.reply, early.err = s.source.page(ctx, (*early.buffer)[:0], maxRows, s.pageBytes)
		all.weigh(s, early, max(cap(*early.buffer), cap(early.reply.GetBlock())))
	}
}

// nextPage returns a page, and the borrowed buffer in which it began.
func (s *scanner) nextPage(ctx context.Context, maxRows uint64) (*tablepb.Reply, *[]byte, error) {
	early := s.early
	if s.early = nil; early == nil {
		buffer := borrow()
		page, err := s.source.page(ctx, (*buffer)[:0], maxRows, s.pageBytes)
		return page, buffer, err
	}
	if <-early.done; early.err == nil && early.reply.Rows > maxRows { // stock clients always ask for as many
		return nil, early.buffer, errs.New(errs.RowInterrupted, "the scanner has read more rows ahead than are now asked for; open the scan again")
	}
	return early.reply, early.buffer, early.err
}
