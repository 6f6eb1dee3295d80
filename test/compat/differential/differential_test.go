//go:build compat

package differential

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stoa-db/stoa/test/peer"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 0, "how many seeds to try; by default enough for a million operations, or 8 with -short")
	size      = flag.Int("operations", 4000, "the operations of each seed")
	history   = flag.Int("history", 20, "how many earlier changes a failure prints")
)

// atOnce is how many tables are in use together.
const atOnce = 16

func TestDifferential(t *testing.T) {
	j := startJava(t)
	t.Run("seeds", func(t *testing.T) { testSeeds(t, j) })
	t.Run("planted faults", func(t *testing.T) { testPlantedFaults(t, j) })
}

func testSeeds(t *testing.T, j *java) {
	count := *seeds
	if count == 0 && testing.Short() {
		count = 8
	} else if count == 0 {
		count = uint64(1_000_000 / *size)
	}
	var mu sync.Mutex
	total := tally{}
	var g errgroup.Group
	g.SetLimit(atOnce)
	for seed := *firstSeed; seed < *firstSeed+count && !t.Failed(); seed++ {
		g.Go(func() error {
			trial, counts := newTrial(seed, *size), tally{}
			hbase, hbaseErr := j.run(peer.HBaseSide, trial.steps)
			stoa, stoaErr := j.run(peer.StoaSide, trial.steps)
			err := errors.Join(hbaseErr, stoaErr)
			if err == nil {
				err = trial.judge(hbase, stoa, counts)
			}
			if err != nil {
				t.Errorf("seed %d, %v\nreplay it with: go test -tags compat ./test/compat/differential -run /seeds -seed %d -seeds 1 -operations %d", seed, err, seed, *size)
			}
			mu.Lock()
			defer mu.Unlock()
			for key, n := range counts {
				total[key] += n
			}
			return nil
		})
	}
	check(t, g.Wait())
	t.Log(total)
	if missing := total.missing(); len(missing) > 0 && *seeds == 0 {
		t.Errorf("these never ran: %q", missing)
	}
}

// testPlantedFaults has one side misread its requests. The accounting must blame that side.
func testPlantedFaults(t *testing.T, j *java) {
	trial := newTrial(1, 500)
	faults := map[string]func(r *read){
		"a start row is never left out": func(r *read) { r.ExclusiveStart = false },
		"a version too many":            func(r *read) { r.Versions++ },
		"time ranges are ignored":       func(r *read) { r.Times = nil },
		"filters are ignored":           func(r *read) { r.Filter = nil },
	}
	hbase, err := j.run(peer.HBaseSide, trial.steps)
	check(t, err)
	stoa, err := j.run(peer.StoaSide, trial.steps)
	check(t, err)
	check(t, trial.judge(hbase, stoa, tally{}))
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps := slices.Clone(trial.steps)
			for i, s := range steps {
				if s.Read != nil {
					steps[i].Read = new(*s.Read)
					fault(steps[i].Read)
				}
			}
			faulty, err := j.run(peer.StoaSide, steps)
			if check(t, err); !errors.Is(trial.judge(hbase, faulty, tally{}), errStoa) {
				t.Error("the fault went unnoticed in Stoa")
			}
			faulty, err = j.run(peer.HBaseSide, steps)
			if check(t, err); !errors.Is(trial.judge(faulty, stoa, tally{}), errHBase) {
				t.Error("the fault in HBase passed for a documented difference")
			}
		})
	}
}

// java is one JVM with a connection to each system. It takes whole trials, a line each, and answers in any order.
type java struct {
	tables  atomic.Int64
	writing sync.Mutex
	input   io.Writer
	waiting sync.Map // of chan reply, by table
	ended   chan struct{}
}

type reply struct {
	Table, Error string
	Answers      []string
}

func startJava(t *testing.T) *java {
	hbase := peer.StartHBase(t, peer.Settings{
		"hbase.hfile.compaction.discharger.interval": "500",
		// HBase frees a request before it writes the reply, which for an increment may point into it.
		// If buffers are used again, the reply then has bytes of some other call.
		"hbase.rpc.server.impl":               "org.apache.hadoop.hbase.ipc.SimpleRpcServer",
		"hbase.server.allocator.pool.enabled": "false",
	})
	stoa := peer.StartStoa(t)
	cmd := peer.Jars(t, "client-2.6").Compile(t, "java").Java(t, peer.Quick, "-Xmx1g", "Replay", strings.Join(hbase.ZooKeeper, ","), strings.Join(stoa.ZooKeeper, ","))
	input, err := cmd.StdinPipe()
	check(t, err)
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	j := &java{input: input, ended: make(chan struct{})}
	go func() {
		defer close(j.ended)
		for replies := json.NewDecoder(bufio.NewReader(output)); ; {
			var r reply
			if replies.Decode(&r) != nil {
				return
			}
			if waiter, ok := j.waiting.LoadAndDelete(r.Table); ok {
				waiter.(chan reply) <- r
			}
		}
	}()
	t.Cleanup(func() {
		<-j.ended
		_ = cmd.Wait() // the end of the test has killed it
	})
	return j
}

// run does the steps on a new table, and returns an answer for each operation.
func (j *java) run(side peer.Side, steps []step) ([]string, error) {
	if steps = slices.Clone(steps); side == peer.HBaseSide {
		for i, s := range steps {
			if s.Read.hangsHBase() {
				steps[i] = step{Op: "withheld"}
			}
		}
	}
	table, answered := fmt.Sprint("t", j.tables.Add(1)), make(chan reply, 1)
	request, err := json.Marshal(struct {
		Side  peer.Side
		Table string
		Steps []step
	}{side, table, steps})
	if err != nil {
		return nil, err
	}
	j.waiting.Store(table, answered)
	j.writing.Lock()
	_, err = j.input.Write(append(request, '\n'))
	j.writing.Unlock()
	if err != nil {
		return nil, err
	}
	select {
	case r := <-answered:
		if r.Error != "" {
			return nil, fmt.Errorf("on %s: %s", side, r.Error)
		}
		return r.Answers, nil
	case <-j.ended:
		return nil, errors.New("the JVM has ended")
	case <-time.After(3 * peer.Patience):
		return nil, fmt.Errorf("%s hangs", side)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
