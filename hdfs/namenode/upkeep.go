package namenode

import (
	"context"
	"slices"
	"time"

	"github.com/stoa-db/stoa/internal/pb/hdfspb"
	"github.com/stoa-db/stoa/internal/retry"
)

const (
	upkeepInterval = 100 * time.Millisecond
	// upkeepRest is how many times as long as a census took the leader rests after it.
	upkeepRest = 10
)

// lead takes a census whenever the namespace, the reports or the nodes' states have changed.
func (n *NameNode) lead(ctx context.Context) {
	n.tracker.setTerm(n.cfg.Log.Term())
	defer n.tracker.setTerm(0)
	defer n.health.Store(nil)
	defer n.moves.Store(nil)
	var last []uint64
	for pause := time.Duration(0); retry.Sleep(ctx, pause) == nil; {
		pause = upkeepInterval
		n.tracker.mu.Lock()
		state := []uint64{n.ns.version.Load(), n.tracker.version}
		n.tracker.mu.Unlock()
		c := n.cluster()
		state = append(state, flag(c.gathering))
		for _, p := range c.peers {
			state = append(state, uint64(p.state))
		}
		if slices.Equal(state, last) {
			continue
		}
		if !c.gathering && n.changeCompanions(ctx, n.ns.allClaims, (*cluster).mendCompanions) != nil {
			continue
		}
		start := time.Now()
		t := n.census(c)
		if pause = max(pause, upkeepRest*time.Since(start)); n.follow(ctx, c, t) == nil {
			last = state
		}
	}
}

// follow does what a census calls for, and then publishes its health.
func (n *NameNode) follow(ctx context.Context, c *cluster, t *tally) (err error) {
	n.tracker.setWork(t.work(c))
	if len(t.copies) == 0 && c.count(func(p *peer) bool { return p.state == silent }) == 0 {
		err = n.changeCompanions(ctx, n.ns.allClaims, func(c *cluster, claims ...*hdfspb.Claim) []*hdfspb.Claim {
			moved := c.evenCompanions(claims)
			t.rebalancing = t.rebalancing || len(moved) > 0
			return moved
		})
	}
	t.Waiting = t.waiting(c)
	n.health.Store(&t.Health)
	if t.MinReplicas < raisedMinimum && c.live() >= raisedMinimum && t.lone == 0 && err == nil {
		_, err = n.propose.raise(ctx, &hdfspb.RaiseCommand{LoneBlocks: t.loneBlocks})
	}
	return err
}

// changeCompanions commits the claims that choose returns, given the nodes with their claims counted.
// Only list runs with the log locked, since renewals of leases wait for that lock.
func (n *NameNode) changeCompanions(ctx context.Context, list func() []*hdfspb.Claim, choose func(*cluster, ...*hdfspb.Claim) []*hdfspb.Claim) error {
	n.choosing.Lock()
	defer n.choosing.Unlock()
	c := n.cluster()
	var claims []*hdfspb.Claim
	n.cfg.Log.Peek(func() {
		for id, count := range n.ns.claimsPerNode {
			c.peer(id).claims = count
		}
		claims = list()
	})
	cmd := hdfspb.CompanionsCommand{Claims: choose(c, claims...)}
	if len(cmd.Claims) == 0 {
		return nil
	}
	_, err := n.propose.companions(ctx, &cmd)
	return err
}

// judgement is a run of verdicts under one hold of the log's lock.
type judgement struct {
	*NameNode
	cluster *cluster
	claims  map[uint64]*hdfspb.Claim // by directory
	moves   map[uint64]move
}

func (n *NameNode) judgement(c *cluster) *judgement {
	j := &judgement{n, c, map[uint64]*hdfspb.Claim{}, nil}
	if moves := n.moves.Load(); moves != nil {
		j.moves = *moves
	}
	return j
}

func (j *judgement) judge(id uint64) (verdict, holdings) {
	return j.judgeBlock(id, j.ns.blocks.Get(idKey(id)))
}

func (j *judgement) judgeBlock(id uint64, b *hdfspb.Block) (verdict, holdings) {
	h := j.tracker.holdings(id, b.GetStored())
	if b == nil {
		if j.ns.forgotten(id) {
			return verdict{deleteFrom: slices.Concat(h.sound, h.unsound)}, h
		}
		return verdict{}, h
	}
	var claims []*hdfspb.Claim
	for _, dir := range b.Links {
		claim, known := j.claims[dir]
		if !known {
			claim = j.ns.claimOver(j.ns.dirPath(dir))
			j.claims[dir] = claim
		}
		if claim != nil {
			claims = append(claims, claim)
		}
	}
	return j.cluster.judge(id, b.Replication, claims, h, j.moves[id]), h
}

// forgotten reports whether a block was once in the namespace and no longer is.
// A greater id than the last may come from a later leader.
func (ns *Namespace) forgotten(id uint64) bool {
	return id <= ns.meta().LastBlock && ns.blocks.Get(idKey(id)) == nil && ns.open.Get(idKey(id)) == nil
}
