//go:build compat

package bench

import (
	"fmt"
	"os/user"
	"runtime"
	"testing"
	"time"

	"github.com/stoa-db/stoa/test/peer"
)

// nodeMemory is what a region server and a data node of HBase's have between them.
var nodeMemory = fmt.Sprint(peer.RegionServerMB+peer.DataNodeMB, "MB")

// servers is all the processes of a cluster.
type servers interface {
	CPU() time.Duration
	Resident() int64
	Written() int64
	Kill(names ...string)
}

// system is three servers with three replicas, and a Java client of theirs.
type system struct {
	b    *testing.B
	side peer.Side
	servers
	*peer.Endpoints
	stoa  *peer.Stoa // one of these two is nil
	hbase *peer.HBase

	startUp time.Duration
	java    *driver
	rows    int // in YCSB's table
}

// advised is where HBase's guide would have the defaults changed. Its short-circuit reads
// are of the kind that needs no native library, since Maven has none.
func advised(b *testing.B) peer.Settings {
	me, err := user.Current()
	check(b, err)
	return peer.Settings{
		"hbase.master.loadbalance.bytable":         "true",
		"dfs.datanode.synconclose":                 "true",
		"dfs.client.read.shortcircuit":             "true",
		"dfs.client.read.shortcircuit.buffer.size": "131072",
		"dfs.client.use.legacy.blockreader.local":  "true",
		"dfs.block.local-path-access.user":         me.Username,
	}
}

// start takes Stoa's memory and further settings for HBase.
func start(b *testing.B, side peer.Side, memory string, settings peer.Settings) *system {
	s := &system{b: b, side: side}
	if side == peer.StoaSide {
		peer.Program(b, "cmd/stoa")
		began := time.Now()
		s.stoa = peer.StartStoa(b, "--memory", memory)
		s.servers, s.Endpoints, s.startUp = s.stoa, &s.stoa.Endpoints, time.Since(began)
	} else {
		peer.Jars(b, "server")
		began := time.Now()
		s.hbase = peer.StartHBaseOnHDFS(b, advised(b).With(settings))
		s.servers, s.Endpoints, s.startUp = s.hbase, &s.hbase.Endpoints, time.Since(began)
	}
	s.java = startDriver(b, *s.Endpoints)
	s.java.do("no-splits") // so that both keep the same number of regions
	return s
}

// settle waits for flushes, compactions and compilers to finish.
func (s *system) settle() {
	const interval = 400 * time.Millisecond
	for began := time.Now(); time.Since(began) < peer.Patience; {
		cpu, written := s.CPU(), s.Written()
		if time.Sleep(interval); s.CPU()-cpu < interval/6 && s.Written()-written < 2<<20 {
			return
		}
	}
}

// pair is the systems that are wanted. One idles while the other is measured.
type pair []*system

func startPair(b *testing.B) (p pair) {
	for _, side := range sides(b) {
		s := start(b, side, nodeMemory, nil)
		s.java.do("create", ycsbTable, 1)
		p = append(p, s)
	}
	p.warmUp()
	return p
}

// each does something untimed to both.
func (p pair) each(do func(*system)) {
	for _, s := range p {
		do(s)
		s.settle()
	}
}

// inTurn runs a round that warms up, and then those that count.
func (p pair) inTurn(run func(s *system, counts bool)) {
	for round := range 1 + *rounds {
		p.each(func(s *system) { run(s, round > 0) })
	}
}

// work is what a client did in one run.
type work struct{ operations, seconds, clientCPU float64 }

// throughput measures a rate. The servers' CPU includes the work that a run leaves behind.
func (p pair) throughput(m measure, run func(*system) work) {
	if !isTaken(m.Name) {
		return
	}
	for round := range 1 + *rounds {
		for _, s := range p {
			before := s.CPU()
			w := run(s)
			if s.settle(); round > 0 {
				m.record(s.side, w.operations/w.seconds)
				m.cpu().record(s.side, (s.CPU()-before).Seconds()*1e6/w.operations)
				m.recordCeiling(s.side, w)
			}
		}
	}
}

// recordCeiling compares HBase's rate with what the client would reach if it had every core to itself.
func (m measure) recordCeiling(side peer.Side, w work) {
	if side == peer.StoaSide {
		w.seconds = w.clientCPU / float64(runtime.NumCPU())
	}
	if w.clientCPU > 0 {
		m.ceiling().record(side, w.operations/w.seconds)
	}
}
