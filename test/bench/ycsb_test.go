//go:build compat

package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/stoa-db/stoa/test/peer"
	"github.com/stoa-db/stoa/test/ycsb"
)

const ycsbTable = "usertable"

var rows = flag.Int("rows", 200_000, "the rows of YCSB's table")

func workload(name string) ycsb.Workload {
	return ycsb.Workloads[slices.IndexFunc(ycsb.Workloads, func(w ycsb.Workload) bool { return w.Name == name })]
}

func titleOf(workload string) string {
	if workload == "load" {
		return "YCSB load"
	}
	return "YCSB " + strings.ToUpper(workload)
}

func ycsbMeasure(workload string) measure {
	return measure{Name: "ycsb-" + workload, Title: titleOf(workload), Unit: "ops/s", Target: 2}
}

// runYCSB has 64 threads and syncs its writes, unless the properties say otherwise.
func (s *system) runYCSB(name, properties string) (ycsb.Report, work) {
	defaults := fmt.Sprintf("recordcount=%d maxexecutiontime=%.0f threadcount=64 durability=FSYNC_WAL ", s.rows, 2*runTime.Seconds())
	report, w := s.java.ycsb(workload(name), defaults+properties)
	s.rows += int(report.Figure("INSERT", "Operations"))
	return report, w
}

// loaded gives YCSB's table all its rows, in files.
func (p pair) loaded() {
	p.each(func(s *system) {
		if s.rows < *rows {
			s.java.fill(shape{table: ycsbTable, first: s.rows, rows: *rows, columns: 10, bytes: 100})
			s.rows = *rows
		}
		s.java.do("flush", ycsbTable)
	})
}

// warmUp has HBase's compilers see the paths of reads and writes, which takes them about a minute on two cores.
func (p pair) warmUp() {
	p.each(func(s *system) {
		s.java.do("create", "warm", 1)
		s.java.ycsb(workload("load"), "table=warm recordcount=50000 threadcount=64")
		for _, name := range []string{"a", "e", "a"} {
			s.java.ycsb(workload(name), fmt.Sprintf("table=warm recordcount=50000 threadcount=64 maxexecutiontime=%.0f", 4*runTime.Seconds()))
			s.java.do("flush", "warm")
		}
		s.java.do("drop", "warm")
	})
}

func (p pair) ycsb() {
	share := *rows / (1 + *rounds)
	p.throughput(ycsbMeasure("load"), func(s *system) work {
		_, w := s.runYCSB("load", fmt.Sprintf("insertstart=%d insertcount=%d recordcount=%d maxexecutiontime=0", s.rows, share, s.rows+share))
		return w
	})
	p.loaded()
	for _, w := range ycsb.Workloads[1:] {
		p.throughput(ycsbMeasure(w.Name), func(s *system) work { _, done := s.runYCSB(w.Name, ""); return done })
		if w.Name == "a" {
			p.throughput(measure{Name: "ycsb-a-default", Title: "YCSB A, against HBase's default of no fsync", Unit: "ops/s", Target: 1}, func(s *system) work {
				_, done := s.runYCSB("a", "durability=SYNC_WAL") // Stoa syncs whatever it is asked
				return done
			})
		}
	}
}

// hbaseRate returns HBase's throughput in a workload, which it measures unless that has been done.
func (p pair) hbaseRate(workload string) float64 {
	if m := ycsbMeasure(workload); len(m.values(peer.HBaseSide)) == 0 {
		p[:1].throughput(m, func(s *system) work { _, done := s.runYCSB(workload, ""); return done })
	}
	return median(ycsbMeasure(workload).values(p[0].side))
}

func (p pair) latency() {
	p.loaded()
	record := func(s *system, report ycsb.Report, figure string, m measure) {
		for _, k := range [][2]string{{"READ", "get"}, {"UPDATE", "put"}} {
			kind, call := k[0], k[1]
			named := m
			named.Name, named.Title = m.Name+"-"+call, fmt.Sprintf(m.Title, call)
			named.record(s.side, report.Figure(kind, figure))
		}
	}
	if m := (measure{Name: "p99", Title: "p99 of a %s, at half of HBase's rate in A", Unit: "µs", Target: 2}); isTaken(m.Name) {
		rate := p.hbaseRate("a") / 2
		p.inTurn(func(s *system, counts bool) {
			s.java.do("keep-flushing", ycsbTable)
			report, _ := s.runYCSB("a", fmt.Sprintf("target=%.0f", rate))
			if s.java.do("stop-flushing"); counts {
				record(s, report, "99thPercentileLatency(us)", m)
			}
		})
	}
	if m := (measure{Name: "median", Title: "Median of a %s, with one caller", Unit: "µs", Target: 1}); isTaken(m.Name) {
		p.inTurn(func(s *system, counts bool) {
			if report, _ := s.runYCSB("a", fmt.Sprintf("threadcount=1 hdrhistogram.percentiles=50 maxexecutiontime=%.0f", runTime.Seconds())); counts {
				record(s, report, "50thPercentileLatency(us)", m)
			}
		})
	}
}

// goClient runs `stoa bench` on a table of its own, and sets it against HBase's figures from the suite ycsb.
func (p pair) goClient() {
	s := p[len(p)-1]
	if s.side != peer.StoaSide {
		return
	}
	of := func(workload string) measure {
		return measure{Name: "go-" + workload, Title: titleOf(workload) + ", through the Go client", Unit: "ops/s", Target: 3}
	}
	var names []string
	for _, w := range ycsb.Workloads {
		if m, java := of(w.Name), ycsbMeasure(w.Name); isTaken(m.Name) {
			names = append(names, w.Name)
			m.record(peer.HBaseSide, java.values(peer.HBaseSide)...)
			m.cpu().record(peer.HBaseSide, java.cpu().values(peer.HBaseSide)...)
		}
	}
	for round := 0; round < *rounds && len(names) > 0; round++ {
		for _, r := range s.stoaBench("--workloads", strings.Join(names, ","), "--rows", fmt.Sprint(*rows), "--splits", "5") {
			of(r.Workload).record(s.side, r.Rate)
			of(r.Workload).cpu().record(s.side, r.CPU)
		}
	}
}

type benchResult struct {
	Workload   string
	Operations float64
	Rate       float64 `json:"ops_per_second"`
	CPU        float64 `json:"server_cpu_us_per_op"`
}

func (s *system) stoaBench(args ...string) (results []benchResult) {
	defer s.settle()
	check(s.b, json.Unmarshal([]byte(s.stoa.Stoa("", append([]string{"bench", "--json", "--duration", runTime.String()}, args...)...)), &results))
	return results
}
