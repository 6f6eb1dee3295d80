package disk

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// Uncache lets the system reuse the memory of those of a file's first bytes that have reached the disk.
func Uncache(f vfs.File, length int64) {
	if f.Fd() != vfs.InvalidFd && length > 0 {
		_ = unix.Fadvise(int(f.Fd()), 0, length, unix.FADV_DONTNEED) // it is only advice
	}
}
