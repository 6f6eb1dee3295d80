//go:build !linux

package process

import "time"

func wakePolitely(bool) {}

func preferHugePages([]byte) {}

func setTimerSlack(time.Duration) {}
