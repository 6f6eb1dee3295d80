//go:build compat

package bench

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stoa-db/stoa/test/peer"
	"github.com/stoa-db/stoa/test/ycsb"
)

// driver is a running java/driver/Driver.java.
type driver struct {
	b       *testing.B
	dir     string
	in      io.Writer
	answers *bufio.Scanner
}

func startDriver(b *testing.B, cluster peer.Endpoints) *driver {
	d := &driver{b: b, dir: b.TempDir()}
	cmd := ycsb.ClassPath(b, cluster, "java/driver").Java(b, "-Xmx1g", "-Xms1g", "-XX:+UseParallelGC", "-Djava.security.manager=allow", "Driver")
	log, err := os.Create(filepath.Join(d.dir, "log"))
	check(b, err)
	d.in, err = cmd.StdinPipe()
	check(b, err)
	out, err := cmd.StdoutPipe()
	check(b, err)
	cmd.Stderr, d.answers = log, bufio.NewScanner(out)
	check(b, cmd.Start())
	check(b, log.Close())
	b.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
	return d
}

// do returns the seconds of CPU that a command took, and then its own numbers.
func (d *driver) do(words ...any) (numbers []float64) {
	d.b.Helper()
	if fmt.Fprintln(d.in, words...); !d.answers.Scan() {
		log, _ := os.ReadFile(filepath.Join(d.dir, "log"))
		d.b.Fatalf("%v has failed:\n%s", words, log[max(0, len(log)-5000):])
	}
	for field := range strings.FieldsSeq(d.answers.Text()) {
		number, err := strconv.ParseFloat(field, 64)
		check(d.b, err)
		numbers = append(numbers, number)
	}
	return numbers
}

func (d *driver) ycsb(w ycsb.Workload, properties string) (ycsb.Report, work) {
	file := filepath.Join(d.dir, "report")
	cpu := d.do("ycsb", strings.Join(w.Args(properties+" exportfile="+file), " "))[0]
	text, err := os.ReadFile(file)
	check(d.b, cmp.Or(err, os.Remove(file)))
	report := ycsb.Report(text)
	report.Check(d.b)
	seconds := report.Figure("OVERALL", "RunTime(ms)") / 1000
	return report, work{report.Figure("OVERALL", "Throughput(ops/sec)") * seconds, seconds, cpu}
}

// shape is what java/driver/Shape.java repeats.
type shape struct {
	operation, table string
	ordered          bool // the keys ascend, rather than being hashed
	unlogged         bool // for HBase to fill a table sooner
	callers          int
	// Inserts and deletes take the rows from first up to rows in turn, and scans expect those. The rest choose below rows.
	first, rows    int
	columns, bytes int
	batch          int // rows in each call
	tables         int // if several, each is the table with a number after it
}

func (s shape) doing(operation string, callers, batch int) shape {
	s.operation, s.callers, s.batch = operation, callers, batch
	return s
}

// run repeats a shape for at most so long.
func (d *driver) run(s shape, limit time.Duration) work {
	n := d.do("shape", s.operation, s.table, s.ordered, s.unlogged, s.callers, limit.Milliseconds(), s.first, s.rows, s.columns, s.bytes, s.batch, s.tables)
	return work{n[1], n[2], n[0]}
}

// finish runs a shape until it has taken all its rows.
func (d *driver) finish(s shape) work { return d.run(s, math.MaxInt32*time.Millisecond) }

// fill inserts a shape's rows.
func (d *driver) fill(s shape) work {
	return d.finish(s.doing("insert", 8, min(max(200_000/(s.columns*s.bytes), 1), 1000)))
}
