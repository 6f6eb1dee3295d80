package namenode

import (
	"cmp"
	"math"
	"slices"

	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

const (
	// A node may hold this much more or less than its share before blocks move.
	balanceSlack    = 0.1
	minBalanceBytes = 1 << 20
	// At most this many blocks, or this many claims, move at once for balance.
	maxMoves, maxClaimMoves = 256, 4
)

// move is the wish that one replica were on another node. Only the leader's memory holds it.
type move struct{ from, to string }

// balancer evens out the blocks that no claim places, in proportion to the nodes' disks.
type balancer struct {
	*cluster
	excess map[*peer]int64 // bytes over its share, for each node that takes part
	slack  int64
	moves  map[uint64]move
}

// newBalancer takes what each node is meant to hold of such blocks.
func newBalancer(c *cluster, bytes map[string]int64) *balancer {
	b := &balancer{cluster: c, excess: map[*peer]int64{}, moves: map[uint64]move{}}
	var total, room float64
	peers := slices.DeleteFunc(slices.Clone(c.peers), func(p *peer) bool { return p.state != live || p.leaving })
	for _, p := range peers {
		total, room = total+float64(bytes[p.Id]), room+float64(p.Used+p.Free)
	}
	for _, p := range peers {
		b.excess[p] = bytes[p.Id] - int64(total*float64(p.Used+p.Free)/max(room, 1))
	}
	b.slack = max(int64(balanceSlack*total/float64(max(len(peers), 1))), minBalanceBytes)
	return b
}

// wanted reports whether more moves should be planned.
func (b *balancer) wanted() bool {
	for _, excess := range b.excess {
		if max(excess, -excess) > b.slack {
			return len(b.moves) < maxMoves
		}
	}
	return false
}

// consider plans a move of a block, if one narrows a gap and keeps it on as many racks, up to two.
func (b *balancer) consider(id uint64, size int64, holders []*peer) {
	if len(holders) == 0 {
		return
	}
	from := slices.MaxFunc(holders, func(p, q *peer) int { return cmp.Compare(b.excess[p], b.excess[q]) })
	var to *peer
	for _, p := range b.peers {
		if p.accepts() && !slices.Contains(holders, p) && (to == nil || b.excess[p] < b.excess[to]) && keepsRacks(holders, from, p) {
			to = p
		}
	}
	if to != nil && b.excess[from]-b.excess[to] > max(size, b.slack) && max(b.excess[from], -b.excess[to]) > b.slack {
		b.excess[from] -= size
		b.excess[to] += size
		b.moves[id] = move{from.Id, to.Id}
	}
}

func keepsRacks(holders []*peer, from, to *peer) bool {
	return len(holders) == 1 || slices.ContainsFunc(holders, func(p *peer) bool { return p != from && p.Rack != to.Rack }) ||
		!slices.ContainsFunc(holders, func(p *peer) bool { return p.Rack != from.Rack })
}

// evenCompanions returns a few claims with a companion moved to a node that has at least two claims fewer.
func (c *cluster) evenCompanions(claims []*hdfspb.Claim) (moved []*hdfspb.Claim) {
	fewest := math.MaxInt // no move lowers it
	for _, p := range c.peers {
		if p.accepts() {
			fewest = min(fewest, p.claims)
		}
	}
	for _, claim := range claims {
		var nodes []*peer
		for _, id := range claim.Nodes {
			nodes = append(nodes, c.peer(id))
		}
		if len(nodes) < 2 || len(moved) == maxClaimMoves {
			continue
		}
		from := slices.MaxFunc(nodes[1:], func(p, q *peer) int { return p.claims - q.claims })
		if from.claims-1 <= fewest {
			continue
		}
		to := from
		for _, p := range c.peers {
			if p.accepts() && p.claims < min(to.claims, from.claims-1) && !slices.Contains(nodes, p) && keepsRacks(nodes, from, p) {
				to = p
			}
		}
		if to != from {
			from.claims, to.claims, nodes[slices.Index(nodes, from)] = from.claims-1, to.claims+1, to
			moved = append(moved, &hdfspb.Claim{Dir: claim.Dir, Epoch: claim.Epoch, Nodes: idsOf(nodes)})
		}
	}
	return moved
}
