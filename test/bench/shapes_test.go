//go:build compat

package bench

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stoa-db/stoa/test/peer"
)

// step is one measure on a table.
type step struct {
	measure
	operation      string
	callers, batch int
}

// on makes a table for some steps, with prepare, and drops it afterwards.
func (p pair) on(table shape, versions int, prepare func(*driver, shape), steps ...step) {
	if !slices.ContainsFunc(steps, func(st step) bool { return isTaken(st.Name) }) {
		return
	}
	names := []string{table.table}
	if table.tables > 1 {
		names = nil
		for i := range table.tables {
			names = append(names, fmt.Sprint(table.table, i))
		}
	}
	p.each(func(s *system) {
		for _, name := range names {
			s.java.do("create", name, versions)
		}
		prepare(s.java, table)
	})
	for _, st := range steps {
		done := map[peer.Side]int{}
		p.throughput(st.measure, func(s *system) work {
			shape := table.doing(st.operation, st.callers, st.batch)
			if st.operation == "insert" || st.operation == "delete" {
				shape.first = done[s.side]
			}
			w := s.java.run(shape, *runTime)
			done[s.side] += int(w.operations)
			return w
		})
	}
	p.each(func(s *system) {
		for _, name := range names {
			s.java.do("drop", name)
		}
	})
}

func empty(*driver, shape) {}

func filled(d *driver, table shape) {
	d.fill(table)
	d.do("flush", table.table)
}

// common is a measure in which Stoa must not be the slower.
func common(name, title, unit string) measure {
	return measure{Name: name, Title: title, Unit: unit, Target: 1}
}

func (p pair) shapes() {
	p.on(shape{table: "small", rows: 200_000, columns: 1, bytes: 20}, 1, filled,
		step{common("small-get", "Get, 20-byte values", "ops/s"), "get", 64, 1},
		step{common("small-batch-get", "Batches of 100 gets", "rows/s"), "get", 8, 100},
		step{common("small-scan", "Full scan, 20-byte values", "rows/s"), "scan", 1, 1},
		step{common("small-reversed", "Reversed scans of 50 rows", "ops/s"), "scan-reversed", 16, 50},
		step{common("small-put", "Put, 20-byte values", "ops/s"), "update", 64, 1},
		step{common("check-and-put", "Check and put", "ops/s"), "check-and-put", 64, 1},
		step{common("append", "Append", "ops/s"), "append", 64, 1},
		step{common("snapshot", "Snapshot, clone and drop", "ops/s"), "snapshot-and-clone", 1, 1},
		step{common("create", "Create and drop a table", "ops/s"), "create-and-drop", 1, 1})
	p.on(shape{table: "deleting", rows: 50_000 * int(runTime.Seconds()) * (1 + *rounds), columns: 1, bytes: 20}, 1, filled,
		step{common("delete", "Delete a row", "ops/s"), "delete", 64, 1})
	p.on(shape{table: "large", rows: 200, columns: 1, bytes: 1 << 20}, 1, filled,
		step{common("large-get", "Get, 1 MB values", "ops/s"), "get", 8, 1},
		step{common("large-put", "Put, 1 MB values", "ops/s"), "update", 8, 1})
	p.on(shape{table: "ascending", ordered: true, rows: math.MaxInt32, columns: 10, bytes: 100}, 1, empty,
		step{common("ascending-put", "Put, ascending keys", "ops/s"), "insert", 64, 1})
	p.on(shape{table: "wide", rows: 200, columns: 10_000, bytes: 20}, 1, filled,
		step{common("wide-column", "Get one of 10,000 columns", "ops/s"), "get-column", 64, 1},
		step{common("wide-get", "Get 10,000 columns", "ops/s"), "get", 8, 1},
		step{common("wide-put", "Put 10,000 columns", "ops/s"), "update", 8, 1})
	p.on(shape{table: "versions", rows: 2000, columns: 1, bytes: 100}, 100, func(d *driver, table shape) {
		for range 100 {
			d.fill(table)
		}
		d.do("flush", table.table)
	},
		step{common("versions-newest", "Get the newest of 100 versions", "ops/s"), "get", 64, 1},
		step{common("versions-all", "Get 100 versions", "ops/s"), "get-versions", 64, 1},
		step{common("versions-put", "Put a 101st version", "ops/s"), "update", 64, 1})
	p.on(shape{table: "deleted", first: 180_000, rows: 200_000, columns: 4, bytes: 20}, 1, func(d *driver, table shape) {
		gone := table
		gone.first, gone.rows, table.first = 0, table.first, 0
		filled(d, table)
		d.finish(gone.doing("delete", 8, 1000))
	},
		step{common("deleted-scan", "Full scan, nine rows in ten deleted", "rows/s"), "scan", 1, 1})
	p.on(shape{table: "many", tables: 30, rows: 1000, columns: 1, bytes: 100}, 1, empty,
		step{common("tables-put", "Put, over 30 tables", "ops/s"), "update", 64, 1})
}

func (p pair) bulk() {
	table := shape{table: "scanned", rows: *rows, columns: 10, bytes: 100}
	p.on(table, 1, filled,
		step{measure{Name: "scan", Title: "Full scan to a client", Unit: "rows/s", Target: 3}, "scan", 1, 1},
		step{measure{Name: "scan-filtered", Title: "Filtered scan", Unit: "rows/s", Target: 3}, "scan-filtered", 1, 1})
	p.on(shape{table: "counter", rows: 1, columns: 1}, 1, empty,
		step{measure{Name: "counter", Title: "One hot counter", Unit: "ops/s", Target: 3}, "increment", 64, 1})
	p.batchedPuts()
	p.shellCount()
}

// batchedPuts also takes what the table has cost in disk space and in writes, after each round.
func (p pair) batchedPuts() {
	const bytesPerRow = 23 + 10*(6+100) // the key, and each name and value
	m := measure{Name: "batch-put", Title: "Batches of 100 puts", Unit: "rows/s", Target: 3}
	if !isTaken(m.Name) {
		return
	}
	tables, written := map[peer.Side]*shape{}, map[peer.Side]int64{}
	p.each(func(s *system) {
		s.java.do("create", "batched", 1)
		tables[s.side] = &shape{table: "batched", columns: 10, bytes: 100}
	})
	p.throughput(m, func(s *system) work {
		table, before := tables[s.side], s.Written()
		table.first, table.rows = table.rows, table.rows+2**rows
		w := s.java.finish(table.doing("insert", 8, 100))
		s.java.do("flush", table.table)
		s.settle()
		if written[s.side] += s.Written() - before; table.first > 0 {
			stored := float64(table.rows * bytesPerRow)
			common("disk-used", "Bytes in a replica's files, for each stored", "bytes").record(s.side, s.fileBytes(table.table)/stored)
			common("disk-written", "Bytes written to all disks, for each stored", "bytes").record(s.side, float64(written[s.side])/stored)
		}
		return w
	})
	p.each(func(s *system) { s.java.do("drop", "batched") })
}

// fileBytes leaves out the files that a compaction has replaced. HBase rounds each region's down to whole MiB.
func (s *system) fileBytes(table string) (bytes float64) {
	if s.hbase != nil {
		return s.java.do("megabytes", table)[1] * (1 << 20)
	}
	time.Sleep(time.Second) // for the leader to hear of the last flush
	for _, r := range s.stoa.Settle().Regions {
		if r.Table == table {
			bytes += float64(r.Bytes)
		}
	}
	return bytes
}

var took = regexp.MustCompile(`(?m)^(\d+) row\(s\)\nTook ([\d.]+) seconds`)

// shellCount times Stoa's whole command, but leaves out the start of HBase's shell, and gives that a cache for large counts.
func (p pair) shellCount() {
	m := measure{Name: "shell-count", Title: "The shell's `count`", Unit: "rows/s", Target: 10}
	if !isTaken(m.Name) {
		return
	}
	p.loaded()
	p.each(func(s *system) {
		var output string
		for range 1 + *rounds {
			if began := time.Now(); s.stoa != nil {
				rows, _, _ := strings.Cut(s.stoa.Stoa("count '"+ycsbTable+"'", "shell", "-n"), " ")
				output += fmt.Sprintf("%s row(s)\nTook %f seconds\n", rows, time.Since(began).Seconds())
			}
		}
		if s.hbase != nil {
			script := filepath.Join(s.b.TempDir(), "count.rb")
			check(s.b, os.WriteFile(script, []byte(strings.Repeat("count '"+ycsbTable+"', CACHE => 1000, INTERVAL => 100000000\n", 1+*rounds)+"exit\n"), 0o644))
			output = peer.Output(s.b, peer.Jars(s.b, "shell").Configure(s.b, s.Settings()).Java(s.b, "org.jruby.JarBootstrapMain", "-n", script))
		}
		counts := took.FindAllStringSubmatch(output, -1)
		if len(counts) != 1+*rounds || counts[0][1] != strconv.Itoa(s.rows) {
			s.b.Fatalf("of %d rows, the shell said:\n%s", s.rows, output)
		}
		for _, count := range counts[1:] {
			seconds, _ := strconv.ParseFloat(count[2], 64)
			m.record(s.side, float64(s.rows)/seconds)
		}
	})
}
