package process

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// wakePolitely keeps a thread that a request wakes from taking a busy core at once.
// More requests have then come by its turn, and they share its system calls and syncs.
// It leaves the real-time and idle policies alone.
func wakePolitely(polite bool) {
	from, to := uint32(unix.SCHED_NORMAL), uint32(unix.SCHED_BATCH)
	if !polite {
		from, to = to, from
	}
	threads, _ := os.ReadDir("/proc/self/task") // later ones inherit it
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if attr, err := unix.SchedGetAttr(id, 0); err == nil && attr.Policy == from {
			attr.Policy = to
			_ = unix.SchedSetAttr(id, attr, 0)
		}
	}
}

// preferHugePages spares memtables and caches, which are read at random, most of their misses in the TLB.
func preferHugePages(heap []byte) { _ = unix.Madvise(heap, unix.MADV_HUGEPAGE) }

// setTimerSlack reaches the runtime's own threads too, and later ones inherit it. With cgo it does nothing.
func setTimerSlack(slack time.Duration) {
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack.Nanoseconds()), 0)
}
