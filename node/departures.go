package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stoa-db/stoa/client/display"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/clusterpb"
	"github.com/stoa-db/stoa/internal/retry"
)

const (
	departureInterval = 250 * time.Millisecond
	// masterGrace is how long a master is down before a live node may take its vote.
	masterGrace = 5 * time.Minute
)

// departures is the leader's part in decommissioning. A node that is leaving is
// given nothing new, its regions, blocks and vote go to others, and then it is retired.
type departures struct {
	*parts
	mark, retire consensus.Command[*clusterpb.Departure, *pb.Empty]
}

func newDepartures(p *parts) *departures {
	d := &departures{parts: p}
	d.mark = consensus.Define(p.log, "node.decommission", d.applyMark)
	d.retire = consensus.Define(p.log, "node.retire", d.applyRetire)
	p.log.WhileLeading(d.retireDrained)
	return d
}

// candidates returns all the nodes, given those that are up.
func (p *parts) candidates(alive []*pb.Node) (all []consensus.Candidate) {
	up := map[string]bool{}
	for _, n := range alive {
		all, up[n.Id] = append(all, consensus.Candidate{Node: n, Alive: true}), true
	}
	p.log.Peek(func() {
		for id, m := range p.roster.members.From("") {
			if !up[id] {
				all = append(all, consensus.Candidate{Node: m.Node})
			}
		}
		for i := range all {
			all[i].Leaving = p.roster.files.Leaving(all[i].Id)
		}
	})
	return all
}

func (d *departures) Decommission(ctx context.Context, req *clusterpb.Departure) (*pb.Empty, error) {
	tables, err := d.master.Overview(ctx)
	if err != nil {
		return nil, err
	}
	var node *pb.Node
	d.log.Peek(func() { node, err = d.roster.find(req.Node) })
	if err == nil && req.Force && tables.Healthy[node.Id] {
		return nil, errs.New(errs.Invalid, "%s is up, so it can hand its data over; leave out --force", node.Name)
	}
	return d.mark(ctx, req)
}

func (d *departures) applyMark(at consensus.Stamp, req *clusterpb.Departure) (*pb.Empty, error) {
	r := d.roster
	node, err := r.find(req.Node)
	if err != nil {
		return nil, err
	}
	r.files.SetLeaving(node.Id, !req.Cancel)
	all := r.members.Values("")
	staying := len(slices.DeleteFunc(slices.Clone(all), func(m *clusterpb.Member) bool { return r.files.Leaving(m.Node.Id) }))
	if !req.Cancel && staying < 3 && (staying < 2 || r.files.HadThree()) {
		return nil, errs.New(errs.Invalid, "without %s the cluster would have %s, too few to survive a failure; join another node first", node.Name, display.Count(staying, "node"))
	} else if req.Force {
		return d.applyRetire(at, &clusterpb.Departure{Node: node.Id})
	}
	return &pb.Empty{}, nil
}

// applyRetire does nothing if the departure has been cancelled.
func (d *departures) applyRetire(_ consensus.Stamp, req *clusterpb.Departure) (*pb.Empty, error) {
	if d.roster.files.Leaving(req.Node) {
		d.roster.remove(req.Node)
		d.master.Dismiss(req.Node)
	}
	return &pb.Empty{}, nil
}

func (d *departures) Drain(ctx context.Context, req *clusterpb.Departure) (*clusterpb.Reasons, error) {
	var node *pb.Node
	err := d.log.Read(ctx, func() (err error) {
		if node, err = d.roster.find(req.Node); err == nil && !d.roster.files.Leaving(node.Id) {
			return errs.New(errs.Invalid, "%s is staying: its decommissioning was cancelled", node.Name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &clusterpb.Reasons{Reasons: d.holding(node)}, nil
}

// holding says what a leaving node has yet to hand over.
func (d *departures) holding(node *pb.Node) (reasons []string) {
	if regions := d.master.Hosted(node.Id); regions > 0 {
		reasons = append(reasons, display.Count(regions, "region")+" to move")
	}
	health, alive := d.names.Health(), d.gossip.Alive()
	isUp := slices.ContainsFunc(alive, func(n *pb.Node) bool { return n.Id == node.Id })
	if blocks, counted := health.Needed[node.Id]; !counted {
		reasons = append(reasons, "its blocks to be counted")
	} else if blocks > 0 && health.Missing > 0 && !isUp {
		reasons = append(reasons, display.Count(health.Missing, "missing block")+" that it may hold; start the nodes that are down, or give --force")
	} else if blocks > 0 {
		reasons = append(reasons, display.Count(blocks, "block")+" to be copied")
	}
	if d.log.IsMaster(node.Id) {
		reasons = append(reasons, "another master to take its place")
	}
	stays := slices.DeleteFunc(d.candidates(alive), func(c consensus.Candidate) bool { return !c.Alive || c.Leaving })
	if len(reasons) > 0 && len(stays) < 3 {
		return []string{"a third node that stays to be up; start one that is down, or join another"}
	}
	return reasons
}

func (d *departures) leaving() (nodes []*pb.Node) {
	d.log.Peek(func() {
		for id, m := range d.roster.members.From("") {
			if d.roster.files.Leaving(id) {
				nodes = append(nodes, m.Node)
			}
		}
	})
	return nodes
}

func (d *departures) waiting() (reasons []string) {
	for _, node := range d.leaving() {
		holding := append(d.holding(node), "its last checks")
		reasons = append(reasons, fmt.Sprintf("node %s is leaving, and waits for %s", node.Name, holding[0]))
	}
	return reasons
}

// retireDrained takes a node that has held nothing twice running, since its regions and blocks are counted at different moments.
func (d *departures) retireDrained(ctx context.Context) {
	for drained := map[string]int{}; retry.Sleep(ctx, departureInterval) == nil; {
		for _, node := range d.leaving() {
			if drained[node.Id]++; len(d.holding(node)) > 0 {
				drained[node.Id] = 0
			} else if drained[node.Id] > 2 {
				if _, err := d.retire(ctx, &clusterpb.Departure{Node: node.Id}); err == nil {
					d.cfg.Logger.Info("a node has left the cluster", "node", node.Name)
				}
			}
		}
	}
}
