package namenode

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

// The most that one heartbeat orders. A node that has done any reports at once, and gets more.
const (
	copiesPerHeartbeat  = 16
	deletesPerHeartbeat = 256
)

// adviceLifePerNode makes advice last in proportion to its cost, so that a heartbeat costs the same in any cluster.
const adviceLifePerNode = 100 * time.Microsecond

// advice is what the leader tells every node.
type advice struct {
	orders *hdfspb.Orders
	until  time.Time
}

func (s service) Register(ctx context.Context, node *pb.Node) (*hdfspb.Registration, error) {
	if caller := identity.From(ctx).Name; caller != node.Id {
		return nil, errs.New(errs.Denied, "node %s cannot register as %s; use its own credential", caller, node.Id)
	}
	var known bool
	if err := s.peek(ctx, func() { known = s.ns.registered(node) }); err != nil {
		return nil, err
	}
	if !known {
		if _, err := s.propose.register(ctx, &hdfspb.RegisterCommand{Node: node, TokenKey: []byte(rand.Text())}); err != nil {
			return nil, err
		}
	}
	role, err := s.cfg.Log.Role(ctx, &pb.Empty{})
	return &hdfspb.Registration{Masters: role.GetMasters(), TokenKey: s.tokenKey()}, err
}

func (s service) Heartbeat(ctx context.Context, report *hdfspb.BlockReport) (*hdfspb.Orders, error) {
	node := identity.From(ctx).Name
	if err := ctx.Err(); err != nil {
		return nil, err // the node has given up on this report, and may have sent a later one
	}
	if !s.tracker.record(node, report, s.cfg.Now()) {
		return &hdfspb.Orders{ReportAll: true}, nil
	}
	if !s.cfg.Log.Leading() {
		return &hdfspb.Orders{}, nil
	}
	w := s.tracker.nextWork(node, copiesPerHeartbeat, deletesPerHeartbeat)
	if a := s.advice.Load(); a != nil && len(w.copies)+len(w.deletes) == 0 && a.orders.Term == s.cfg.Log.Term() && time.Now().Before(a.until) {
		return a.orders.CloneVT(), nil
	}
	role, err := s.cfg.Log.Role(ctx, &pb.Empty{})
	if err != nil {
		return nil, err
	}
	c := s.cluster()
	orders := &hdfspb.Orders{Term: c.term, Masters: role.Masters}
	s.cfg.Log.Peek(func() { c.adviseLogs(orders, s.ns.minimum(block.DefaultReplication)) })
	s.advice.Store(&advice{orders.CloneVT(), time.Now().Add(time.Duration(len(c.peers)) * adviceLifePerNode)})
	if len(w.copies)+len(w.deletes) == 0 {
		return orders, nil
	}
	// Read makes sure that this master still leads.
	return orders, s.cfg.Log.Read(ctx, func() error {
		s.order(c, node, w, orders)
		return nil
	})
}

// adviseLogs says how many replicas a new log would get and, if it could do without some nodes, which.
func (c *cluster) adviseLogs(orders *hdfspb.Orders, minimum int) {
	accepting := c.count((*peer).accepts)
	orders.LogReplicas, orders.Full = uint32(min(max(accepting, 1), block.DefaultReplication)), c.full(minimum)
	for _, p := range c.peers {
		if accepting >= minimum && p.state == live && !p.accepts() {
			orders.Shun = append(orders.Shun, p.Id)
		}
	}
}

// order turns the work that is still called for into orders. It needs the log locked.
func (n *NameNode) order(c *cluster, node string, w work, orders *hdfspb.Orders) {
	n.ordering.Lock()
	defer n.ordering.Unlock()
	j := n.judgement(c)
	var done []uint64
	for _, id := range w.copies {
		if v, h := j.judge(id); slices.Contains(v.copyTo, node) {
			sources := c.those(live, h.sound, h.expected)
			slices.SortFunc(sources, byShuffle(id))
			orders.Copy = append(orders.Copy, &hdfspb.CopyOrder{Block: &hdfspb.Located{Extent: n.ns.extent(id), Nodes: nodesOf(sources)}, Paced: len(sources) >= len(v.wanted)})
		} else {
			done = append(done, id)
		}
	}
	n.tracker.dropCopies(node, copiesPerHeartbeat, done)
	for _, id := range w.deletes {
		if v, _ := j.judge(id); slices.Contains(v.deleteFrom, node) {
			n.tracker.condemn(id, node)
			orders.Delete = append(orders.Delete, id)
		}
	}
}
