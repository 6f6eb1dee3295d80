package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/stoa-db/stoa/internal/access"
	"github.com/stoa-db/stoa/internal/access/users"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/clusterpb"
	"github.com/stoa-db/stoa/internal/retry"
	"github.com/stoa-db/stoa/region"
)

const (
	usageTimeout = 500 * time.Millisecond // so that a frozen node does not hold up the status
	settleTime   = 2 * time.Second
)

// monitor puts together what the parts know of the cluster's health.
type monitor struct{ *parts }

// Usage implements clusterpb.ProcessServer.
func (monitor) Usage(context.Context, *pb.Empty) (*clusterpb.UsageResponse, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return &clusterpb.UsageResponse{CpuNanos: usage.Utime.Nano() + usage.Stime.Nano()}, err
}

// Status implements clusterpb.MonitorServer.
func (m monitor) Status(ctx context.Context, _ *pb.Empty) (*clusterpb.StatusResponse, error) {
	tables, err := m.master.Overview(ctx)
	if err != nil {
		return nil, err
	}
	// What is waiting is read first, so that the rest is no older than its "nothing".
	recruiting, blocks := append(m.recruiting(tables.Healthy), m.departures.waiting()...), m.names.Health()
	resp := &clusterpb.StatusResponse{
		Nodes:   m.nodes(ctx, tables.Healthy),
		Regions: tables.Regions,
		Blocks: &clusterpb.BlockStatus{
			Total: uint64(blocks.Blocks), UnderReplicated: uint64(blocks.UnderReplicated), Missing: uint64(blocks.Missing), MinReplicas: uint32(blocks.MinReplicas),
		},
		Notices: slices.Clone(m.notices),
	}
	hosted := map[string][]*clusterpb.RegionStatus{} // by node name
	for _, r := range resp.Regions {
		hosted[r.Node] = append(hosted[r.Node], r)
	}
	for _, n := range resp.Nodes {
		id := n.Member.Node.Id
		disks := m.names.Capacity(id)
		n.DiskUsed, n.DiskFree, n.Replicas = disks.GetUsed(), disks.GetFree(), uint64(blocks.Replicas[id])
		m.log.Peek(func() { n.Leaving = m.roster.files.Leaving(id) })
		for _, r := range hosted[n.Member.Node.Name] {
			if n.Alive {
				r.Locality = m.names.Locality(region.Dir(r.Table, r.Id), id)
			}
		}
		resp.Notices = append(resp.Notices, n.Member.Notices...)
		if !n.Alive {
			resp.Waiting = append(resp.Waiting, fmt.Sprintf("node %s at %s is not answering; start it, or if it is gone for good, run `stoa node decommission`", n.Member.Node.Name, n.Member.Node.Addr))
		}
	}
	resp.Waiting = slices.Concat(resp.Waiting, recruiting, tables.Broken, tables.Down, tables.Changing, blocks.Waiting)
	return visibleTo(m.guard.From(ctx), resp), nil
}

// visibleTo leaves out the tables that a caller may not know, and with them the reasons, which name tables and files.
func visibleTo(by access.Holder, status *clusterpb.StatusResponse) *clusterpb.StatusResponse {
	if by.Has(access.Admin, access.Scope{}) {
		return status
	}
	status.Regions = slices.DeleteFunc(status.Regions, func(r *clusterpb.RegionStatus) bool { return !by.Sees(access.Table(r.Table)) })
	if len(status.Waiting) > 0 {
		status.Waiting = []string{"the cluster has work to finish; an administrator is shown what"}
	}
	return status
}

func (m monitor) nodes(ctx context.Context, healthy map[string]bool) []*clusterpb.NodeStatus {
	ctx, cancel := context.WithTimeout(ctx, usageTimeout)
	defer cancel()
	var nodes []*clusterpb.NodeStatus
	var asking sync.WaitGroup
	voters := m.log.Voters()
	for _, member := range m.listMembers() {
		id := member.Node.Id
		n := &clusterpb.NodeStatus{Member: member, Alive: healthy[id], Leader: id == m.self.Id, Master: slices.Contains(voters, id)}
		if nodes = append(nodes, n); n.Alive {
			asking.Go(func() {
				usage, err := clusterpb.NewProcessClient(m.control.Pool.Conn(member.Node.Addr)).Usage(ctx, &pb.Empty{})
				// A refused connection shows a death before the lease does; slowness does not.
				n.CpuNanos, n.Alive = usage.GetCpuNanos(), err == nil || ctx.Err() != nil
			})
		}
	}
	asking.Wait()
	slices.SortFunc(nodes, func(a, b *clusterpb.NodeStatus) int {
		x, y := a.Member.Node.Name, b.Member.Node.Name
		return cmp.Or(len(x)-len(y), cmp.Compare(x, y)) // n2 before n10
	})
	return nodes
}

func (m monitor) listMembers() (members []*clusterpb.Member) {
	m.log.Peek(func() { members = m.roster.members.Values("") })
	return members
}

// recruiting says what the set of masters is waiting for. It goes by leases, since gossip may lag.
func (m monitor) recruiting(healthy map[string]bool) []string {
	var alive []*pb.Node
	for _, member := range m.listMembers() {
		if healthy[member.Node.Id] {
			alive = append(alive, member.Node)
		}
	}
	return m.log.Recruiting(m.candidates(alive))
}

// Decommission implements clusterpb.AdminServer.
func (m monitor) Decommission(ctx context.Context, req *clusterpb.Departure) (*pb.Empty, error) {
	action := fmt.Sprintf("decommission %s (force: %v)", req.Node, req.Force)
	if req.Cancel {
		action = "recommission " + req.Node
	}
	return users.Administer(ctx, m.users, action, access.Admin, access.Scope{}, func() (*pb.Empty, error) { return m.departures.Decommission(ctx, req) })
}

// Drain implements clusterpb.AdminServer.
func (m monitor) Drain(ctx context.Context, req *clusterpb.Departure) (*clusterpb.Reasons, error) {
	return m.departures.Drain(ctx, req)
}

// NewToken implements clusterpb.AdminServer.
func (m monitor) NewToken(ctx context.Context, _ *pb.Empty) (*clusterpb.Token, error) {
	return users.Administer(ctx, m.users, "make a join token", access.Admin, access.Scope{}, func() (*clusterpb.Token, error) { return m.roster.newToken(ctx) })
}

// Check implements clusterpb.AdminServer.
func (m monitor) Check(ctx context.Context, _ *pb.Empty) (*clusterpb.CheckResponse, error) {
	if _, err := m.master.Overview(ctx); err != nil { // before the long part, on a node that does not lead
		return nil, err
	}
	files, err := m.files.Check(ctx)
	if err != nil {
		return nil, err
	}
	// A region is briefly closed for each split or move, which is no fault.
	tables, err := m.master.Overview(ctx)
	for deadline := time.Now().Add(settleTime); err == nil && len(tables.Down) > 0 && time.Now().Before(deadline); {
		if err = retry.Sleep(ctx, 50*time.Millisecond); err == nil {
			tables, err = m.master.Overview(ctx)
		}
	}
	return &clusterpb.CheckResponse{
		Tables: uint64(tables.Tables), Regions: uint64(len(tables.Regions)),
		Files: uint64(files.Files), Blocks: uint64(files.Blocks), Replicas: uint64(files.Replicas), Bytes: uint64(files.Bytes),
		Problems: slices.Concat(tables.Broken, tables.Down, m.recruiting(tables.Healthy), files.Problems),
	}, err
}
