//go:build !linux

package process

func wakePolitely(bool) {}

func preferHugePages([]byte) {}
