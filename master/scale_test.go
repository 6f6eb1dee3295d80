package master

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/stoa-db/stoa/hdfs/namenode"
	"github.com/stoa-db/stoa/internal/access/users"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/internal/rpc"
	"github.com/stoa-db/stoa/region"
)

const (
	simTables      = 20
	regionsPerNode = 200
	renewInterval  = region.LeaseTerm / 5
)

// simulation is a leader with a Raft log of one voter. Its servers call the handlers
// directly, and its timers do not run, so that each duty can be measured alone.
type simulation struct {
	*Master
	b    *testing.B
	fill consensus.Command[*tablepb.ID, *pb.Empty]
	stop func()

	renewals map[uint64][]byte // by server: its encoded request
}

func simulate(b *testing.B, dir string) *simulation {
	cred := must(must(identity.NewAuthority()).Issue(identity.Caller{Name: "m", Role: identity.Node}))
	port := must(net.Listen("tcp", "127.0.0.1:0"))
	self := &pb.Node{Id: "m", Name: "m", Addr: port.Addr().String()}
	server, pool, logger := rpc.NewServer(port, cred), rpc.NewPool(rpc.TCP, cred.TLS()), slog.New(slog.DiscardHandler)
	leader := rpc.NewLeader(pool, func() []string { return []string{self.Addr} })
	log := consensus.New(consensus.Config{Self: self, Disk: vfs.Default, Dir: dir, Founder: true, Server: server, Pool: pool, Leader: leader, Now: time.Now, Logger: logger})
	ctx, cancel := context.WithCancel(b.Context())
	stalled := func() time.Time { <-ctx.Done(); return time.Now() } // holds back the name node's upkeep, which has its own benchmark
	names := namenode.New(namenode.Config{Log: log, Server: server, Pool: pool, Now: stalled, Logger: logger})
	m := newMaster(Config{Log: log, Namespace: names.Namespace(), Users: &users.Service{Registry: users.NewRegistry(log)}, Now: time.Now, Logger: logger})
	s := &simulation{Master: m, b: b, fill: consensus.Define(log, "bench.fill", m.applyFill), renewals: map[uint64][]byte{}}
	must(0, log.Open())
	t := newTerm(ctx)
	m.term.Store(t)
	var running sync.WaitGroup
	running.Go(func() { must(0, server.Run(ctx)) })
	running.Go(func() { must(0, log.Run(ctx)) })
	running.Go(func() { m.renewLeases(t) })
	s.stop = func() { cancel(); running.Wait(); pool.Close() }
	for !log.Leading() {
		time.Sleep(time.Millisecond)
	}
	return s
}

func simRow(i int) []byte { return fmt.Appendf(nil, "user%020d", i) }

// applyFill adds an evenly spread table, each region with its home and two companions.
func (s *state) applyFill(at consensus.Stamp, n *tablepb.ID) (*pb.Empty, error) {
	table := &tablepb.Table{Name: fmt.Sprint("t", n.Id), Families: []*tablepb.Family{{Name: "f"}}}
	must(0, s.addTable(at, table, ""))
	servers := s.servers.Values("")
	count := len(servers) * regionsPerNode / simTables
	for i := range count {
		r := &tablepb.Region{Id: s.newID(), Table: table.Id, Server: servers[i%len(servers)].Id}
		if i > 0 {
			r.Start = simRow(i)
		}
		if i < count-1 {
			r.End = simRow(i + 1)
		}
		for _, offset := range []int{1, 2} {
			must(0, s.files.Claim(at, s.dirOf(r), 0, servers[(i+offset+i/len(servers)*2)%len(servers)].Node.Id))
		}
		must(0, s.addRegion(at, r, "", &tablepb.Progress{Flushed: 1, Bytes: 1 << 30}))
	}
	return &pb.Empty{}, nil
}

func (s *simulation) join(i int) uint64 {
	name := fmt.Sprintf("n%04d", i)
	return must(s.Register(s.b.Context(), &pb.Node{Id: name, Name: name, Addr: name + ":7000"})).Id
}

func (s *simulation) assignments(server uint64) *tablepb.Assignments {
	return must(s.Watch(s.b.Context(), &tablepb.WatchRequest{Server: server}))
}

// open has every server report that it serves all that it is assigned.
func (s *simulation) open() {
	var servers []*tablepb.Server
	s.cfg.Log.Peek(func() { servers = s.servers.Values("") })
	for _, server := range servers {
		req := &tablepb.RenewRequest{Server: server.Id}
		for _, a := range s.assignments(server.Id).Regions {
			req.Regions = append(req.Regions, &tablepb.RegionReport{
				Region: a.Region.Id, Epoch: a.Region.Epoch, Serving: true, Splittable: true, StoredBytes: 1 << 30, WrittenBytes: 1 << 28, Load: 20, OpenMillis: 1e8,
			})
		}
		s.renewals[server.Id] = must(req.MarshalVT())
		s.term.Load().heard(req)
	}
}

// cpu returns the mean processor time of the whole process, in seconds, over some runs of work.
func cpu(runs int, work func(run int)) float64 {
	var before, after syscall.Rusage
	runtime.GC()
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	for run := range runs {
		work(run)
	}
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	return time.Duration(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano()).Seconds() / float64(runs)
}

func heapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func (s *simulation) measurePlanning(name string) (orders []*tablepb.RegionOrder) {
	s.open()
	t := s.term.Load()
	s.b.ReportMetric(1e3*cpu(3, func(int) {
		t.excuse()
		orders = plan(s.view(t))
	}), "ms/plan-"+name)
	return orders
}

// measureRenewals has each server renew at its real rate.
func (s *simulation) measureRenewals() {
	const rounds = 8
	var commands, logged, received atomic.Int64
	renew := s.renew
	s.renew = func(ctx context.Context, ids *tablepb.IDs) (*tablepb.IDs, error) {
		commands.Add(1)
		logged.Add(int64((&pb.Command{Version: 1, Name: "master.renew", Body: must(ids.MarshalVT()), UnixMilli: time.Now().UnixMilli()}).SizeVT()))
		return renew(ctx, ids)
	}
	spent := cpu(1, func(int) {
		var servers sync.WaitGroup
		start := time.Now()
		for _, encoded := range s.renewals {
			start = start.Add(renewInterval / time.Duration(len(s.renewals)))
			first := start
			servers.Go(func() {
				for round := range time.Duration(rounds) {
					time.Sleep(time.Until(first.Add(round * renewInterval)))
					req := new(tablepb.RenewRequest)
					must(0, req.UnmarshalVT(encoded))
					must(s.Renew(s.b.Context(), req))
					received.Add(int64(len(encoded)))
				}
			})
		}
		servers.Wait()
	})
	seconds := (rounds * renewInterval).Seconds()
	s.b.ReportMetric(1e6*spent/rounds/float64(len(s.renewals)), "µs/renewal")
	s.b.ReportMetric(spent/seconds, "cores-renewing")
	s.b.ReportMetric(float64(commands.Load())/seconds, "commands/s")
	s.b.ReportMetric(float64(logged.Load())/seconds/1e3, "kB/s-logged")
	s.b.ReportMetric(float64(received.Load())/seconds/1e6, "MB/s-reported")
}

// countedWaits counts each time that a call goes to sleep.
type countedWaits struct {
	context.Context
	waits *atomic.Int64
}

func (c countedWaits) Done() <-chan struct{} {
	c.waits.Add(1)
	return c.Context.Done()
}

// measureChanges flushes, and then moves, some of a server's regions while all servers watch.
func (s *simulation) measureChanges(from, to uint64) {
	const changes = 50
	ctx, cancel := context.WithCancel(s.b.Context())
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer cancel()
	var waits atomic.Int64
	for server := range s.renewals {
		watchers.Go(func() {
			for req := (&tablepb.WatchRequest{Server: server}); ctx.Err() == nil; {
				assigned, _ := s.Watch(countedWaits{ctx, &waits}, req)
				req.Revision = assigned.GetRevision()
			}
		})
	}
	for waits.Load() < int64(len(s.renewals)) {
		time.Sleep(time.Millisecond)
	}
	regions := s.assignments(from).Regions
	measure := func(name string, change func(*tablepb.Region)) {
		waits.Store(0)
		s.b.ReportMetric(1e6*cpu(changes, func(i int) { change(regions[i].Region); time.Sleep(2 * time.Millisecond) }), "µs/"+name)
		s.b.ReportMetric(float64(waits.Load())/changes, "woken/"+name)
	}
	measure("flush", func(r *tablepb.Region) {
		must(s.RecordFlush(ctx, &tablepb.RecordFlushRequest{Region: r.Id, Epoch: r.Epoch, Progress: &tablepb.Progress{Flushed: 2}}))
	})
	measure("move", func(r *tablepb.Region) {
		must(s.giveOrders(ctx, &tablepb.Orders{Orders: []*tablepb.RegionOrder{{Region: r.Id, Epoch: r.Epoch, Order: tablepb.Order_ORDER_RELEASE, MoveTo: to}}}))
		must(s.Release(ctx, &tablepb.ReleaseRequest{Region: r.Id, Epoch: r.Epoch, Progress: &tablepb.Progress{Flushed: 3}}))
	})
}

// largestFile returns the size of the snapshot, once there is one.
func largestFile(dir string) (size int64) {
	must(0, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		if err == nil && filepath.Ext(path) == ".sst" {
			size = max(size, info.Size())
		}
		return nil
	}))
	return size
}

// BenchmarkScale reports processor time, which other work on the machine disturbs less than elapsed time.
func BenchmarkScale(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			ctx, dir, regions := b.Context(), b.TempDir(), nodes*regionsPerNode
			s := simulate(b, dir)
			empty := heapBytes()
			var ids []uint64
			for i := range nodes {
				ids = append(ids, s.join(i))
			}
			for table := range uint64(simTables) {
				must(s.fill(ctx, &tablepb.ID{Id: table}))
			}
			if orders := s.measurePlanning("steady"); len(orders) > 0 {
				b.Errorf("an even cluster gets the orders %v", orders)
			}
			b.ReportMetric((heapBytes()-empty)/float64(regions), "B/region")
			s.measureRenewals()
			b.ReportMetric(1e6*cpu(200, func(i int) {
				must(s.Locate(ctx, &tablepb.LocateRequest{Table: "t0", Key: simRow(i * 7919 % (regions/simTables - locateAhead))}))
			}), "µs/locate")
			b.ReportMetric(1e3*cpu(1, func(int) { must(s.Overview(ctx)) }), "ms/overview")

			b.ReportMetric(1e3*cpu(1, func(int) {
				must(s.revoke(ctx, &tablepb.ID{Id: ids[0]}))
				must(s.endServer(ctx, &tablepb.ID{Id: ids[0]}))
			}), "ms/failover")
			delete(s.renewals, ids[0])
			s.measurePlanning("died")
			var joined uint64
			b.ReportMetric(1e3*cpu(1, func(int) { joined = s.join(nodes) }), "ms/join")
			if orders := s.measurePlanning("joined"); len(orders) == 0 || orders[0].MoveTo != joined {
				b.Errorf("an empty server gets the orders %v", orders)
			}
			s.measureChanges(ids[nodes/2], joined)

			b.ReportMetric(cpu(1, func(int) { must(0, s.cfg.Log.Snapshot()) }), "s/snapshot")
			b.ReportMetric(float64(largestFile(dir))/1e6, "MB/snapshot")
			s.stop()
			b.ReportMetric(cpu(1, func(int) { s = simulate(b, dir) }), "s/restore")
			if s.stop(); s.regions.Len() != regions {
				b.Errorf("%d regions are there after the restart", s.regions.Len())
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
