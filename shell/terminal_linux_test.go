package shell

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/node/nodetest"
)

// With this variable set to a cluster's directory, the test binary is an interactive shell on it.
const asShell = "STOA_TEST_AS_SHELL"

func TestMain(m *testing.M) {
	dir := os.Getenv(asShell)
	if dir == "" {
		os.Exit(m.Run())
	}
	c, err := client.Connect(context.Background(), client.Config{Dir: dir})
	if err == nil {
		err = New(c, Config{Out: os.Stdout, Log: os.Stderr, Zone: time.UTC}).Interact(context.Background(), os.Args[1])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// terminal is a shell's process on a pseudo-terminal of its own.
type terminal struct {
	*testing.T
	process *exec.Cmd
	pty     *os.File
	fd      int // of pty
	unread  string
}

func openTerminal(t *testing.T, dir, history string) *terminal {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	must(err)
	pty := os.NewFile(uintptr(fd), "pty")
	t.Cleanup(func() { _ = pty.Close() })
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 120}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	must(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	defer func() { _ = tty.Close() }()

	process := exec.CommandContext(t.Context(), os.Args[0], history)
	process.Env = append(os.Environ(), asShell+"="+dir, "TERM=xterm", "GORACE=atexit_sleep_ms=0")
	process.Stdin, process.Stdout, process.Stderr = tty, tty, tty
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // after a failure, the context has killed it
	term := &terminal{T: t, process: process, pty: pty, fd: fd}
	term.expect("Stoa shell", "stoa> ")
	return term
}

// expect reads no further than it must to see each text in turn, and returns what it passed.
func (t *terminal) expect(texts ...string) (passed string) {
	t.Helper()
	buffer := make([]byte, 4096)
	for _, text := range texts {
		_ = t.pty.SetReadDeadline(time.Now().Add(time.Minute)) // a failure shows in Read
		for !strings.Contains(t.unread, text) {
			n, err := t.pty.Read(buffer)
			if t.unread += string(buffer[:n]); err != nil {
				t.Fatalf("waiting for %q: %v; the terminal has %q", text, err, t.unread[max(len(t.unread)-2000, 0):])
			}
		}
		before, after, _ := strings.Cut(t.unread, text)
		passed, t.unread = passed+before+text, after
	}
	return passed
}

// press types keys, and expects texts.
func (t *terminal) press(keys string, texts ...string) string {
	t.Helper()
	if _, err := t.pty.WriteString(keys); err != nil {
		t.Fatal(err)
	}
	return t.expect(texts...)
}

// awaitEditor waits until the line editor takes Ctrl-C as a key, which is just after it prints its prompt.
func (t *terminal) awaitEditor() {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		mode, err := unix.IoctlGetTermios(t.fd, unix.TCGETS)
		if err != nil || time.Now().After(deadline) {
			t.Fatal("the editor did not take the terminal:", err)
		} else if mode.Lflag&unix.ISIG == 0 {
			return
		}
	}
}

func (t *terminal) leave(keys string) {
	t.Helper()
	t.press(keys)
	if err := t.process.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestOnATerminal(t *testing.T) {
	const up, ctrlC, ctrlD, done = "\x1b[A", "\x03", "\x04", " seconds\r\nstoa> "
	cluster, history := nodetest.Start(t, 1), filepath.Join(t.TempDir(), "history")
	writeWideRow(t, cluster.Client(), 20_000) // far more than a terminal buffers
	term := openTerminal(t, cluster.Dir(), history)

	// A command goes on over lines, and Ctrl-C abandons one that is unfinished.
	term.press("t = create 'users',\r", "\n  ... ")
	term.press("{NAME => 'profile',\r", "\n  ... ")
	term.press("BLOOMFILTER => 'ROW'}\r", "Created table users", "note: kept, but without effect in Stoa: BLOOMFILTER", done)
	term.press("truncate 'wide',\r", "\n  ... ")
	term.awaitEditor()
	term.press(ctrlC, "^C", "stoa> ")

	// Tab completes a command, a table and a family; Up brings a line back.
	term.press("inc\t'us\t, 'ada', 'p\tvisits'\r", "COUNTER VALUE = 1", done)
	term.press(up+"\r", "COUNTER VALUE = 2", done)
	term.press("t.get_c\t'ada', '\tvisits'\r", "COUNTER VALUE = 2", done)

	// A mistake is pointed at, and drops the rest of its line.
	term.press("t.scan LIMTI => 1; truncate 'wide'\r", "did you mean LIMIT?\r\n", "\r\n         ^\r\nstoa> ")

	// The scan cannot end while its output is unread, so Ctrl-C finds it running.
	// Only now and then does it find the shell waiting to write, and the terminal with nothing to read.
	for range 150 {
		term.press("scan 'wide'; truncate 'wide'\r", "column=f:0000000")
		if out := term.press(ctrlC, "ERROR: interrupted\r\nstoa> "); strings.Contains(out, "row(s)") {
			t.Fatal("the scan ran to its end")
		}
		term.awaitEditor()
	}
	term.press("count 'wide'\r", "\n1 row(s)", done)

	// A question can be interrupted too.
	term.press("disable_all 'u.*'\r", "Disable the above 1 table (y/n)? ")
	term.awaitEditor()
	term.press(ctrlC, "ERROR: interrupted\r\nstoa> ")
	term.press("t.is_enabled\r", "\ntrue", done)
	term.press("disable_all 'u.*'\r", "(y/n)? ")
	term.press("y\r", "Done for 1 of 1 table", done)
	term.leave(ctrlD)

	// History outlasts the process, and holds no answers.
	term = openTerminal(t, cluster.Dir(), history)
	term.press(up+"\r", "(y/n)? ")
	term.press("n\r", done)
	term.leave("exit\r")
}
