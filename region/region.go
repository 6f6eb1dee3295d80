package region

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/internal/access"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region/store"
	"github.com/stoa-db/stoa/region/storefs"
)

// region is one region under one epoch. Once closed it never serves again.
type region struct {
	*tablepb.Region
	inc      *incarnation
	table    *tablepb.Table
	scope    access.Scope
	progress *tablepb.Progress // as assigned
	dir      string
	files    *hdfs.Client // carrying the epoch

	fs      *storefs.FS
	store   *store.Store
	inUse   sync.RWMutex // read-held by whoever uses the store, apart from keep
	serving atomic.Bool
	clock   atomic.Int64 // milliseconds; never falls

	turns [16]sync.Mutex // by row hash: held from reading a row to logging its write

	mu        sync.Mutex
	writable  bool
	loading   bool         // it holds writes back for a piece of a bulk load
	heldBack  bool         // and has refused one
	logged    uint64       // the last sequence number given out
	applied   uint64       // the last one that is durable and readable
	pending   []store.Edit // those between the two
	waiters   []waiter     // in order of seq
	sessions  *sessions
	nonces    *nonces
	record    []byte // a buffer
	written   int64  // bytes since it opened
	graceEnds []graceEnd
	problem   string // why it is not open
	// unsplittableAt is written as of the last failure to find a split key, plus one.
	unsplittableAt int64

	flushing sync.Mutex
	flushed  uint64        // as recorded in Raft
	horizon  store.Horizon // of the last flush begun
	replayed bool          // Raft still lists logs or a donor for it

	taken    map[uint64]bool // the ids of the pieces that it has taken in; only keep uses these two
	restTill time.Time       // before the next

	sweeping sync.Mutex
	sweepDue atomic.Int64 // by clock; zero for never

	memtable                   int64        // its size
	unflushed, recentlyWritten atomic.Int64 // bytes
	parked                     atomic.Int64 // bytes of the server's intake that wait for it
	starvedSince               time.Time    // only keepHouse uses it

	traffic traffic
	cursors cursors

	orders     atomic.Pointer[tablepb.Region] // as last assigned
	wake       chan struct{}
	wantFlush  atomic.Bool
	wantReopen atomic.Bool
	usage      atomic.Pointer[store.Usage]
	lastWrite  atomic.Int64 // by clock
}

func newRegion(inc *incarnation, table *tablepb.Table, a *tablepb.Assignment) *region {
	r := &region{Region: a.Region, inc: inc, table: table, progress: a.Progress, dir: Dir(table.Name, a.Region.Id), wake: make(chan struct{}, 1), taken: map[uint64]bool{}}
	r.files = inc.cfg.Files.As(hdfs.Claim{Dir: r.dir, Epoch: r.Epoch}).ReadingOwn()
	r.scope = access.Table(table.Name)
	r.usage.Store(&store.Usage{})
	r.traffic.start(a.Region, a.Progress.GetLoad())
	return r
}

// tick moves the region's clock up to now, and returns it.
func (r *region) tick(now int64) int64 {
	for {
		if last := r.clock.Load(); last >= now {
			return last
		} else if r.clock.CompareAndSwap(last, now) {
			return now
		}
	}
}

func (r *region) notServing() error {
	return errs.New(errs.NotServing, "region %d of %s is opening or moving", r.Id, r.table.Name)
}

// use runs f while the store is open, if the region is serving.
func (r *region) use(f func() error) error {
	if !r.inUse.TryRLock() {
		return r.notServing()
	}
	defer r.inUse.RUnlock()
	if !r.serving.Load() {
		return r.notServing()
	}
	err := f()
	if err != nil && (r.fs.Err() != nil || errors.Is(err, errs.Fenced)) {
		return r.notServing()
	}
	return err
}

func holds(r *tablepb.Region, row []byte) bool {
	return bytes.Compare(r.Start, row) <= 0 && (len(r.End) == 0 || bytes.Compare(row, r.End) < 0)
}

func (r *region) checkHolds(row []byte) error {
	if !holds(r.Region, row) {
		return errs.New(errs.Invalid, "region %d does not hold the row %q; locate it again", r.Id, row)
	}
	return nil
}

func (r *region) report() *tablepb.RegionReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	report := &tablepb.RegionReport{
		Region: r.Id, Epoch: r.Epoch, Serving: r.serving.Load(), Problem: r.problem,
		StoredBytes: uint64(r.usage.Load().Stored), WrittenBytes: uint64(r.written), Splittable: r.splittable(),
	}
	r.traffic.describe(report)
	return report
}

// splittable needs the lock. A region that had only one row is tried again after many more writes.
func (r *region) splittable() bool {
	return r.unsplittableAt == 0 || r.written > r.unsplittableAt+r.inc.limits.Memtable
}
