package region

import (
	"time"

	"github.com/stoa-db/stoa/internal/retry"
)

const (
	houseInterval   = 100 * time.Millisecond
	roundsPerSecond = uint64(time.Second / houseInterval)
	// A region that is not being written is measured once in this many rounds.
	quietRounds = 20
	// One that is being written is measured each round, or less often on a node with more regions than this.
	measuredEachRound = 32
)

// keepHouse holds the log and the memtables within their limits.
func (inc *incarnation) keepHouse() {
	for round := uint64(0); retry.Sleep(inc.ctx, houseInterval) == nil; round++ {
		backlog, behind := inc.log.Backlog(inc.limits.log)
		inc.logFull.Store(backlog > 2*inc.limits.log)
		for _, id := range behind {
			if r := inc.region(id); r != nil {
				r.requestFlush()
			}
		}

		recently := inc.cfg.Now().Add(-time.Second).UnixMilli()
		var arenas int64
		var coldest *region
		reopening, busy, lagging, regions := false, false, false, inc.allRegions()
		activeRounds, fair := min(uint64(len(regions)/measuredEachRound+1), roundsPerSecond/2), inc.limits.memtableFor(1/float64(len(regions)+1))
		for _, r := range regions {
			if active := r.lastWrite.Load() > recently || r.usage.Load().Overloaded; active && (round+r.Id)%activeRounds == 0 || (round+r.Id)%quietRounds == 0 {
				_ = r.use(func() error { r.measure(); return nil })
			}
			if round%roundsPerSecond == 0 {
				r.traffic.update()
				r.cursors.expire(cursorLife)
			}
			busy = busy || r.traffic.load.Load() > coldLoad
			lagging = lagging || r.usage.Load().Behind
			held := r.usage.Load().Arenas
			arenas += held
			reopening = reopening || r.wantReopen.Load()
			if held > 2*fair && (coldest == nil || r.lastWrite.Load() < coldest.lastWrite.Load()) {
				coldest = r
			}
		}
		inc.busy.Store(busy)
		inc.engine.SetGentle(busy && !lagging)
		var resized *region
		if round%roundsPerSecond == 0 {
			resized = inc.shareMemtables(regions)
		}
		if arenas > inc.limits.arenas+inc.limits.arenas/8 && coldest != nil {
			resized = coldest
		}
		if resized != nil && !reopening {
			resized.wantReopen.Store(true)
			signal(resized.wake)
		}
	}
}

// measure needs the store open. It also notes what recent writes leave to sweep.
func (r *region) measure() {
	usage := r.store.Usage()
	if r.usage.Store(&usage); r.store.Littered() {
		r.sweepBy(r.lastWrite.Load() + sweepDelay(usage.Stored))
	}
}
