package store

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

var seeds = flag.Uint64("seeds", 60, "how many random histories to check against the model")

// rig is a store with the log that a region would keep for it.
type rig struct {
	testing.TB
	*Store
	engine *Engine
	cfg    Config
	now    int64
	log    []Edit
	done   int // edits of log that are applied
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newRig(tb testing.TB, budget Budget, fs vfs.FS, dir string, families ...*tablepb.Family) *rig {
	for _, f := range families {
		f.GraceSeconds = markerGrace / 1000
	}
	r := &rig{TB: tb, engine: NewEngine(budget, slog.Default()), cfg: Config{FS: fs, Dir: dir, Table: &tablepb.Table{Families: families}}, now: 100_000}
	r.Store = must(r.engine.Open(tb.Context(), r.cfg))
	r.begin()
	tb.Cleanup(func() {
		check(tb, r.Close())
		r.engine.Close()
	})
	return r
}

func smallRig(tb testing.TB, families ...*tablepb.Family) *rig {
	return newRig(tb, Budget{Blocks: 8 << 20, Rows: 1 << 20, Memtable: 1 << 20}, vfs.NewMem(), "r", families...)
}

// queue logs a write without applying it.
func (r *rig) queue(row string, cells ...cell.Cell) {
	e := must(r.Prepare(&tablepb.Mutation{Row: []byte(row), Cells: cell.AppendCells(nil, cells)}, r.now, func() []Edit {
		// A region's list may still hold an edit that has just been applied.
		return slices.DeleteFunc(slices.Clone(r.log[max(r.done-1, 0):]), func(e Edit) bool { return string(e.Row) != row })
	})).Edit
	e.Seq, e.Time = r.seqAfter(len(r.log)), r.now
	r.log = append(r.log, e)
}

// ingest bulk-loads a row, from between two that are not selected.
func (r *rig) ingest(row string, cells []cell.Cell) {
	r.drain()
	check(r, r.Flush(r.Context()))
	var block []byte
	for _, key := range []string{"\x00", row, "\xff"} {
		block = cell.AppendRow(block, []byte(key), cells)
	}
	bulk, seq := must(r.Select(block, []byte("a"), []byte("c"))), r.seqAfter(r.done)
	check(r, r.CheckUnchanged(bulk.Witness, seq))
	if check(r, r.Ingest(r.Context(), bulk, seq, r.now)); r.CheckUnchanged(bulk.Witness, seq) == nil {
		r.Fatal("the witness does not show the ingest")
	}
	r.log, r.done = append(r.log, Edit{Seq: seq, Count: bulk.Numbers}), r.done+1
}

// seqAfter returns the sequence number that follows the first n edits.
func (r *rig) seqAfter(n int) uint64 {
	if n == 0 {
		return 1
	}
	return r.log[n-1].Last() + 1
}

func (r *rig) begin() {
	_, _, err := r.Begin(r.now, r.now, r.seqAfter(r.done))
	check(r, err)
}

func (r *rig) drain() {
	for ; r.done < len(r.log); r.done++ {
		check(r, r.Apply(r.log[r.done]))
	}
}

// crash loses the memtable and replays the log from an edit at or before the last flush.
func (r *rig) crash(from int) {
	check(r, r.Close())
	r.Store, r.done = must(r.engine.Open(r.Context(), r.cfg)), from
	r.drain()
	r.begin()
}

func (r *rig) get(row string, q *tablepb.Query) string {
	query := must(r.Compile(q))
	block, ok := r.GetCached(nil, []byte(row), query, r.now)
	if !ok {
		block = must(r.Get(nil, []byte(row), query, r.now))
	}
	return format(row, must(new(cell.Decoder).Cells(nil, block)))
}

// scan also checks that a count of the range agrees.
func (r *rig) scan(start, end string, q *tablepb.Query, pageRows uint64) (text string) {
	counter := must(r.NewScanner(&tablepb.Scan{Start: []byte(start), End: []byte(end), CountOnly: true}, must(r.Compile(q)), r.now, false))
	count := must(counter.Page(nil, 0, 1<<20)).Rows
	check(r, counter.Close())
	for scan := (&tablepb.Scan{Start: []byte(start), End: []byte(end)}); ; {
		scanner := must(r.NewScanner(scan, must(r.Compile(q)), r.now, false))
		page := must(scanner.Page(nil, pageRows, 1<<20))
		check(r, scanner.Close())
		count -= page.Rows
		for rows := page.Block; len(rows) > 0; page.Rows-- {
			row, rest, err := new(cell.Decoder).NextRow(nil, rows)
			check(r, err)
			text, rows = text+format(string(row.Key), row.Cells), rest
		}
		if page.Rows != 0 {
			r.Fatalf("the page's count is off by %d", page.Rows)
		}
		if scan.Start = page.Resume; page.Resume == nil && count != 0 {
			r.Fatalf("a count is off by %d from the rows of\n%s", int64(count), text)
		} else if page.Resume == nil {
			return text
		}
	}
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func TestRandomHistoriesMatchTheModel(t *testing.T) {
	rows := []string{"a", "a\x00", "a\x00\x01", "b\xff"}
	qualifiers := []string{"", "\x00", "q", "q\x00\x01"}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			r := smallRig(t,
				&tablepb.Family{Id: 200, Name: "few", Versions: 2 + rng.Uint32N(2)},
				&tablepb.Family{Id: 1, Name: "one", Versions: 1},
				&tablepb.Family{Id: 2, Name: "ttl", Versions: 1 + rng.Uint32N(3), MinVersions: rng.Uint32N(2), TtlSeconds: 1})
			r.neverPack = seed%4 == 0
			m := &model{table: r.cfg.Table, rows: map[string][]modelCell{}}
			rows, qualifiers := rows[:1+rng.IntN(4)], qualifiers[:1+rng.IntN(4)]
			timestamp := func() int64 {
				return pick[int64](rng, 0, r.now, r.now, r.now+100, r.now-100, r.now-200, r.now-900, r.now-1100)
			}
			flushed, swept := 0, 0
			for op := range 600 {
				row, family := pick(rng, rows...), pick(rng, "few", "one", "ttl")
				switch n := rng.IntN(100); {
				case n < 50:
					var cells []cell.Cell
					for i := range pick(rng, 1, 1, 1, 2, 5) {
						c := cell.Cell{Family: pick(rng, family, family, family, "one"), Qualifier: []byte(pick(rng, qualifiers...))}
						switch {
						case rng.IntN(4) > 0:
							c.Value = fmt.Appendf(nil, "v%d.%d%s", op, i, strings.Repeat(" ", pick(rng, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9000)))
							c.TTL = pick[time.Duration](rng, 0, 0, 0, 150) * time.Millisecond
						case rng.IntN(20) == 0:
							c = cell.Cell{Kind: cell.DeleteFamily}
						default:
							if c.Kind = pick(rng, 1, 1, 2, 3, 4, cell.DeleteLatest, cell.DeleteLatest); c.Kind.SpansFamily() {
								c.Qualifier = nil
							}
						}
						if rng.IntN(2) == 0 {
							c = c.At(timestamp())
						}
						cells = append(cells, c)
					}
					if n < 4 && !slices.ContainsFunc(cells, func(c cell.Cell) bool { return c.Family == "" || c.Kind == cell.DeleteLatest }) {
						r.ingest(row, cells)
						flushed, swept = r.done, r.done
					} else {
						r.queue(row, cells...)
					}
					m.write(row, cells, r.now)
				case n < 62:
					later := r.now + pick[int64](rng, 100, 100, 100, 100, 100, 100, 100, 200, 1000, markerGrace)
					m.advance(r.now, later)
					r.now = later
				case n < 64:
					check(t, r.Flush(t.Context()))
					if flushed = r.done; rng.IntN(2) == 0 {
						h := Horizon{r.seqAfter(flushed) - 1, r.now}
						if flushed < len(r.log) {
							h.Time = r.log[flushed].Time
						}
						r.drain()
						must(r.Sweep(t.Context(), h, false))
						swept = flushed
					}
				case n < 66:
					r.crash(max(swept, flushed-rng.IntN(40)))
				default:
					r.drain()
					q := pick(rng, nil, &tablepb.Query{Versions: 5}, &tablepb.Query{Versions: 2, Time: &tablepb.TimeRange{From: r.now - 900, To: r.now}},
						&tablepb.Query{Versions: 2, Columns: []*tablepb.Columns{{Family: family, Qualifiers: [][]byte{[]byte(pick(rng, qualifiers...))}}, {Family: "one"}}})
					if got, want := r.get(row, q), m.get(row, q); got != want {
						t.Fatalf("seed %d, op %d: get %q %v:\ngot\n%swant\n%s", seed, op, row, q, got, want)
					}
					start, end := pick(rng, "", row), pick(rng, "", pick(rng, rows...))
					if got, want := r.scan(start, end, q, rng.Uint64N(3)), m.scan(start, end, q); got != want {
						t.Fatalf("seed %d, op %d: scan %q to %q %v:\ngot\n%swant\n%s", seed, op, start, end, q, got, want)
					}
				}
			}
		})
	}
}

func TestHotAndWideRows(t *testing.T) {
	r := smallRig(t, &tablepb.Family{Id: 1, Name: "f", Versions: 1})
	m := &model{table: r.cfg.Table, rows: map[string][]modelCell{}}
	for i := range 2 * maxLooseKeys {
		for _, w := range []struct{ row, qualifier string }{{"hot", fmt.Sprint(i % 3)}, {"wide", fmt.Sprint(i % (maxLooseKeys + 9))}} {
			c := cell.Cell{Family: "f", Qualifier: []byte(w.qualifier), Value: fmt.Append(nil, i)}
			r.queue(w.row, c)
			m.rows[w.row] = append(slices.DeleteFunc(m.rows[w.row], func(o modelCell) bool { return string(o.Qualifier) == w.qualifier }), modelCell{Cell: c.At(r.now)})
		}
	}
	r.drain()
	for _, q := range []*tablepb.Query{nil, {Columns: []*tablepb.Columns{{Family: "f", Qualifiers: [][]byte{[]byte("2")}}}}} {
		want := m.scan("", "", q)
		if got := r.scan("", "", q, 0); got != want {
			t.Errorf("scan %v:\ngot\n%swant\n%s", q, got, want)
		}
		if got := r.get("hot", q) + r.get("wide", q); got != want {
			t.Errorf("gets %v:\ngot\n%swant\n%s", q, got, want)
		}
	}
}

func TestSplitHalvesSkewedKeysAndEachChildKeepsItsOwn(t *testing.T) {
	r := smallRig(t, &tablepb.Family{Id: 1, Name: "f", Versions: 1}, &tablepb.Family{Id: 2, Name: "g", Versions: 1})
	noise := rand.NewChaCha8([32]byte{})
	put := func(row string) {
		value := make([]byte, 500)
		must(noise.Read(value))
		r.queue(row, cell.Cell{Family: "f", Value: value}, cell.Cell{Family: "g", Value: value})
		r.drain()
	}
	put("zzz")
	if key := must(r.SplitKey()); key != nil {
		t.Fatalf("one row splits at %q", key)
	}
	for i := range 2000 {
		put(fmt.Sprintf("a-long-common-prefix/%06d", i))
	}
	check(t, r.Flush(t.Context()))
	key := must(r.SplitKey())
	if string(key) < "a-long-common-prefix/000900" || string(key) > "a-long-common-prefix/001100" {
		t.Fatalf("split key %q is not near row 1000", key)
	}
	want := r.scan(string(key), "", nil, 0)
	r.cfg.Start = key
	r.crash(r.done)
	if got := r.scan("", "", nil, 0); got != want {
		t.Errorf("the right child has %d bytes of rows, want %d", len(got), len(want))
	}
}

func FuzzKeysSortAsRowsDo(f *testing.F) {
	f.Add([]byte("a"), []byte("a\x00"), []byte("\x00\x01"))
	f.Add([]byte("\x00\x01"), []byte("\x00"), []byte(""))
	family := newFamily(&tablepb.Family{Id: 128}, 0)
	f.Fuzz(func(t *testing.T, a, b, qualifier []byte) {
		prefixA, prefixB := appendPrefix(nil, family, a), appendPrefix(nil, family, b)
		key := appendColumnSuffix(slices.Clone(prefixA), qualifier)
		if !bytes.Equal(a, b) && bytes.Compare(key, prefixB) != bytes.Compare(a, b) {
			t.Errorf("rows %q and %q sort otherwise as keys", a, b)
		}
		var v version
		parseSuffix(&v, key[comparer.Split(key):], nil)
		if row := appendUnescaped(nil, family.rowOf(key)); !bytes.Equal(row, a) || !bytes.Equal(v.Qualifier, qualifier) || !v.slot {
			t.Errorf("row %q, column %q came back as %q, %q", a, qualifier, row, v.Qualifier)
		}
	})
}

func TestScansJumpOverAQueuesDeadHeadAndMissNoLatePut(t *testing.T) {
	r := smallRig(t, &tablepb.Family{Id: 1, Name: "f", Versions: 1})
	rng := rand.New(rand.NewPCG(1, 1))
	live := map[string]bool{}
	write := func(n int, put bool) {
		row, c := fmt.Sprintf("%06d", n), cell.Cell{Family: "f", Kind: cell.DeleteFamily}
		if delete(live, row); put {
			live[row], c.Kind = true, cell.Put
		}
		r.queue(row, c)
		r.drain()
	}
	head, jumps := 0, 0
	for tail := 0; tail < 3000; tail++ {
		if write(tail, true); tail < 2*minGapRows {
			write(head, false)
			head++
			continue
		}
		want := slices.Min(slices.Collect(maps.Keys(live)))
		scanner := must(r.NewScanner(&tablepb.Scan{}, r.everything, r.now, false))
		if scanner.lanes[0].first != nil && string(scanner.lanes[0].first) > fmt.Sprintf("%06d", minGapRows) {
			jumps++
		}
		row, _, err := new(cell.Decoder).NextRow(nil, must(scanner.Page(nil, 1, 1<<20)).Block)
		if rng.IntN(50) == 0 { // behind the scanner's back
			write(rng.IntN(tail), true)
		}
		if check(t, errors.Join(err, scanner.Close())); string(row.Key) != want {
			t.Fatalf("at %d the head is %s, want %s", tail, row.Key, want)
		}
		write(must(strconv.Atoi(want)), false)
	}
	if jumps < 2000 {
		t.Errorf("only %d scans jumped", jumps)
	}
}

func TestASmallMemtableIsNotChargedForAnotherRegionsBuffer(t *testing.T) {
	put := func(memtable int64, size int) Usage {
		r := newRig(t, Budget{Blocks: 64 << 20, Memtable: memtable}, vfs.NewMem(), "r", &tablepb.Family{Id: 1, Name: "f", Versions: 1})
		r.queue("row", cell.Cell{Family: "f", Value: make([]byte, size)})
		r.drain()
		return r.Usage()
	}
	put(32<<20, 3<<20)
	if usage := put(1<<20, 600<<10); usage.Overloaded {
		t.Errorf("one put leaves %+v", usage)
	}
}
