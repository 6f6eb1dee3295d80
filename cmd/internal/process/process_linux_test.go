package process

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestPolitenessComesAndGoes(t *testing.T) {
	policy := func() uint32 {
		attr, err := unix.SchedGetAttr(unix.Getpid(), 0)
		if err != nil {
			t.Fatal(err)
		}
		return attr.Policy
	}
	polite, usual := uint32(unix.SCHED_BATCH), uint32(unix.SCHED_NORMAL)
	if chosen := policy(); chosen != polite && chosen != usual { // by whoever runs the test, which must stand
		polite, usual = chosen, chosen
	}
	if wakePolitely(true); policy() != polite {
		t.Errorf("under load the policy is %d, not %d", policy(), polite)
	}
	if wakePolitely(false); policy() != usual {
		t.Errorf("at rest the policy is %d, not %d", policy(), usual)
	}
}
