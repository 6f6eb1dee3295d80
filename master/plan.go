package master

import (
	"cmp"
	"slices"
	"time"

	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

const (
	// A table with fewer regions than there are servers splits this early, so that it spreads.
	earlySplitBytes = 32 << 20
	// After that the size grows with the square of the table's regions per server.
	baseSplitBytes = 128 << 20
	maxSplitBytes  = 4 << 30
	// Cold neighbours merge if together they are far below any size that would split again.
	mergeBytes = baseSplitBytes / 4

	// hotLoad is the least, in requests a second, that is worth a split or a move.
	hotLoad = 500
	// A region's load counts for a move of its own only once it has been open this long.
	settleTime = 3 * time.Second

	maxMoves = 4 // at once, in the whole cluster
)

// view is what the leader knows when it plans.
type view struct {
	servers   []*tablepb.Server // the healthy ones that are staying
	leaving   []uint64          // the ids of the other healthy ones
	tables    [][]regionView    // each in key order
	now       time.Time
	coldAfter time.Duration
	homes     func(*tablepb.Region) []string // the nodes that hold its blocks

	balancing, noSplits, noMerges bool
}

type regionView struct {
	*tablepb.Region
	report *tablepb.RegionReport // nil until its owner has sent one under this epoch
}

func (r *regionView) idle() bool {
	return r.report.GetServing() && r.Order == tablepb.Order_ORDER_SERVE
}
func (r *regionView) load() int { return int(r.report.GetLoad()) }

// planner changes its view to match each order that it gives.
type planner struct {
	view
	counts    counts
	requests  map[uint64]int // a second, by server
	fairShare int            // of those
	moves     int
	blind     bool // some region's load is not known yet
	orders    []*tablepb.RegionOrder
}

// plan returns the splits, merges and moves to start now.
func plan(v view) []*tablepb.RegionOrder {
	if len(v.servers) == 0 {
		return nil
	}
	p := &planner{view: v, counts: newCounts(), requests: map[uint64]int{}}
	for _, regions := range v.tables {
		for _, r := range regions {
			server := cmp.Or(r.MoveTo, r.Server)
			if p.counts.add(server, r.Table, 1); r.MoveTo != 0 {
				p.moves++
			}
			p.requests[server] += r.load()
			p.fairShare += r.load()
			p.blind = p.blind || server != 0 && r.report == nil
		}
	}
	p.fairShare /= len(v.servers)
	p.drain()
	for _, regions := range v.tables {
		p.split(regions)
	}
	if v.balancing {
		p.relieve()
		for _, regions := range v.tables {
			for p.merge(regions); p.spread(regions); {
			}
		}
		for p.level() {
		}
	}
	return p.orders
}

func (p *planner) order(r *regionView, o *tablepb.RegionOrder) {
	o.Region, o.Epoch = r.Id, r.Epoch
	p.orders = append(p.orders, o)
	r.Region = r.CloneVT()
	r.Order, r.MoveTo = o.Order, o.MoveTo
}

func (p *planner) split(regions []regionView) {
	count := len(regions)
	for i := range regions {
		r := &regions[i]
		bySize, byLoad := r.Order == tablepb.Order_ORDER_SPLIT, r.Order == tablepb.Order_ORDER_SPLIT_LOAD
		if r.report != nil && (bySize && !r.report.Splittable || byLoad && !r.report.LoadSplittable) {
			p.order(r, &tablepb.RegionOrder{Order: tablepb.Order_ORDER_SERVE})
		} else if bySize || byLoad {
			count++
		}
	}
	for i := range regions {
		switch r := &regions[i]; {
		case !r.idle() || p.noSplits:
			continue
		case r.report.Splittable && tooLarge(r.report, count, len(p.servers)):
			p.order(r, &tablepb.RegionOrder{Order: tablepb.Order_ORDER_SPLIT})
		case r.report.LoadSplittable && !p.blind && r.settled() && r.load() > max(hotLoad, p.fairShare*5/4):
			p.order(r, &tablepb.RegionOrder{Order: tablepb.Order_ORDER_SPLIT_LOAD})
		default:
			continue
		}
		count++
	}
}

func (r *regionView) settled() bool { return r.report.OpenMillis >= settleTime.Milliseconds() }

func tooLarge(r *tablepb.RegionReport, regions, servers int) bool {
	if regions < servers {
		// Writes count too: they are load, and they may have compressed to little.
		return max(r.StoredBytes, r.WrittenBytes) > earlySplitBytes
	}
	perServer := float64(regions) / float64(servers)
	return float64(r.StoredBytes) > min(baseSplitBytes*perServer*perServer, maxSplitBytes)
}

// merge joins one pair of small cold neighbours, while that leaves a region for each server.
func (p *planner) merge(regions []regionView) {
	if p.noMerges || len(regions) <= len(p.servers) || slices.ContainsFunc(regions, func(r regionView) bool { return r.MergeWith != 0 }) {
		return
	}
	cold := func(r *regionView) bool { return r.idle() && r.report.ColdMillis >= p.coldAfter.Milliseconds() }
	for i := range regions[1:] {
		if a, b := &regions[i], &regions[i+1]; cold(a) && cold(b) && !b.FixedStart && a.report.StoredBytes+b.report.StoredBytes < mergeBytes {
			p.order(a, &tablepb.RegionOrder{Order: tablepb.Order_ORDER_RELEASE, MergeWith: b.Id})
			b.Region = b.CloneVT()
			b.Order = tablepb.Order_ORDER_RELEASE
			return
		}
	}
}

// relieve moves one region from the busiest server to the idlest, if that evens them out.
func (p *planner) relieve() {
	busier := func(a, b *tablepb.Server) int { return p.requests[a.Id] - p.requests[b.Id] }
	from, to := slices.MaxFunc(p.servers, busier), slices.MinFunc(p.servers, busier)
	gap := busier(from, to)
	if p.blind || p.moves > 0 || gap < hotLoad || p.requests[from.Id] < p.fairShare*4/3 {
		return
	}
	miss := func(r *regionView) int { return max(r.load()-gap/2, gap/2-r.load()) }
	var best *regionView
	for _, regions := range p.tables {
		for i := range regions {
			if r := &regions[i]; p.movable(r, from) && r.settled() && miss(r) < gap*2/5 && r.load() < gap*3/4 && (best == nil || miss(r) < miss(best)) {
				best = r
			}
		}
	}
	if best != nil {
		p.move(best, to)
	}
}

// spread moves one region if a server has two more of the table than another.
func (p *planner) spread(regions []regionView) bool {
	table := regions[0].Table
	if len(p.counts.ofTable[table]) == len(regions) { // no server has two, so a small table need not look at them all
		return false
	}
	from, to := slices.MaxFunc(p.servers, p.counts.lighter(table)), slices.MinFunc(p.servers, p.counts.lighter(table))
	return p.counts.count(from, table) > p.counts.count(to, table)+1 && p.moveCheapest(regions, from, to)
}

// level moves one region if a server has two more in all than another, where that leaves its table as even.
func (p *planner) level() bool {
	byTotal := func(a, b *tablepb.Server) int { return p.counts.total[a.Id] - p.counts.total[b.Id] }
	from, to := slices.MaxFunc(p.servers, byTotal), slices.MinFunc(p.servers, byTotal)
	return byTotal(from, to) > 1 && slices.ContainsFunc(p.tables, func(regions []regionView) bool {
		return p.counts.count(from, regions[0].Table) > p.counts.count(to, regions[0].Table) && p.moveCheapest(regions, from, to)
	})
}

func (p *planner) movable(r *regionView, from *tablepb.Server) bool {
	return r.Server == from.Id && r.idle() && r.PinnedUntil <= max(p.now.UnixMilli(), 0)
}

// moveCheapest picks the smallest region, unless the target has another's blocks.
// It never makes the load less even, so it does not undo relieve.
func (p *planner) moveCheapest(regions []regionView, from, to *tablepb.Server) bool {
	if p.moves >= maxMoves {
		return false
	}
	cost := func(r *regionView) uint64 {
		if slices.Contains(p.homes(r.Region), to.Node.Id) {
			return 0
		}
		return r.report.StoredBytes + 1
	}
	harmless := func(r *regionView) bool {
		return r.load() < hotLoad/10 || p.requests[to.Id]+r.load() <= p.requests[from.Id]
	}
	var best *regionView
	for i := range regions {
		if r := &regions[i]; p.movable(r, from) && harmless(r) && (best == nil || cost(r) < cost(best)) {
			best = r
		}
	}
	if best == nil {
		return false
	}
	p.move(best, to)
	return true
}

func (p *planner) move(r *regionView, to *tablepb.Server) {
	p.counts.add(r.Server, r.Table, -1)
	p.counts.add(to.Id, r.Table, 1)
	p.requests[r.Server] -= r.load()
	p.requests[to.Id] += r.load()
	p.moves++
	p.order(r, &tablepb.RegionOrder{Order: tablepb.Order_ORDER_RELEASE, MoveTo: to.Id})
}
