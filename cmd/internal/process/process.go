// Package process sets up the runtime and the system for a process that is one node and nothing else.
// What the system refuses is done without.
package process

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/stoa-db/stoa/internal/retry"
)

const (
	interval = time.Second / 4
	// smallHeap is what an idle node stays under. Huge pages would only add to its memory.
	smallHeap = 48 << 20
	// With this many requests in an interval, a few come in the millisecond for which a thread may wait for a core.
	manyRequests = 500
)

// LoosenTimers lets each sleep last up to a millisecond longer. The runtime's monitor otherwise wakes
// ten thousand times a second while threads wait for the disk, which can be a fifth of a node's work.
// It stops the process until every thread is out of the kernel, so call it before any can wait for a disk.
func LoosenTimers() { setTimerSlack(time.Millisecond) }

// Tune follows the node's needs until ctx ends. Memory is its setting, and requests counts those that it has served.
func Tune(ctx context.Context, memory int64, requests func() uint64) {
	debug.SetMemoryLimit(memory)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for small, polite, before := true, false, requests(); retry.Sleep(ctx, interval) == nil; before = requests() {
		if metrics.Read(live); small && live[0].Value.Uint64() > smallHeap {
			// The heap keeps the addresses of a slice that is never touched, and the advice on them.
			preferHugePages(make([]byte, max(memory*3/4-2*int64(live[0].Value.Uint64()), 0)))
			runtime.GC()
			small = false
		}
		if many := requests()-before > manyRequests; many != polite {
			polite = many
			wakePolitely(polite)
		}
	}
}
