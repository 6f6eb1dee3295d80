//go:build compat

package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/test/peer"
)

// These are also in java/jobs/Jobs.java.
const (
	tableRows   = 1_000_000
	columns     = "HBASE_ROW_KEY,d:city,d:amount,d:a,d:b,d:c,d:d"
	getInterval = time.Millisecond
	getters     = 2
)

func rowKey(n int) string { return fmt.Sprintf("%08x", uint32(n)*0x9e3779b1) }

// writeInputs makes each job's file, and one a tenth of its size on which to warm up.
func writeInputs(b *testing.B) (dir string) {
	dir, rng := b.TempDir(), rand.New(rand.NewPCG(1, 1))
	words := rand.NewZipf(rng, 1.1, 1, 200_000)
	for name, input := range map[string]struct {
		lines int
		line  func(w *bufio.Writer, n int)
	}{
		"trivial": {10, func(w *bufio.Writer, n int) { fmt.Fprint(w, n) }},
		"rows": {tableRows, func(w *bufio.Writer, n int) {
			fmt.Fprintf(w, "%s\tcity%d\t%d\t%032x\t%032x\t%032x\t%032x", rowKey(n), rng.IntN(1000), rng.IntN(10_000), rng.Uint64(), rng.Uint64(), rng.Uint64(), rng.Uint64())
		}},
		"words": {1_000_000, func(w *bufio.Writer, _ int) {
			for range 15 {
				fmt.Fprint(w, strconv.FormatUint(words.Uint64()*7919+1000, 36), " ")
			}
		}},
		"lines": {3_000_000, func(w *bufio.Writer, n int) { fmt.Fprintf(w, "%016x %016x %065d", rng.Uint64(), rng.Uint64(), n) }},
	} {
		for prefix, lines := range map[string]int{"": input.lines, "warm": input.lines / 10} {
			file, err := os.Create(filepath.Join(dir, prefix+name))
			check(b, err)
			w := bufio.NewWriter(file)
			for n := range lines {
				input.line(w, n)
				fmt.Fprintln(w)
			}
			check(b, errors.Join(w.Flush(), file.Close()))
		}
	}
	return dir
}

var jobMeasures = map[string]measure{
	"trivial":         {Title: "A job on ten lines", Unit: "ms", Target: 2},
	"import":          {Title: "Import a million rows", Unit: "ms", Target: 2},
	"rowcount":        {Title: "A job that counts them", Unit: "ms", Target: 2},
	"grouped":         {Title: "A shipped job that sums them in 1,000 groups", Unit: "ms", Target: 2},
	"wordcount":       {Title: "Count 15 million words", Unit: "ms", Target: 2},
	"sort":            {Title: "Sort 286 MB", Unit: "ms", Target: 2},
	"get-p99-idle":    {Title: "p99 of 1,000 gets a second", Unit: "µs", Target: 2},
	"get-p99-scanned": {Title: "The same while that sum repeats", Unit: "µs", Target: 2},
}

func recordJob(side peer.Side, name string, figure float64) {
	m := jobMeasures[name]
	m.Name = "jobs-" + name
	m.record(side, figure)
}

func jobs(b *testing.B) {
	dir := writeInputs(b)
	afresh(b, func(b *testing.B, side peer.Side) {
		if side == peer.StoaSide {
			timeJobs(b, dir)
			return
		}
		hbase := peer.StartHBaseOnHDFS(b, advised(b))
		site := hbase.Settings().With(peer.Settings{
			"fs.defaultFS": hbase.NameNode, "hadoop.tmp.dir": b.TempDir(), "mapreduce.jobtracker.staging.root.dir": b.TempDir(),
			// By default it runs one task at a time, and looks every five seconds whether the job has ended.
			"mapreduce.local.map.tasks.maximum": fmt.Sprint(runtime.NumCPU()), "mapreduce.local.reduce.tasks.maximum": fmt.Sprint(runtime.NumCPU()),
			"mapreduce.client.completion.pollinterval": "20", "mapreduce.client.progressmonitor.pollinterval": "20",
			"mapreduce.map.output.compress": "true", "mapreduce.map.output.compress.codec": "org.apache.hadoop.io.compress.SnappyCodec",
		})
		cp := slices.Concat(peer.Jars(b, "mapreduce"), peer.Jars(b, "server")).Compile(b, "java/jobs").Configure(b, site)
		for line := range strings.Lines(peer.Output(b, cp.Java(b, "-Xmx3g", "-XX:+UseParallelGC", "Jobs", dir, fmt.Sprint(int(runTime.Seconds()))))) {
			var name string
			var figure float64
			if _, err := fmt.Sscanf(line, "figure %s %g", &name, &figure); err == nil {
				recordJob(side, name, figure)
			}
		}
	})
}

// timeJobs times whole commands, from the start of their processes.
func timeJobs(b *testing.B, dir string) {
	stoa := peer.StartStoa(b, "--memory", nodeMemory)
	stoa.Stoa("", "fs", "put", dir, "/in")
	grouped := func(table string) string {
		out, stderr, err := stoa.Run("", "test/bench/grouped", table)
		if err != nil {
			b.Fatal(err, stderr)
		}
		return out
	}
	for _, p := range []string{"warm", ""} {
		timed := func(name string, run func()) {
			began := time.Now()
			if run(); p == "" {
				recordJob(peer.StoaSide, name, time.Since(began).Seconds()*1000)
			}
		}
		schema := client.Schema{Name: p + "rows", Families: []client.FamilySchema{{Name: "d"}}}
		check(b, stoa.DB.Admin().CreateTable(b.Context(), schema, client.HexSplits(6)...))
		timed("trivial", func() { stoa.Stoa("", "job", "run", "wordcount", "/in/"+p+"trivial", "/"+p+"trivial") })
		timed("import", func() { stoa.Stoa("", "import", p+"rows", "hdfs:/in/"+p+"rows", "--columns", columns) })
		timed("rowcount", func() {
			if got := stoa.Stoa("", "job", "run", "rowcount", p+"rows"); p == "" && got != fmt.Sprintln(tableRows) {
				b.Errorf("rowcount printed %s", got)
			}
		})
		timed("grouped", func() {
			if cities := strings.Count(grouped(p+"rows"), "\n"); cities != 1000 {
				b.Errorf("there are %d cities", cities)
			}
		})
		timed("wordcount", func() { stoa.Stoa("", "job", "run", "wordcount", "/in/"+p+"words", "/"+p+"counts") })
		timed("sort", func() { stoa.Stoa("", "job", "run", "sort", "/in/"+p+"lines", "/"+p+"sorted") })
	}
	table, rest := stoa.DB.Table("rows"), func() { time.Sleep(100 * time.Millisecond) }
	p99During(b, table, rest)
	recordJob(peer.StoaSide, "get-p99-idle", p99During(b, table, rest))
	recordJob(peer.StoaSide, "get-p99-scanned", p99During(b, table, func() { grouped("rows") }))
}

// p99During gets random rows at a steady rate while it repeats some work, and returns microseconds.
func p99During(b *testing.B, table *client.Table, work func()) float64 {
	ctx, stop := context.WithCancel(b.Context())
	times := make([][]time.Duration, getters)
	var callers sync.WaitGroup
	for i := range times {
		callers.Go(func() {
			for ticks := time.Tick(getters * getInterval); ctx.Err() == nil; <-ticks {
				began := time.Now()
				if row, err := table.Get(b.Context(), []byte(rowKey(rand.IntN(tableRows)))); !row.Exists() {
					b.Errorf("a get found nothing: %v", err)
					return
				}
				times[i] = append(times[i], time.Since(began))
			}
		})
	}
	for began := time.Now(); time.Since(began) < *runTime; {
		work()
	}
	stop()
	callers.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(times...)))
	return all[len(all)*99/100].Seconds() * 1e6
}
