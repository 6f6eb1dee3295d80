package store

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// scheduler limits the compactions of all a node's stores together, and lets
// the stores that wait take turns. Pebble's own has no such limit, and polls.
type scheduler struct {
	mu      sync.Mutex
	free    int
	waiting []*seat

	gentle  atomic.Bool
	hurried atomic.Int32 // by users who wait for a compaction
}

// SetGentle has compactions rest between short turns, so that requests find a core and the disk free.
func (e *Engine) SetGentle(gentle bool) { e.compactions.gentle.Store(gentle) }

// seat is one store's pebble.CompactionScheduler.
type seat struct {
	*scheduler
	db     pebble.DBForCompaction // nil once unregistered
	offers sync.WaitGroup
}

func (s *seat) Register(_ int, db pebble.DBForCompaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.db = db
}

func (s *seat) Unregister() {
	s.mu.Lock()
	s.db = nil
	s.waiting = slices.DeleteFunc(s.waiting, func(w *seat) bool { return w == s })
	s.mu.Unlock()
	s.offers.Wait()
}

// TrySchedule always queues, so that a busy store cannot starve the others.
// Pebble then waits for an offer, and asks again only after declining one.
func (s *seat) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	s.queue(0)
	return false, nil
}

func (s *seat) queue(freed int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil && !slices.Contains(s.waiting, s) {
		s.waiting = append(s.waiting, s)
	}
	s.offer(freed)
}

// offer needs the lock. An offer takes the store's own locks, so it gets a goroutine.
func (s *scheduler) offer(freed int) {
	for s.free += freed; s.free > 0 && len(s.waiting) > 0; s.free-- {
		next, db := s.waiting[0], s.waiting[0].db
		s.waiting = s.waiting[1:]
		next.offers.Go(func() {
			if !db.Schedule(&grant{seat: next, rested: time.Now()}) {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.offer(1)
			}
		})
	}
}

func (*seat) UpdateGetAllowedWithoutPermission() {}

// A gentle compaction works for a turn, and then rests so many times as long.
const (
	gentleTurn, longestTurn = time.Millisecond / 2, 10 * time.Millisecond
	restPerTurn             = 3
)

// grant is one compaction's pebble.CompactionGrantHandle.
type grant struct {
	seat   *seat
	rested time.Time
}

// MeasureCPU is called every hundred keys or so.
func (g *grant) MeasureCPU(kind pebble.CompactionGoroutineKind) {
	if kind != pebble.CompactionGoroutinePrimary || !g.seat.gentle.Load() || g.seat.hurried.Load() > 0 {
		return
	}
	if worked := time.Since(g.rested); worked > gentleTurn {
		time.Sleep(restPerTurn * min(worked, longestTurn))
		g.rested = time.Now()
	}
}

// Done frees a place. The store may have more to do.
func (g *grant) Done() { g.seat.queue(1) }

func (*grant) Started()                                          {}
func (*grant) CumulativeStats(pebble.CompactionGrantHandleStats) {}
