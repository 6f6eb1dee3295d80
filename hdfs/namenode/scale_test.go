package namenode

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
	"github.com/stoa-db/stoa/internal/rpc"
)

const filesPerDir = 1000

var threeNodes = []string{"n1", "n2", "n3"}

func check(b testing.TB, err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

// loneMaster has a command that fills a directory with files of one block, as their writers would one by one.
type loneMaster struct {
	*NameNode
	fill consensus.Command[*hdfspb.PathRequest, *pb.Empty]
	seed consensus.Command[*pb.Node, *pb.Empty]
	stop func()
}

func startLoneMaster(b testing.TB, dir string) loneMaster {
	authority, err := identity.NewAuthority()
	check(b, err)
	cred, err := authority.Issue(identity.Caller{Name: "m", Role: identity.Node})
	check(b, err)
	port, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	self := &pb.Node{Id: "m", Name: "m", Addr: port.Addr().String()}
	server, pool, logger := rpc.NewServer(port, cred), rpc.NewPool(rpc.TCP, cred.TLS()), slog.New(slog.DiscardHandler)
	leader := rpc.NewLeader(pool, func() []string { return []string{self.Addr} })
	log := consensus.New(consensus.Config{Self: self, Disk: vfs.Default, Dir: dir, Founder: true, Server: server, Pool: pool, Leader: leader, Now: time.Now, Logger: logger})
	m := loneMaster{NameNode: New(Config{Log: log, Server: server, Pool: pool, Now: time.Now, Logger: logger})}
	m.fill = define(log, "bench.fill", func(at consensus.Stamp, req *hdfspb.PathRequest) error {
		for i := range filesPerDir {
			create := &hdfspb.CreateRequest{
				Path: fmt.Sprintf("%s/part-%05d", req.Path, i), Actor: &hdfspb.Actor{Name: "user"}, Replication: 3, BlockSize: 128 << 20, Replicas: threeNodes,
			}
			created, err := m.ns.applyCreate(at, create)
			if err == nil {
				extent := &hdfspb.Extent{Id: created.First.Extent.Id, Length: 1000, Stored: 1008, Uniform: true}
				_, err = m.ns.applyEndBlock(at, &hdfspb.BlockRequest{Extent: extent, Holders: threeNodes, Close: true})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	m.seed = define(log, "bench.seed", m.seedNode)
	check(b, log.Open())
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	for _, part := range []func(context.Context) error{server.Run, log.Run} {
		running.Go(func() {
			if err := part(ctx); err != nil {
				b.Error(err)
			}
		})
	}
	m.stop = func() { cancel(); running.Wait(); pool.Close() }
	for !log.Leading() {
		time.Sleep(time.Millisecond)
	}
	check(b, log.Read(ctx, func() error { return nil }))
	return m
}

func heapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// longestWaitDuring returns how long the slowest of a stream of commands took while work ran.
func (m loneMaster) longestWaitDuring(b *testing.B, work func() error) (longest time.Duration) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	for len(done) == 0 {
		began := time.Now()
		_, err := m.propose.mkdirAll(b.Context(), &hdfspb.PathRequest{Path: "/probe"})
		check(b, err)
		longest = max(longest, time.Since(began))
		time.Sleep(time.Millisecond)
	}
	check(b, <-done)
	return longest
}

func BenchmarkManyFiles(b *testing.B) {
	for _, files := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			dir := b.TempDir()
			m := startLoneMaster(b, dir)
			for i := range files / filesPerDir {
				_, err := m.fill(b.Context(), &hdfspb.PathRequest{Path: fmt.Sprint("/data/", i)})
				check(b, err)
			}
			began := time.Now()
			b.ReportMetric(m.longestWaitDuring(b, m.cfg.Log.Snapshot).Seconds()*1000, "ms-pause")
			b.ReportMetric(time.Since(began).Seconds(), "s-snapshot")
			m.stop()

			defer runtime.KeepAlive(m) // so that it is in both counts
			before := heapBytes()
			began = time.Now()
			m = startLoneMaster(b, dir)
			for _, node := range threeNodes {
				report := &hdfspb.BlockReport{Id: 1}
				for id := range uint64(files) {
					report.Replicas = append(report.Replicas, &hdfspb.Replica{Block: id + 1, Stored: 1008})
				}
				m.tracker.record(node, report, time.Now())
			}
			b.ReportMetric(time.Since(began).Seconds(), "s-restart")
			m.stop() // or a census would add its garbage
			b.ReportMetric((heapBytes()-before)/float64(files), "B/file")
			b.ReportMetric(0, "ns/op")
			m.cfg.Log.Peek(func() {
				if found := m.ns.blocks.Len(); found != files {
					b.Errorf("%d files are there after the restart", found)
				}
			})
		})
	}
}

const claimsEach = 200

// seedNode registers a node, and makes it the home of claims that it shares with the two nodes before it.
func (n *NameNode) seedNode(at consensus.Stamp, node *pb.Node) error {
	if err := n.ns.applyRegister(at, &hdfspb.RegisterCommand{Node: node}); err != nil || n.ns.nodes.Len() < 3 {
		return err
	}
	second, _ := n.ns.nodes.Before(node.Id)
	third, _ := n.ns.nodes.Before(second)
	for i := range claimsEach {
		n.ns.setClaim(&hdfspb.Claim{Dir: fmt.Sprintf("/regions/%s/%d", node.Id, i), Epoch: 1, Nodes: []string{node.Id, second, third}})
	}
	return nil
}

// cpuOf returns the seconds of processor time that the process spent while work ran.
func cpuOf(b *testing.B, work func()) float64 {
	var before, after syscall.Rusage
	runtime.GC()
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	work()
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()).Seconds()
}

// BenchmarkScale measures a heartbeat that has no news, and the check of every claim that precedes a census.
func BenchmarkScale(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			m := startLoneMaster(b, b.TempDir())
			id := func(i int) string { return fmt.Sprintf("n%04d", i) }
			for i := range nodes {
				_, err := m.seed(b.Context(), &pb.Node{Id: id(i), Rack: fmt.Sprint(i % 25)})
				check(b, err)
			}
			defer m.stop()
			m.choosing.Lock() // holds back the leader's own upkeep
			defer m.choosing.Unlock()
			beat := func(round uint64) {
				for i := range nodes {
					ctx := identity.With(b.Context(), identity.Caller{Name: id(i), Role: identity.Node})
					_, err := service{m.NameNode}.Heartbeat(ctx, &hdfspb.BlockReport{Id: round + 1, Previous: round, Capacity: &hdfspb.Capacity{Total: 2, Free: 1}})
					check(b, err)
				}
			}
			beat(0)
			const rounds = 4
			b.ReportMetric(1e6/rounds/float64(nodes)*cpuOf(b, func() {
				for round := range uint64(rounds) {
					beat(round + 1)
				}
			}), "µs/heartbeat")
			c := m.cluster()
			b.ReportMetric(1e3*cpuOf(b, func() {
				m.cfg.Log.Peek(func() {
					if mended := c.mendCompanions(m.ns.claims.Values("")...); len(mended) > 0 {
						b.Errorf("%d claims were not right", len(mended))
					}
				})
			}), "ms/claims")
			b.ReportMetric(0, "ns/op")
		})
	}
}
