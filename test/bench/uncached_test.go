//go:build compat

package bench

import (
	"fmt"
	"testing"

	"github.com/stoa-db/stoa/test/peer"
)

// uncached takes the systems one after the other, since the page cache could not hold the files of both.
func uncached(b *testing.B) {
	const cacheMB = 128 // half of a node's least memory
	table := shape{table: "uncached", ordered: true, unlogged: true, rows: 10 * 3 * cacheMB << 10, columns: 10, bytes: 100}
	if testing.Short() {
		table.rows /= 10
	}
	for _, side := range sides(b) {
		b.Run(string(side), func(b *testing.B) {
			// HBase keeps its whole heap, since it does not run in so little.
			p := pair{start(b, side, fmt.Sprint(2*cacheMB, "MB"), peer.Settings{"hfile.block.cache.size": fmt.Sprint(float64(cacheMB) / peer.RegionServerMB)})}
			p.each(func(s *system) {
				s.java.do("create", table.table, 1)
				filled(s.java, table)
			})
			p.each(func(s *system) { s.java.run(table.doing("get", 64, 1), 6**runTime) })
			p.throughput(measure{Name: "uncached", Title: "Uniform gets over ten times the cache", Unit: "ops/s", Target: 2}, func(s *system) work {
				return s.java.run(table.doing("get", 64, 1), *runTime)
			})
		})
	}
}
