package namenode

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

// censusBatch is how many blocks are judged under one hold of the log's lock.
const censusBatch = 1024

// Health is the leader's latest count of replicas.
type Health struct {
	Blocks          int
	UnderReplicated int      // blocks with fewer replicas on live nodes than their target, but some
	Missing         int      // blocks with none
	MinReplicas     int      // no write is acknowledged on fewer
	Waiting         []string // what the filesystem is waiting for, if anything

	Replicas map[string]int // by node id
	// Needed has each node that is leaving, and how many blocks would lack replicas without it.
	Needed map[string]int
}

// Health is meaningful only on the leader.
func (n *NameNode) Health() Health {
	if h := n.health.Load(); h != nil {
		health := *h
		if stuck := n.writers.stuck.Load(); stuck != nil {
			health.Waiting = append(slices.Clone(h.Waiting), *stuck)
		}
		return health
	}
	return Health{Waiting: []string{"the leader has not counted the blocks yet"}}
}

// tally is a census in progress.
type tally struct {
	Health
	lone       int    // blocks that have fewer than two replicas and want more
	loneBlocks uint64 // Meta's, from before the count
	loneFile   string

	copies      []plannedCopy
	deletes     []plannedDelete
	arriving    map[string]bool  // the claimed directories whose home has yet to get a block
	unclaimed   map[string]int64 // bytes, by the node that is meant to hold them
	rebalancing bool
}

type plannedCopy struct {
	block    uint64
	node     string
	replicas int
}

type plannedDelete struct {
	block  uint64
	node   string
	claims []*hdfspb.Claim
}

// count takes the nodes that hold a block.
func (t *tally) count(c *cluster, replication uint32, holders ...[]string) (replicas int) {
	peers, staying := c.those(live, holders...), 0
	for _, p := range peers {
		if t.Replicas[p.Id]++; !p.leaving {
			staying++
		}
	}
	for id := range t.Needed {
		// Nobody may know what a node that is down holds.
		if p := c.peer(id); staying < c.target(replication) && (p.state != live || slices.Contains(peers, p)) {
			t.Needed[id]++
		}
	}
	t.Blocks++
	if len(peers) == 0 {
		t.Missing++
	} else if len(peers) < c.target(replication) {
		t.UnderReplicated++
	}
	if len(peers) < int(min(raisedMinimum, replication)) {
		t.lone++
	}
	return len(peers)
}

func (t *tally) plan(block uint64, v verdict, replicas int) {
	for _, node := range v.copyTo {
		t.copies = append(t.copies, plannedCopy{block, node, replicas})
	}
	for _, node := range v.deleteFrom {
		t.deletes = append(t.deletes, plannedDelete{block, node, v.claims})
	}
	for _, claim := range v.claims {
		if len(claim.Nodes) > 0 && slices.Contains(v.copyTo, claim.Nodes[0]) {
			t.arriving[claim.Dir] = true
		}
	}
}

// work deletes nothing of a directory until its home has all of it, so that some node can read it whole meanwhile.
func (t *tally) work(c *cluster) map[string]*work {
	plan := map[string]*work{}
	for _, p := range c.peers {
		plan[p.Id] = new(work)
	}
	for _, planned := range t.deletes {
		if w := plan[planned.node]; w != nil && !slices.ContainsFunc(planned.claims, func(claim *hdfspb.Claim) bool { return t.arriving[claim.Dir] }) {
			w.deletes = append(w.deletes, planned.block)
		}
	}
	slices.SortStableFunc(t.copies, func(a, b plannedCopy) int { return cmp.Compare(a.replicas, b.replicas) })
	for _, planned := range t.copies {
		plan[planned.node].copies = append(plan[planned.node].copies, planned.block)
	}
	return plan
}

// census judges every block.
func (n *NameNode) census(c *cluster) *tally {
	t := &tally{Health: Health{Replicas: map[string]int{}, Needed: map[string]int{}}, arriving: map[string]bool{}, unclaimed: map[string]int64{}}
	for _, p := range c.peers {
		if p.leaving && !c.gathering {
			t.Needed[p.Id] = 0
		}
	}
	var open []uint64
	// Open blocks come first, so that one which ends meanwhile is not missed.
	n.cfg.Log.Peek(func() {
		t.MinReplicas, t.loneBlocks, t.loneFile = int(n.ns.meta().MinReplicas), n.ns.meta().LoneBlocks, n.ns.loneOpenFile()
		for key, b := range n.ns.open.From("") {
			if f, _ := n.ns.findOpen(keyID(key)); b.Ready {
				t.count(c, f.entry.Replication, b.Replicas)
				open = append(open, keyID(key))
				continue
			}
			for _, p := range c.those(live, b.Replicas) {
				if _, leaving := t.Needed[p.Id]; leaving {
					t.Needed[p.Id]++
				}
			}
		}
	})
	n.judgeAll(c, func(id uint64, b *hdfspb.Block, v verdict, h holdings) bool {
		if _, counted := slices.BinarySearch(open, id); counted {
			t.Blocks--
		}
		if t.plan(id, v, t.count(c, b.Replication, h.sound, h.expected)); v.unclaimed() {
			for _, p := range v.wanted {
				t.unclaimed[p.Id] += b.Stored
			}
			t.rebalancing = t.rebalancing || v.moving
		}
		return true
	})
	for batch := range slices.Chunk(n.tracker.reported(), censusBatch) {
		n.cfg.Log.Peek(func() {
			for _, id := range batch {
				if n.ns.forgotten(id) {
					v, _ := n.judgement(c).judge(id)
					t.plan(id, v, 0)
				}
			}
		})
	}
	if len(t.copies) == 0 && !t.rebalancing && c.count(func(p *peer) bool { return p.state == silent }) == 0 {
		t.rebalancing = n.planMoves(c, t.unclaimed)
	}
	return t
}

// judgeAll visits the blocks in order, until visit returns false.
func (n *NameNode) judgeAll(c *cluster, visit func(uint64, *hdfspb.Block, verdict, holdings) bool) {
	for next, more := "", true; more; {
		n.cfg.Log.Peek(func() {
			j, judged := n.judgement(c), 0
			more = false
			for key, b := range n.ns.blocks.From(next) {
				if judged++; judged > censusBatch {
					next, more = key, true
					return
				}
				if v, h := j.judgeBlock(keyID(key), b); !visit(keyID(key), b, v, h) {
					return
				}
			}
		})
	}
}

// planMoves replaces the moves, which must all be over, and reports whether there are new ones.
func (n *NameNode) planMoves(c *cluster, bytes map[string]int64) bool {
	b := newBalancer(c, bytes)
	if n.moves.Store(nil); b.wanted() {
		n.judgeAll(c, func(id uint64, block *hdfspb.Block, v verdict, _ holdings) bool {
			if v.unclaimed() && len(v.deleteFrom) == 0 {
				b.consider(id, block.Stored, v.wanted)
			}
			return b.wanted()
		})
	}
	if len(b.moves) > 0 {
		n.moves.Store(&b.moves)
		n.ns.version.Add(1)
	}
	return len(b.moves) > 0
}

// readyFiles returns the files whose open blocks may hold acknowledged bytes.
func (ns *Namespace) readyFiles() []openFile {
	var files []openFile
	for key, b := range ns.open.From("") {
		if b.Ready {
			f, _ := ns.findOpen(keyID(key))
			files = append(files, f)
		}
	}
	return files
}

func (t *tally) waiting(c *cluster) []string {
	var reasons []string
	add := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }
	for _, p := range c.peers {
		if p.state == silent {
			add("node %s does not report; its blocks are copied if it stays away", p.Name)
		}
		for _, problem := range p.problems {
			add("node %s: %s", p.Name, problem)
		}
	}
	if c.live() < t.MinReplicas {
		add("writes need %d data nodes and %d are up; start another", t.MinReplicas, c.live())
	} else if c.full(t.MinReplicas) {
		add("new data is refused, since too few nodes have room; delete some, or add disks or nodes")
	}
	if t.Missing > 0 {
		add("%d blocks have no replica on a live node; `stoa fsck` names their files", t.Missing)
	}
	if len(t.copies) > 0 {
		add("%d replicas are being copied", len(t.copies))
	} else if t.rebalancing {
		add("blocks are moving, to even out the nodes")
	}
	if t.MinReplicas < raisedMinimum && len(c.peers) >= raisedMinimum {
		if t.loneFile != "" {
			add("the minimum of two replicas waits for %s, which is open on one node", t.loneFile)
		} else {
			add("the minimum of two replicas waits for %d blocks to get a second", t.lone)
		}
	}
	return reasons
}
