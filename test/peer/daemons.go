package peer

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// daemons are a cluster's processes, by name. Each writes to NAME.log in Dir,
// and a test that fails prints the logs.
type daemons struct {
	t       testing.TB
	Dir     string
	running map[string]daemon
}

type daemon struct {
	*os.Process
	logFrom int64 // where this run's log begins
}

func newDaemons(t testing.TB) *daemons {
	d := &daemons{t: t, Dir: t.TempDir(), running: map[string]daemon{}}
	t.Cleanup(func() {
		d.Kill(slices.Collect(maps.Keys(d.running))...)
		logs, _ := filepath.Glob(d.log("*"))
		for _, log := range logs {
			if text, _ := os.ReadFile(log); t.Failed() {
				t.Logf("%s:\n%s", filepath.Base(log), tail(string(text)))
			}
		}
	})
	return d
}

func (d *daemons) log(name string) string { return filepath.Join(d.Dir, name+".log") }

func (d *daemons) spawn(name string, cmd *exec.Cmd) {
	d.t.Helper()
	log, err := os.OpenFile(d.log(name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(d.t, err)
	info, err := log.Stat()
	check(d.t, err)
	cmd.Stdout, cmd.Stderr, cmd.Cancel = log, log, nil
	check(d.t, cmd.Start())
	check(d.t, log.Close())
	d.running[name] = daemon{cmd.Process, info.Size()}
}

// await waits for a process to write the text.
func (d *daemons) await(name, text string) {
	d.t.Helper()
	d.awaitThat(name, "said "+strconv.Quote(text), func() bool { return strings.Contains(d.Log(name)[d.running[name].logFrom:], text) })
}

func (d *daemons) awaitListener(name, addr string) {
	d.t.Helper()
	d.awaitThat(name, "listened on "+addr, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
}

func (d *daemons) awaitThat(name, what string, happened func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(4 * Patience); ; time.Sleep(20 * time.Millisecond) {
		// In this order, since it may happen as the process ends.
		if over := d.ended(name) || time.Now().After(deadline); happened() {
			return
		} else if over {
			d.t.Fatalf("%s never %s", name, what)
		}
	}
}

// stat returns the fields of a process's /proc/PID/stat from its state on, or nil once it is gone.
func (d *daemons) stat(name string) []string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", d.running[name].Pid))
	if err != nil {
		return nil
	}
	return strings.Fields(string(text[strings.LastIndex(string(text), ")")+1:]))
}

// ended is true once a process's last thread has gone, and with it its ports and locks.
func (d *daemons) ended(name string) bool {
	const state, threads = 0, 17
	stat := d.stat(name)
	return stat == nil || stat[state] == "Z" && stat[threads] == "1"
}

// CPU returns the user and system time that all the running processes have used.
func (d *daemons) CPU() (used time.Duration) {
	d.t.Helper()
	for name := range d.running {
		if d.ended(name) {
			d.t.Fatalf("%s has ended by itself", name)
		}
		const user, system = 11, 12
		for _, field := range d.stat(name)[user : system+1] {
			ticks, err := strconv.Atoi(field)
			check(d.t, err)
			used += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return used
}

// memory reads one of the figures in a process's /proc/PID/status.
func (d *daemons) memory(name, label string) (kib int64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", d.running[name].Pid))
	_, rest, _ := strings.Cut(string(text), label+":")
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		d.t.Errorf("%s has ended by itself", name)
	}
	return kib << 10
}

// PeakMemory returns the most bytes that a process has had resident.
func (d *daemons) PeakMemory(name string) int64 { return d.memory(name, "VmHWM") }

// Resident returns the bytes of memory that the servers have, each counting all that it shares.
func (d *daemons) Resident() (bytes int64) {
	for name := range d.running {
		if name != supervisor {
			bytes += d.memory(name, "VmRSS")
		}
	}
	return bytes
}

// Written returns the bytes that the disk of Dir has taken, from any process. It is zero if Dir is on no one disk.
func (d *daemons) Written() (bytes int64) {
	var dir unix.Stat_t
	check(d.t, unix.Stat(d.Dir, &dir))
	const sectorsWritten = 6
	if text, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(dir.Dev), unix.Minor(dir.Dev))); err == nil {
		bytes, _ = strconv.ParseInt(strings.Fields(string(text))[sectorsWritten], 10, 64)
	}
	return bytes * 512
}

// Log returns all that a process has written.
func (d *daemons) Log(name string) string {
	d.t.Helper()
	text, err := os.ReadFile(d.log(name))
	check(d.t, err)
	return string(text)
}

// Signal signals a process.
func (d *daemons) Signal(name string, signal syscall.Signal) {
	d.t.Helper()
	check(d.t, d.running[name].Signal(signal))
}

// AwaitEnd waits for a process that is to end by itself, and with success.
func (d *daemons) AwaitEnd(name string) {
	d.t.Helper()
	d.awaitThat(name, "ended", func() bool { return d.ended(name) })
	if state, err := d.running[name].Wait(); err != nil || !state.Success() {
		d.t.Errorf("%s ended with %v, %v", name, state, err)
	}
	delete(d.running, name)
}

// Kill sends SIGKILL to all the named processes, and then waits for them.
func (d *daemons) Kill(names ...string) {
	d.t.Helper()
	for _, name := range names {
		if d.ended(name) && name != supervisor {
			d.t.Errorf("%s had ended by itself", name)
		}
	}
	for _, name := range names {
		_ = d.running[name].Kill() // it fails only for one that has ended
	}
	for _, name := range names {
		_, _ = d.running[name].Wait() // a node of `stoa dev` is not ours to wait for
		for !d.ended(name) {
			time.Sleep(5 * time.Millisecond)
		}
		delete(d.running, name)
	}
}
