package store

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

func TestCachesCedeRowsFirstDownToAFloorAndGrowBack(t *testing.T) {
	const mib, rows = 1 << 20, 12_000
	budget := Budget{Blocks: 32 * mib, Rows: 8 * mib, Memtable: mib}
	r := newRig(t, budget, vfs.NewMem(), "r", &tablepb.Family{Id: 1, Name: "f", Versions: 1})
	e, random := r.engine, rand.NewChaCha8([32]byte{})
	for i := range rows {
		value := make([]byte, 1000)
		must(random.Read(value))
		r.queue(fmt.Sprint(i), cell.Cell{Family: "f", Value: value})
		r.drain()
	}
	check(t, r.Flush(t.Context()))
	check(t, r.db.Compact(t.Context(), []byte(r.families[0].key), r.families[0].span(nil, nil).End, false)) // or a later one would empty the cache
	query := must(r.Compile(nil))
	readAll := func() {
		for i := range rows {
			must(r.Get(nil, fmt.Append(nil, i), query, r.now))
		}
	}
	// The caches are filled first, so what they hold is what they may.
	expect := func(when string, wantRows, leastBlocks, mostBlocks int64) {
		t.Helper()
		readAll()
		var held int64
		for i := range e.rows.shards {
			held += int64(e.rows.shards[i].bytes)
		}
		if blocks := e.blocks.Size(); held > wantRows || held < wantRows*3/4 || blocks < leastBlocks || blocks > mostBlocks {
			t.Fatalf("%s: %d bytes of rows and %d of blocks, want nearly %d, and %d to %d", when, held, blocks, wantRows, leastBlocks, mostBlocks)
		}
	}
	const data = rows * 1000

	e.Cede(-mib)
	expect("with room to spare", budget.Rows, data, budget.Blocks)
	e.Cede(2 * mib)
	e.Cede(2 * mib)
	expect("a little short", budget.Rows-4*mib, data, budget.Blocks)
	for range 10 {
		e.Cede(1 << 40)
	}
	expect("very short", budget.Rows/cacheFloor, budget.Blocks/cacheFloor/2, budget.Blocks/cacheFloor*3/2)
	e.Cede(-e.ceded.blocks)
	expect("less short", budget.Rows/cacheFloor, data, budget.Blocks)
	e.Cede(-1 << 40)
	expect("no longer short", budget.Rows, data, budget.Blocks)
}
