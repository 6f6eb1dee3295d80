package shell

import "golang.org/x/sys/unix"

// wakeWrites ends the wait of a write to a full terminal. Ctrl-C empties the terminal,
// but with echo off Linux does not tell the writer. Stopping and starting the output does.
func wakeWrites() {
	for _, action := range []int{unix.TCOOFF, unix.TCOON} {
		_ = unix.IoctlSetInt(unix.Stdout, unix.TCXONC, action) // a terminal that is gone has no writers
	}
}
