package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/filter"
	"github.com/stoa-db/stoa/internal/filter/filtertest"
	"github.com/stoa-db/stoa/internal/pb/filterpb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// cellByCell returns q without the shortcut for packs.
func cellByCell(q *Query) *Query {
	slow := *q
	slow.selections = slices.Clone(q.selections)
	for i := range slow.selections {
		slow.selections[i].whole = false
	}
	return &slow
}

// pages shows all that a scan tells its caller.
func (r *rig) pages(q *Query, reversed, countOnly bool, pageRows uint64) (text string) {
	for scan := (&tablepb.Scan{Reversed: reversed, CountOnly: countOnly}); ; {
		scanner := must(r.NewScanner(scan, q, r.now, true))
		page, err := scanner.Page(nil, pageRows, 1<<20)
		check(r, scanner.Close())
		text += fmt.Sprintf("%d rows, resume %q, state %x, finished %t, %v\n", page.Rows, page.Resume, page.FilterState, page.Finished, err)
		for rows := page.Block; len(rows) > 0; {
			row, rest, err := new(cell.Decoder).NextRow(nil, rows)
			check(r, err)
			text, rows = text+format(string(row.Key), row.Cells), rest
		}
		if scan.FilterState = page.FilterState; page.Resume == nil {
			return text
		} else if reversed {
			scan.End = page.Resume
		} else {
			scan.Start = page.Resume
		}
	}
}

func TestAllOrNothingFiltersJudgeAPackAsTheyDoItsCells(t *testing.T) {
	for seed := range *seeds {
		rng := rand.New(rand.NewPCG(seed, 0))
		coin := func() bool { return rng.IntN(2) == 0 }
		g := &filtertest.Generator{
			Rand: rng, Rows: []string{"\x00", "a", "a\x00", "aa", "ab", "b", "ba", "\xff"}, Timestamps: []int64{1, 2, 3},
			Families: []string{"f", "g", "h"}, Qualifiers: []string{"", "a", "a\x00", "ab", "b", "\xff"},
			Values: []string{"x", "xxxxxxxx", "xxxxxxxy", "Yxxxxxxx"}, Numbers: true, // the short one fails a read
		}
		r := smallRig(t, &tablepb.Family{Id: 1, Name: "f", Versions: 1}, &tablepb.Family{Id: 2, Name: "g", Versions: 1 + rng.Uint32N(2)}, &tablepb.Family{Id: 3, Name: "h", Versions: 1})
		for _, row := range slices.Concat(g.Table(), g.Table()[:1]) {
			r.queue(string(row.Key), row.Cells...)
		}
		r.queue(pick(rng, g.Rows...), cell.Cell{Family: "g", Qualifier: []byte("a"), Kind: cell.DeleteColumn})
		r.drain()
		for range 60 {
			all := new(filterpb.List)
			for size := 1 + rng.IntN(3); len(all.Filters) < size; {
				// Tests of a column are the rarest, and matter most.
				if m := g.Filter(); must(filter.Compile(m)).AllOrNothing() && (m.GetSingleColumnValue() != nil || rng.IntN(4) == 0) {
					all.Filters = append(all.Filters, m)
				}
			}
			m := pick(rng, all.Filters[0], &filterpb.Filter{Kind: &filterpb.Filter_All{All: all}}, &filterpb.Filter{Kind: &filterpb.Filter_All{All: all}})
			asked := &tablepb.Query{Filter: must(filter.Encode(m)), Versions: rng.Uint32N(3), Raw: rng.IntN(5) == 0}
			asked.Columns = pick(rng, nil, nil, []*tablepb.Columns{{Family: "g"}}, []*tablepb.Columns{{Family: "f"}, {Family: "h"}})
			reversed, countOnly, pageRows := coin(), rng.IntN(4) == 0, rng.Uint64N(3)
			read := func(q *Query) string {
				text := r.pages(q, reversed, countOnly, pageRows)
				for _, row := range g.Rows {
					block, err := r.Get(nil, []byte(row), q, r.now)
					text += fmt.Sprintf("get %q: %v\n%s", row, err, format(row, must(new(cell.Decoder).Cells(nil, block))))
				}
				return text
			}
			q := must(r.Compile(asked))
			if got, want := read(q), read(cellByCell(q)); got != want {
				t.Fatalf("seed %d, %v, reversed %t, count %t, raw %t:\ngot\n%swant\n%s", seed, m, reversed, countOnly, asked.Raw, got, want)
			}
			// Both share the end of a row, so that is checked against the plain evaluator.
			if asked.Raw || asked.Columns != nil {
				continue
			}
			for _, row := range g.Rows {
				stored := must(new(cell.Decoder).Cells(nil, must(r.Get(nil, []byte(row), must(r.Compile(&tablepb.Query{Versions: 9})), r.now))))
				var d filter.Driver
				check(t, d.Start(q.filter, filter.Options{Versions: q.versions}))
				want, wantErr := d.WholeRow([]byte(row), stored)
				block, err := r.Get(nil, []byte(row), q, r.now)
				if got := format(row, must(new(cell.Decoder).Cells(nil, block))); (err == nil) != (wantErr == nil) || err == nil && got != format(row, want) {
					t.Fatalf("seed %d, %v: got %v\n%swant %v\n%s", seed, m, err, got, wantErr, format(row, want))
				}
			}
		}
	}
}

func TestALargeCachedRowFollowsWritesIngestsAndTime(t *testing.T) {
	r := newRig(t, Budget{Blocks: 8 << 20, Rows: 64 << 20, Memtable: 1 << 20}, vfs.NewMem(), "r",
		&tablepb.Family{Id: 1, Name: "f", Versions: 2}, &tablepb.Family{Id: 2, Name: "ttl", Versions: 1, TtlSeconds: 2})
	m := &model{table: r.cfg.Table, rows: map[string][]modelCell{}}
	rng := rand.New(rand.NewPCG(1, 0))
	const columns = 30
	column := func(family string, n, op int) cell.Cell {
		return cell.Cell{Family: family, Qualifier: fmt.Append(nil, n), Value: fmt.Append(nil, op, strings.Repeat(" ", maxPackBytes/8))}
	}
	hits := 0
	for op := range 200 {
		family := pick(rng, "f", "ttl")
		cells := []cell.Cell{column(family, rng.IntN(columns), op)}
		switch n := rng.IntN(10); {
		case op%20 == 0:
			for n := range columns {
				cells = append(cells, column("f", n, op), column("ttl", n, op))
			}
		case n < 2:
			cells[0].Kind, cells[0].Value = cell.DeleteColumn, nil
		case n < 4:
			cells[0].TTL = 150 * time.Millisecond
		case n < 7:
			cells = nil
		}
		switch {
		case cells == nil:
			m.advance(r.now, r.now+400)
			r.now += 400
		case op%7 == 3:
			r.ingest("b", cells)
		default:
			r.queue("b", cells...)
		}
		r.drain()
		m.write("b", cells, r.now)
		one := &tablepb.Query{Columns: []*tablepb.Columns{{Family: family, Qualifiers: [][]byte{[]byte("7")}}}}
		for _, q := range []*tablepb.Query{one, nil, {Columns: []*tablepb.Columns{{Family: family}}}, {Versions: 2}, one, nil} {
			if got, want := r.get("b", q), m.get("b", q); got != want {
				t.Fatalf("op %d: get %v:\ngot\n%swant\n%s", op, q, got, want)
			}
		}
		if cached, _ := r.engine.rows.lookUp(r.id.Load(), r.hash([]byte("b")), []byte("b")); cached[0].state == large {
			hits++
		}
	}
	if hits < 150 {
		t.Errorf("the row was cached as large only %d times", hits)
	}
}

func TestACountSeesWhatHidesAPack(t *testing.T) {
	r := smallRig(t, &tablepb.Family{Id: 1, Name: "f", Versions: 1})
	write := func(row string, like cell.Cell, columns int) {
		var cells []cell.Cell
		for like.Family = "f"; len(cells) < columns; cells = append(cells, like) {
			like.Qualifier = fmt.Append(nil, len(cells))
		}
		r.queue(row, cells...)
	}
	const each = 2 * firstGlanceCredit / stepsPerSeek
	for i := range each {
		for _, fate := range []string{"kept", "updated", "thinned", "deleted", "expired"} {
			write(fmt.Sprint(i, fate), cell.Cell{}, minPackCells)
		}
		write(fmt.Sprint(i, "brief"), cell.Cell{TTL: time.Millisecond}, minPackCells)
		write(fmt.Sprint(i, "stillborn"), cell.Cell{TTL: time.Millisecond}.At(1), minPackCells)
		write(fmt.Sprint(i, "updated"), cell.Cell{}, 1)
		write(fmt.Sprint(i, "thinned"), cell.Cell{Kind: cell.DeleteColumn}, 1)
		r.queue(fmt.Sprint(i, "deleted"), cell.Cell{Family: "f", Kind: cell.DeleteFamily})
		for column := range minPackCells {
			r.queue(fmt.Sprint(i, "expired"), cell.Cell{Family: "f", Qualifier: fmt.Append(nil, column), TTL: time.Millisecond})
		}
	}
	r.drain()
	r.now += 1000
	if got, want := r.pages(r.everything, false, true, 0), fmt.Sprint(3*each, " rows"); !strings.HasPrefix(got, want) {
		t.Errorf("got %swant %s", got, want)
	}
}
