//go:build compat

package bench

import (
	"testing"
	"time"

	"github.com/stoa-db/stoa/test/peer"
)

// footprint leaves out the start of the client's JVM.
func footprint(b *testing.B) {
	afresh(b, func(b *testing.B, side peer.Side) {
		s := start(b, side, nodeMemory, nil)
		began := time.Now()
		s.java.do("create", "first", 1)
		took := time.Since(began).Seconds() + s.java.fill(shape{table: "first", rows: 1, columns: 1, bytes: 1}).seconds
		measure{Name: "start", Title: "From a first start to the first write", Unit: "s", Target: 10}.record(side, s.startUp.Seconds()+took)
		time.Sleep(2 * *runTime)
		measure{Name: "idle-memory", Title: "Resident memory when idle", Unit: "MB", Target: 10}.record(side, float64(s.Resident())/1e6)
	})
}
