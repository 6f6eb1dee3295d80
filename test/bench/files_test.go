//go:build compat

package bench

import (
	"cmp"
	cryptorand "crypto/rand"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/test/peer"
)

// These are also in java/files/Files.java.
const mebibytes, callers, listed = 256, 16, 2000

// fileMeasures have what one operation counts for.
var fileMeasures = map[string]struct {
	title, unit string
	each        float64
}{
	"write":       {"Write a file of 256 MiB", "MiB/s", mebibytes},
	"read":        {"Read it, from the page cache", "MiB/s", mebibytes},
	"random-read": {"Read 4 KiB at random", "reads/s", 1},
	"create":      {"Create files of 1 KiB", "files/s", 1},
	"list":        {"List 2,000 files", "entries/s", listed},
}

func recordFiles(side peer.Side, name string, rate float64) {
	m := fileMeasures[name]
	measure{Name: "files-" + name, Title: m.title, Unit: m.unit, Target: 2}.record(side, rate*m.each)
}

func files(b *testing.B) {
	afresh(b, func(b *testing.B, side peer.Side) {
		if side == peer.StoaSide {
			timeFiles(b, hdfs.Over(peer.StartStoa(b).DB.Link()))
			return
		}
		cluster := peer.StartHDFS(b, peer.Settings{"dfs.datanode.synconclose": "true"}) // as Stoa does
		cp := peer.Jars(b, "server").Compile(b, "java/files").Configure(b, peer.Settings{"fs.defaultFS": cluster.NameNode})
		for line := range strings.Lines(peer.Output(b, cp.Java(b, "-Xmx1g", "Files", fmt.Sprint(int(runTime.Seconds())), fmt.Sprint(mebibytes)))) {
			var name string
			var rate float64
			if _, err := fmt.Sscan(line, &name, &rate); err == nil {
				recordFiles(side, name, rate)
			}
		}
	})
}

// timeFileCall repeats an operation on some goroutines for a run, of which the first half warms up.
func timeFileCall(b *testing.B, name string, callers int, operation func(n int64) error) {
	calls := slices.Repeat([]func(int64) error{operation}, callers)
	repeat(b, *runTime/2, calls)
	w := repeat(b, *runTime/2, calls)
	recordFiles(peer.StoaSide, name, w.operations/w.seconds)
}

func timeFiles(b *testing.B, files *hdfs.Client) {
	ctx, large := b.Context(), make([]byte, 1<<20)
	_, _ = cryptorand.Read(large) // it never fails
	timeFileCall(b, "write", 1, func(int64) error {
		w, err := files.Create(ctx, "/large")
		if err != nil {
			return err
		}
		for i := 0; i < mebibytes && err == nil; i++ {
			_, err = w.Write(large)
		}
		return cmp.Or(err, w.Close())
	})
	timeFileCall(b, "read", 1, func(int64) error {
		f, err := files.Open(ctx, "/large")
		for i := 0; i < mebibytes && err == nil; i++ {
			_, err = io.ReadFull(f, large)
		}
		return err
	})
	f, err := files.Open(ctx, "/large")
	check(b, err)
	timeFileCall(b, "random-read", callers, func(int64) error {
		_, err := f.ReadAt(make([]byte, 4096), rand.Int64N(f.Size()-4096))
		return err
	})
	timeFileCall(b, "create", callers, func(n int64) error { return files.WriteFile(ctx, fmt.Sprint("/small/", n), large[:1024]) })
	for i := range listed {
		check(b, files.WriteFile(ctx, fmt.Sprint("/listed/", i), nil))
	}
	timeFileCall(b, "list", 4, func(int64) error {
		entries, err := files.List(ctx, "/listed")
		if err == nil && len(entries) != listed {
			err = fmt.Errorf("listed %d files", len(entries))
		}
		return err
	})
}
