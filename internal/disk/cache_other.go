//go:build !linux

package disk

import "github.com/cockroachdb/pebble/v2/vfs"

// Uncache does nothing on this system.
func Uncache(vfs.File, int64) {}
