package master

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/internal/retry"
	"github.com/stoa-db/stoa/internal/rpc"
	"github.com/stoa-db/stoa/region"
)

const (
	leaseCheckInterval = 100 * time.Millisecond
	planInterval       = 250 * time.Millisecond
	renewalHops        = 3 // goroutines between the socket and Renew
)

var errNotLeader = errs.New(errs.NotLeader, "this node does not lead the cluster")

// term is the leader's memory, which goes when it stops leading.
type term struct {
	ctx context.Context
	leases
	renewals *rpc.Outbox[renewal]
}

type renewal struct {
	server uint64
	done   chan error
}

func newTerm(ctx context.Context) *term {
	return &term{ctx: ctx, leases: leases{servers: map[uint64]*contact{}}, renewals: rpc.NewOutbox(func(renewal) int { return 8 })}
}

func (m *Master) lead(ctx context.Context) {
	t := newTerm(ctx)
	// Only the last leader's server is under suspicion. The rest could not renew for want of a leader.
	last, silentSince := m.cfg.Log.Predecessor()
	m.cfg.Log.Peek(func() {
		for _, server := range m.servers.From("") {
			if server.Node.Id == last {
				t.inherit(server.Id, silentSince)
			}
		}
	})
	m.term.Store(t)
	defer m.term.Store(nil)
	var duties sync.WaitGroup
	defer duties.Wait()
	duties.Go(func() { m.watchLeases(t) })
	duties.Go(func() { m.balance(t) })
	m.renewLeases(t)
}

func (m *Master) renewLeases(t *term) {
	_ = t.renewals.Run(t.ctx, func(batch []renewal) error {
		m.commitRenewals(t.ctx, batch)
		time.Sleep(renewalPause(t.count()))
		return nil
	})
}

// renewalPause lets a large cluster's renewals gather, or a fast disk would sync for each. A small one never waits.
func renewalPause(servers int) time.Duration {
	return min(time.Duration(servers/100)*time.Millisecond, region.LeaseTerm/100)
}

// Renew implements tablepb.MasterServer. It goes through the log, so that it
// cannot succeed after a revocation, whoever leads.
func (m *Master) Renew(ctx context.Context, req *tablepb.RenewRequest) (*pb.Empty, error) {
	t := m.term.Load()
	if t == nil {
		return nil, errNotLeader
	}
	t.heard(req)
	r := renewal{req.Server, make(chan error, 1)}
	t.renewals.Add(r)
	select {
	case err := <-r.done:
		return &pb.Empty{}, err
	case <-t.ctx.Done():
		return nil, errNotLeader
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (m *Master) commitRenewals(ctx context.Context, batch []renewal) {
	servers := &tablepb.IDs{}
	for _, r := range batch {
		servers.Ids = append(servers.Ids, r.server)
	}
	refused, err := m.renew(ctx, servers)
	for _, r := range batch {
		if slices.Contains(refused.GetIds(), r.server) {
			r.done <- errEnded(r.server)
		} else {
			r.done <- err
		}
	}
}

// watchLeases ends the servers that have stopped renewing.
func (m *Master) watchLeases(t *term) {
	for last := time.Now(); retry.Sleep(t.ctx, leaseCheckInterval) == nil; last = time.Now() {
		// A timer's goroutine jumps the queue in which renewals that have arrived are waiting.
		for range renewalHops {
			runtime.Gosched()
		}
		if time.Since(last) > region.LeaseTerm/2 {
			t.excuse()
		}
		var servers []*tablepb.Server
		m.cfg.Log.Peek(func() {
			servers = m.servers.Values("")
			t.forgetEnded(func(id uint64) bool { return m.servers.Get(key(id)) != nil })
		})
		for _, server := range servers {
			if err := m.checkLease(t, server); err != nil && t.ctx.Err() == nil {
				m.cfg.Logger.Warn("cannot end a region server", "node", server.Node.Name, "err", err)
			}
		}
	}
}

func (m *Master) checkLease(t *term, server *tablepb.Server) error {
	if !t.lapsed(server.Id) {
		return nil
	}
	id := &tablepb.ID{Id: server.Id}
	if !server.Revoked {
		m.cfg.Logger.Warn("a region server has missed its renewals; moving its regions", "node", server.Node.Name)
		// A renewal may slip in before the revocation, so its lease must be waited out too.
		if _, err := m.revoke(t.ctx, id); err != nil || !t.lapsed(server.Id) {
			return err
		}
	}
	_, err := m.endServer(t.ctx, id)
	return err
}

func (m *Master) balance(t *term) {
	for retry.Sleep(t.ctx, planInterval) == nil {
		if orders := plan(m.view(t)); len(orders) > 0 {
			if _, err := m.giveOrders(t.ctx, &tablepb.Orders{Orders: orders}); err != nil && t.ctx.Err() == nil {
				m.cfg.Logger.Warn("cannot order regions to split or move", "err", err)
			}
		}
	}
}

// view locks the state only to copy pointers, since every renewal waits for that lock.
func (m *Master) view(t *term) view {
	v := view{now: m.cfg.Now(), coldAfter: m.cfg.ColdAfter, homes: m.homes}
	m.cfg.Log.Peek(func() {
		v.balancing, v.noSplits, v.noMerges = m.isOn(tablepb.Switch_KIND_BALANCER), !m.isOn(tablepb.Switch_KIND_SPLITS), !m.isOn(tablepb.Switch_KIND_MERGES)
		for _, s := range m.servers.From("") {
			if t.healthy(s) && (m.leaving(s) || t.stopping(s)) {
				v.leaving = append(v.leaving, s.Id)
			} else if t.healthy(s) {
				v.servers = append(v.servers, s)
			}
		}
		for _, table := range m.allTables() {
			v.tables = append(v.tables, m.layoutOf(table))
		}
	})
	t.attachReports(v.tables...)
	return v
}

// layoutOf returns a table's regions in key order, without their reports.
func (s *state) layoutOf(table *tablepb.Table) (regions []regionView) {
	for r := range s.regionsOf(table.Id) {
		regions = append(regions, regionView{Region: withOrder(table, r)})
	}
	return regions
}

// homes must not be called with the state locked.
func (m *Master) homes(r *tablepb.Region) (nodes []string) {
	m.cfg.Log.Peek(func() {
		if m.tables.Get(key(r.Table)) != nil {
			nodes = m.files.Home(m.dirOf(r))
		}
	})
	return nodes
}
