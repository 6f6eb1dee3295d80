package namenode

import (
	"cmp"
	"context"
	"hash/fnv"
	"slices"
	"time"

	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
	"github.com/stoa-db/stoa/internal/retry"
)

const (
	// unfitAfter is the silence after which a node gets no new blocks.
	unfitAfter = 3 * time.Second
	// troubledFor spans two of a writer's renewals.
	troubledFor = 5 * time.Second
	// gathering is how long after its first report a master expects the other nodes'.
	gathering = 2 * time.Second
)

type liveness int

const (
	lost   liveness = iota // silent for the whole grace: its replicas are made anew
	silent                 // unfit for new blocks, but may come back
	live
)

// peer is a registered data node at one moment.
type peer struct {
	*pb.Node
	*hdfspb.Capacity
	problems []string // of its disks
	troubled bool     // by a new one, so lately that a writer may not have been told
	leaving  bool
	state    liveness
	heard    bool // by this master, ever
	obeys    bool // has reported since it stopped obeying earlier leaders
	claims   int  // counted only to choose companions
}

// accepts reports whether p should get new replicas.
func (p *peer) accepts() bool { return p.state == live && !p.leaving && p.GetFree() > 0 }

// cluster is the data nodes at one moment.
type cluster struct {
	peers     []*peer // by id
	staying   int     // how many of them are not leaving
	oneRack   bool    // holds them all
	complete  bool    // every node that may come back has said what it holds
	term      uint64
	gathering bool // some node's first report may be only a moment late
}

func (c *cluster) peer(id string) *peer {
	if i, found := slices.BinarySearchFunc(c.peers, id, func(p *peer, id string) int { return cmp.Compare(p.Id, id) }); found {
		return c.peers[i]
	}
	return &peer{Node: &pb.Node{Id: id, Name: id}}
}

// those returns the peers among ids that are in the given state.
func (c *cluster) those(state liveness, ids ...[]string) []*peer {
	var peers []*peer
	for _, id := range slices.Concat(ids...) {
		if p := c.peer(id); p.state == state {
			peers = append(peers, p)
		}
	}
	return peers
}

func (c *cluster) count(is func(*peer) bool) (n int) {
	for _, p := range c.peers {
		if is(p) {
			n++
		}
	}
	return n
}

func (c *cluster) live() int { return c.count(func(p *peer) bool { return p.state == live }) }

// full reports whether enough nodes are up for a write, but too few of them have room.
func (c *cluster) full(minimum int) bool {
	return c.live() >= minimum && c.count(func(p *peer) bool { return p.state == live && p.GetFree() > 0 }) < minimum
}

// summarize works out once what every block's verdict asks of all the peers.
func (c *cluster) summarize() {
	c.staying = c.count(func(p *peer) bool { return !p.leaving })
	c.oneRack = !slices.ContainsFunc(c.peers, func(p *peer) bool { return p.Rack != c.peers[0].Rack })
	c.complete = !slices.ContainsFunc(c.peers, func(p *peer) bool { return !p.heard && p.state != lost })
}

// target is how many replicas a block should have.
func (c *cluster) target(replication uint32) int { return min(int(replication), c.staying) }

// cluster must not be called with the log locked.
func (n *NameNode) cluster() *cluster {
	var peers []*peer
	n.cfg.Log.Peek(func() {
		for id, node := range n.ns.nodes.From("") {
			peers = append(peers, &peer{Node: node, leaving: n.ns.Leaving(id)})
		}
	})
	now, t := n.cfg.Now(), n.tracker
	t.mu.Lock()
	c := &cluster{peers: peers, term: t.term}
	since := cmp.Or(t.since, now)
	for _, p := range peers {
		heard := since
		if r := t.nodes[p.Id]; r != nil {
			p.Capacity, p.problems, p.troubled = r.capacity, r.problems, now.Sub(r.troubled) < troubledFor
			heard, p.heard, p.obeys = r.heard, true, r.term == t.term && t.term != 0
		}
		switch silence := now.Sub(heard); {
		case p.heard && silence < unfitAfter:
			p.state = live
		case silence < max(n.cfg.Grace, unfitAfter) && !p.leaving:
			p.state = silent
		}
	}
	t.mu.Unlock()
	c.summarize()
	c.gathering = now.Sub(since) < gathering && (len(peers) == 0 || !c.complete)
	for _, p := range c.peers {
		if p.state == live && n.cfg.Suspect != nil && n.cfg.Suspect(p.Id) {
			p.state = silent
		}
	}
	return c
}

// gathered returns the cluster once no report is just a moment late.
func (n *NameNode) gathered(ctx context.Context) (*cluster, error) {
	const step = 10 * time.Millisecond
	for waited := time.Duration(0); ; waited += step {
		if c := n.cluster(); !c.gathering || waited >= gathering {
			return c, nil
		}
		if err := retry.Sleep(ctx, step); err != nil {
			return nil, err
		}
	}
}

// unfit is the rank of a node that must not be chosen.
const unfit = -1

// extend adds nodes to chosen until there are count, those of lower rank first.
// But the last comes from a second rack if there is none yet, and among equals
// the others come from the first node's rack. Seed breaks ties.
//
// Favoured may name nodes that outrank all others unless they are unfit. It changes no
// choice, but spares a block that is where it belongs from a look at every node.
func (c *cluster) extend(chosen []*peer, count int, seed uint64, rank func(*peer) int, favoured ...string) []*peer {
	likely := make([]*peer, len(favoured))
	for i, id := range favoured {
		likely[i] = c.peer(id)
	}
	for len(chosen) < count {
		best, crowded := next(likely, chosen, count, seed, rank)
		if best == nil || crowded && !c.oneRack {
			best, _ = next(c.peers, chosen, count, seed, rank)
		}
		if best == nil {
			break
		}
		chosen = append(chosen, best)
	}
	return chosen
}

// next returns the candidate that extend should add, if any, and whether it would leave them all on one rack.
func next(candidates, chosen []*peer, count int, seed uint64, rank func(*peer) int) (best *peer, crowded bool) {
	sharesRack := func(p *peer) bool { return len(chosen) > 0 && p.Rack == chosen[0].Rack }
	oneRack := !slices.ContainsFunc(chosen, func(p *peer) bool { return !sharesRack(p) })
	last := len(chosen) == count-1
	var bestCost [5]uint64
	for _, p := range candidates {
		r := rank(p)
		if r == unfit || slices.Contains(chosen, p) {
			continue
		}
		cost := [5]uint64{flag(oneRack && last && sharesRack(p)), uint64(r), flag(oneRack && !last && !sharesRack(p)), uint64(p.claims), shuffle(seed, p.Id)}
		if best == nil || slices.Compare(cost[:], bestCost[:]) < 0 {
			best, bestCost = p, cost
		}
	}
	return best, bestCost[0] != 0
}

func flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// shuffle orders names differently for each seed, and the same way for one.
func shuffle(seed uint64, name string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(name))
	x := (h.Sum64() ^ seed) * 0x9e3779b97f4a7c15
	return (x ^ x>>32) * 0x9e3779b97f4a7c15
}

// byShuffle spreads the readers of different blocks over their holders.
func byShuffle(seed uint64) func(a, b *peer) int {
	return func(a, b *peer) int { return cmp.Compare(shuffle(seed, a.Id), shuffle(seed, b.Id)) }
}

func lastIf(worse func(*peer) bool) func(a, b *peer) int {
	return func(a, b *peer) int { return cmp.Compare(flag(worse(a)), flag(worse(b))) }
}

func idsOf(peers []*peer) []string {
	ids := make([]string, len(peers))
	for i, p := range peers {
		ids[i] = p.Id
	}
	return ids
}

func nodesOf(peers ...[]*peer) []*pb.Node {
	var nodes []*pb.Node
	for _, p := range slices.Concat(peers...) {
		nodes = append(nodes, p.Node)
	}
	return nodes
}
