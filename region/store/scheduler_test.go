package store

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

func TestACompactionRestsOnlyWhileNobodyWaitsForIt(t *testing.T) {
	for _, tc := range []struct {
		name            string
		gentle, hurried bool
		worked, rests   time.Duration
	}{
		{name: "on an idle node", worked: time.Millisecond},
		{name: "within its turn", gentle: true, worked: gentleTurn},
		{name: "after its turn", gentle: true, worked: time.Millisecond, rests: 3 * time.Millisecond},
		{name: "after a stall", gentle: true, worked: time.Minute, rests: 30 * time.Millisecond},
		{name: "when a user asked for it", gentle: true, hurried: true, worked: time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			var e Engine
			if e.SetGentle(tc.gentle); tc.hurried {
				e.compactions.hurried.Add(1)
			}
			g := grant{seat: &seat{scheduler: &e.compactions}, rested: time.Now()}
			time.Sleep(tc.worked)
			began := time.Now()
			if g.MeasureCPU(pebble.CompactionGoroutinePrimary); time.Since(began) != tc.rests {
				t.Errorf("%s, it rests for %v, not %v", tc.name, time.Since(began), tc.rests)
			}
		})
	}
}
