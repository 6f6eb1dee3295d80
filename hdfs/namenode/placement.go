package namenode

import (
	"slices"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

// demand is what a new block asks of its nodes.
type demand struct {
	writer      string // a node's id, or empty
	log         bool
	system      bool     // it may use the disks' reserve, so that tables can be flushed and deleted from
	claimed     []string // its claim's nodes
	avoid       []string
	replication uint32
	minimum     int
}

// place chooses the nodes for a new block. They may be fewer than the minimum.
func (c *cluster) place(d demand, seed uint64) []*peer {
	preferred := d.claimed
	if d.log || len(preferred) == 0 {
		preferred = slices.Concat([]string{d.writer}, preferred)
	}
	var chosen []*peer
	for _, p := range c.those(live, preferred) {
		if len(chosen) < int(d.replication) && p.accepts() && !slices.Contains(chosen, p) && !slices.Contains(d.avoid, p.Id) {
			chosen = append(chosen, p)
		}
	}
	chosen = c.extend(chosen, int(d.replication), seed, func(p *peer) int {
		if !p.accepts() || slices.Contains(d.avoid, p.Id) {
			return unfit
		}
		return 0
	})
	return c.extend(chosen, d.minimum, seed, func(p *peer) int {
		if p.state != live || p.GetTotal() == 0 || p.GetFree() == 0 && !d.system {
			return unfit
		}
		return int(2*flag(!p.accepts()) + flag(p.Id != d.writer))
	})
}

func (c *cluster) mendCompanions(claims ...*hdfspb.Claim) (mended []*hdfspb.Claim) {
	for _, claim := range claims {
		if better := c.companions(claim); better != nil {
			mended = append(mended, better)
		}
	}
	return mended
}

// companions returns claim with its lost and leaving companions replaced and its missing
// ones added, or nil if it is right as it is. It keeps the peers' claims counted.
func (c *cluster) companions(claim *hdfspb.Claim) *hdfspb.Claim {
	if len(claim.GetNodes()) == 0 {
		return nil
	}
	chosen := c.extend([]*peer{c.peer(claim.Nodes[0])}, block.DefaultReplication, shuffle(0, claim.Dir), func(p *peer) int {
		switch {
		case p.state != lost && !p.leaving && slices.Contains(claim.Nodes, p.Id):
			return 0
		case p.accepts():
			return 1
		}
		return unfit
	}, claim.Nodes...)
	if !slices.ContainsFunc(chosen, func(p *peer) bool { return !slices.Contains(claim.Nodes, p.Id) }) {
		return nil
	}
	for _, id := range claim.Nodes {
		c.peer(id).claims--
	}
	for _, p := range chosen {
		p.claims++
	}
	return &hdfspb.Claim{Dir: claim.Dir, Epoch: claim.Epoch, Nodes: idsOf(chosen)}
}

// verdict is what should happen to one block's replicas.
type verdict struct {
	wanted     []*peer
	moving     bool            // for balance
	claims     []*hdfspb.Claim // of the directories that link it
	copyTo     []string
	deleteFrom []string
}

func (v verdict) unclaimed() bool { return len(v.claims) == 0 }

// judge decides where a block belongs, given the claims that link it.
// It goes on every home, then on companions, then wherever it is already.
func (c *cluster) judge(id uint64, replication uint32, claims []*hdfspb.Claim, h holdings, m move) verdict {
	// A silent node keeps its place for the grace, but is given nothing new.
	usable := func(p *peer) bool { return p.accepts() || p.state != lost && !p.leaving && h.holds(p.Id) }
	var wanted []*peer
	var claimed []string
	for _, claim := range claims {
		if len(claim.Nodes) == 0 {
			continue
		}
		claimed = append(claimed, claim.Nodes...)
		if home := c.peer(claim.Nodes[0]); usable(home) && !slices.Contains(wanted, home) {
			wanted = append(wanted, home)
		}
	}
	wanted = c.extend(wanted, c.target(replication), id, func(p *peer) int {
		if !usable(p) {
			return unfit
		}
		keeps := h.holds(p.Id) && p.Id != m.from || p.Id == m.to
		return int(8*flag(!slices.Contains(claimed, p.Id)) + 4*flag(!keeps) + 2*flag(!h.holds(p.Id)) + flag(p.state != live))
	}, slices.Concat(claimed, h.sound, h.expected, []string{m.to})...)

	v := verdict{wanted: wanted, claims: claims, moving: h.holds(m.from) && !slices.Contains(wanted, c.peer(m.from))}
	sources := len(c.those(live, h.sound, h.expected))
	settled := c.complete && len(wanted) >= c.target(replication)
	for _, p := range wanted {
		// A node that has not reported may hold the replica that seems to be lacking.
		needed := c.complete || sources < raisedMinimum || slices.Contains(claimed, p.Id)
		if !h.holds(p.Id) && sources > 0 && needed && !c.gathering {
			v.copyTo = append(v.copyTo, p.Id)
		}
		settled = settled && p.state == live && p.obeys && slices.Contains(h.sound, p.Id)
	}
	if settled {
		for _, p := range c.those(live, h.sound, h.unsound) {
			if !slices.Contains(wanted, p) && !p.leaving { // it may yet stay
				v.deleteFrom = append(v.deleteFrom, p.Id)
			}
		}
	}
	return v
}
