//go:build !linux

package shell

func wakeWrites() {}
