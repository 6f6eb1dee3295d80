//go:build compat

package bench

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stoa-db/stoa/test/peer"
)

var (
	suiteNames = flag.String("suite", "", "the suites to run, with commas between; by default all")
	only       = flag.String("only", "", "a pattern for the names of the measures to take, where a suite can leave some out")
	rounds     = flag.Int("rounds", 3, "how many times to run each system, in turn")
	runTime    = flag.Duration("run-time", 4*time.Second, "how long a run takes; YCSB's take twice that")
)

// A suite has clusters of its own, or shares a pair that stays up and warm.
var suites = []struct {
	name    string
	sharing func(pair)
	alone   func(*testing.B)
}{
	{name: "ycsb", sharing: pair.ycsb},
	{name: "latency", sharing: pair.latency},
	{name: "go", sharing: pair.goClient},
	{name: "bulk", sharing: pair.bulk},
	{name: "shapes", sharing: pair.shapes},
	{name: "gateways", sharing: pair.gateways},
	{name: "uncached", alone: uncached},
	{name: "footprint", alone: footprint},
	{name: "failover", alone: failover},
	{name: "files", alone: files},
	{name: "jobs", alone: jobs},
	{name: "growth", alone: growth},
}

func BenchmarkSuites(b *testing.B) {
	if testing.Short() {
		*rounds, *runTime = 1, min(*runTime, 2*time.Second)
	}
	var known []string
	var sharing []func(pair)
	wanted := strings.FieldsFunc(strings.ToLower(*suiteNames), func(r rune) bool { return r == ',' })
	isWanted := func(name string) bool { return len(wanted) == 0 || slices.Contains(wanted, name) }
	for _, s := range suites {
		if known = append(known, s.name); s.sharing != nil && isWanted(s.name) {
			sharing = append(sharing, s.sharing)
		}
	}
	if slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(known, name) }) {
		b.Fatalf("SUITE is %q; give some of %s", *suiteNames, strings.Join(known, ","))
	}
	if len(sharing) > 0 {
		b.Run("pair", func(b *testing.B) {
			p := startPair(b)
			for _, run := range sharing {
				run(p)
			}
		})
	}
	for _, s := range suites {
		if s.alone != nil && isWanted(s.name) {
			b.Run(s.name, s.alone)
		}
	}
}

func isTaken(measure string) bool { return regexp.MustCompile(*only).MatchString(measure) }

func sides(b *testing.B) []peer.Side {
	return slices.DeleteFunc([]peer.Side{peer.HBaseSide, peer.StoaSide}, func(side peer.Side) bool { return !side.Wanted(b) })
}

// afresh runs one round on each system after another. Its processes end with each.
func afresh(b *testing.B, round func(*testing.B, peer.Side)) {
	for i := range *rounds {
		for _, side := range sides(b) {
			// A repeated name would get a "#" in its folder, which HDFS cannot take.
			b.Run(fmt.Sprintf("%s-%d", side, i+1), func(b *testing.B) { round(b, side) })
		}
	}
}

func check(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func TestMain(m *testing.M) {
	status := m.Run()
	if err := report(status == 0); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}
