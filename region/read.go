package region

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/internal/telemetry"
	"github.com/stoa-db/stoa/region/store"
)

// MaxPageBytes is where a page of a scan ends, however much is asked for.
const MaxPageBytes = 4 << 20

const (
	cursorLife = time.Minute
	maxCursors = 64 // in one region; each pins its memtables and files
)

// get appends a row's cells to dst. If cachedOnly, it may find nothing out, and say so with ok.
func (r *region) get(dst []byte, call request, cachedOnly bool) (cells []byte, ok bool, err error) {
	query, err := r.readable(call)
	if err := cmp.Or(err, cell.CheckKey(call.Get), r.checkHolds(call.Get)); err != nil {
		return nil, true, err
	}
	err = r.use(func() error {
		q, err := r.store.Compile(query)
		if err != nil {
			return err
		}
		if ok = !cachedOnly; cachedOnly {
			r.traffic.count(call.Get)
			cells, ok = r.store.GetCached(dst, call.Get, q, r.tick(call.now.UnixMilli()))
		} else {
			cells, err = r.store.Get(dst, call.Get, q, r.tick(call.now.UnixMilli()))
		}
		return err
	})
	if ok = ok || err != nil; ok {
		r.observe(telemetry.Get, call, err)
	}
	return cells, ok, err
}

// scan puts one page in reply, built in dst.
func (r *region) scan(dst []byte, call request, reply *tablepb.Reply) error {
	query, err := r.readable(call)
	if err == nil {
		err = r.page(dst, call, query, reply)
	}
	r.observe(telemetry.Scan, call, err)
	return err
}

func (r *region) page(dst []byte, call request, query *tablepb.Query, reply *tablepb.Reply) error {
	scan := call.Scan
	beyond := r.clamp(scan)
	return r.use(func() error {
		r.mu.Lock()
		reply.ReadPoint = r.applied + 1
		r.mu.Unlock()
		scanner, err := r.scanner(call, query)
		if err != nil {
			return err
		}
		if len(scan.BegunRow) > 0 { // after the scanner has its instant, so no write slips between
			if err := r.store.CheckUnchanged(scan.BegunRow, scan.ReadPoint); err != nil {
				return cmp.Or(err, scanner.Close())
			}
		}
		page, err := scanner.Page(dst, scan.MaxRows, int(min(scan.MaxBytes, MaxPageBytes)))
		reply.Block, reply.Rows, reply.Resume, reply.FilterState = page.Block, page.Rows, page.Resume, page.FilterState
		if page.Resume == nil && !page.Finished {
			reply.Resume, reply.LeavesRegion = beyond, beyond != nil
		}
		if page.Partial {
			reply.RowCursor = r.cursors.park(scanner)
			return nil
		}
		return cmp.Or(err, scanner.Close())
	})
}

// clamp cuts a scan's range down to the region's. It returns where the scan goes on afterwards, if it does.
func (r *region) clamp(scan *tablepb.Scan) (beyond []byte) {
	if bytes.Compare(scan.Start, r.Start) < 0 {
		if scan.Start = r.Start; scan.Reversed {
			beyond = r.Start
		}
	}
	if len(r.End) > 0 && (len(scan.End) == 0 || bytes.Compare(r.End, scan.End) < 0) {
		if scan.End = r.End; !scan.Reversed {
			beyond = r.End
		}
	}
	return beyond
}

func (r *region) scanner(call request, query *tablepb.Query) (*store.Scanner, error) {
	if call.Scan.RowCursor != 0 {
		return r.cursors.take(call.Scan.RowCursor)
	}
	if len(call.Scan.Start) > 0 {
		r.traffic.count(call.Scan.Start)
	}
	q, err := r.store.Compile(query)
	if err != nil {
		return nil, err
	}
	return r.store.NewScanner(call.Scan, q, r.tick(call.now.UnixMilli()), true)
}

// cursors is the scanners that have stopped inside a row.
type cursors struct {
	mu     sync.Mutex
	parked []cursor // oldest first
}

type cursor struct {
	id      uint64
	since   time.Time
	scanner *store.Scanner
}

// park gives a new id each time, so that a call whose reply was lost cannot skip a piece.
func (c *cursors) park(scanner *store.Scanner) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.parked) == maxCursors {
		c.dropOldest()
	}
	id := rand.Uint64() | 1
	c.parked = append(c.parked, cursor{id, time.Now(), scanner})
	return id
}

func (c *cursors) take(id uint64) (*store.Scanner, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.parked, func(c cursor) bool { return c.id == id })
	if i < 0 {
		return nil, errs.New(errs.RowInterrupted, "the server no longer has the row as it was; discard its pieces and read it again")
	}
	scanner := c.parked[i].scanner
	c.parked = slices.Delete(c.parked, i, i+1)
	return scanner, nil
}

// expire drops the scanners that have waited for at least age.
func (c *cursors) expire(age time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.parked) > 0 && time.Since(c.parked[0].since) >= age {
		c.dropOldest()
	}
}

func (c *cursors) dropOldest() {
	_ = c.parked[0].scanner.Close() // its last page had no error
	c.parked = slices.Delete(c.parked, 0, 1)
}
