package hdfs_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/hdfs/hdfstest"
)

func TestChecksumIsOfTheWholeFileAndKeepsThePosition(t *testing.T) {
	t.Parallel()
	c, data := hdfstest.Start(t, 1).Client(0), bytes.Repeat([]byte("0123456"), 500_001)
	write(t, c, "/f", data, hdfs.BlockSize(1<<20))
	f, err := c.Open(t.Context(), "/f")
	ok(t, err)
	ok(t, errOf(io.ReadFull(f, make([]byte, 100))))
	algorithm, sum, err := f.Checksum()
	ok(t, err)
	if got, want := fmt.Sprintf("%s %x", algorithm, sum), "MD5-of-2048MD5-of-512CRC32C 000002000000000000000800f6f2fffa8fc876d18a8c0220720b422d"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if rest, err := io.ReadAll(f); err != nil || !bytes.Equal(rest, data[100:]) {
		t.Errorf("then Read gave %d bytes, perhaps wrong ones, and %v", len(rest), err)
	}
}
