package datanode

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/disk"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// offline is a data node without a network.
func offline(t rapid.TB, d disk.FS, dir string) *DataNode {
	s, err := openStore(Config{Disk: d, Dirs: []string{dir}, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	return &DataNode{store: s, masters: make(chan []string, 1), copies: make(chan *hdfspb.CopyOrder, 1)}
}

// appender writes a log of one repeated byte.
type appender struct {
	*Writer
	end block.Position
}

func create(t rapid.TB, d *DataNode, id uint64) *appender {
	w, err := d.Create(&hdfspb.WriteHeader{Block: id, Log: true})
	must(t, err)
	must(t, w.Write(nil, true))
	return &appender{Writer: w}
}

func (a *appender) append(size int, sync bool) error {
	var frames []byte
	frames, a.end = block.Append(nil, a.replica.id, a.end, bytes.Repeat([]byte{'x'}, size), block.AfterSync|block.BeforeSync)
	return a.Write(frames, sync)
}

func readAll(t rapid.TB, d *DataNode, extent *hdfspb.Extent) {
	got := make([]byte, extent.Length)
	for at := 0; at < len(got); {
		n, err := d.ReadAt(extent, got[at:], int64(at))
		must(t, err)
		at += n
	}
	if bytes.Count(got, []byte{'x'}) != len(got) {
		t.Fatal("read wrong bytes")
	}
}

func TestCrashKeepsSyncedAppendsAndFencesForGood(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mem := vfs.NewCrashableMem()
		d := offline(t, mem, "/b")
		if rapid.Bool().Draw(t, "recycled") {
			must(t, create(t, d, 1).append(minSpareSize, true))
			must(t, d.store.remove(1))
		}
		log := create(t, d, 2)
		for _, size := range rapid.SliceOfN(rapid.IntRange(1, 9000), 0, 5).Draw(t, "synced") {
			must(t, log.append(size, true))
		}
		acked := log.end
		must(t, log.append(rapid.IntRange(1, 20000).Draw(t, "unsynced"), false))
		if rapid.Bool().Draw(t, "fenced first") {
			_, err := d.store.fence(2)
			must(t, err)
			acked = log.end
		}

		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		d = offline(t, mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 60, RNG: rng}), "/b")
		extent, err := d.store.fence(2)
		must(t, err)
		if extent.Length != acked.Offset && extent.Length != log.end.Offset {
			t.Fatalf("got %d bytes, want %d or %d", extent.Length, acked.Offset, log.end.Offset)
		}
		readAll(t, d, extent)
		if _, err := d.Create(&hdfspb.WriteHeader{Block: 2, Log: true}); !errors.Is(err, errs.Fenced) {
			t.Fatalf("the old writer got %v", err)
		}
	})
}

func TestRecyclingOnARealDisk(t *testing.T) {
	dir := t.TempDir()
	d := offline(t, vfs.Default, dir)
	must(t, create(t, d, 1).append(3*writeBehind, true))
	must(t, d.store.remove(1))
	d.store.close()

	d = offline(t, vfs.Default, dir)
	log := create(t, d, 2)
	must(t, log.append(10000, true))
	d.store.close()
	if err := log.append(1, true); !errors.Is(err, errs.Unavailable) {
		t.Fatalf("an append to a stopped node gave %v", err)
	}

	d = offline(t, vfs.Default, dir)
	defer d.store.close()
	extent, err := d.store.fence(2)
	must(t, err)
	readAll(t, d, extent)
	info, err := vfs.Default.Stat(d.store.volumes()[0].settledPath(2, extent.Stored))
	if must(t, err); extent.Length != 10000 || info.Size() < 3*writeBehind {
		t.Fatalf("got %d bytes in a file of %d", extent.Length, info.Size())
	}
}

func TestDescriptorsAreBounded(t *testing.T) {
	d := offline(t, vfs.NewMem(), "/b")
	const blocks = maxReaders + 50
	extent := func(id uint64) *hdfspb.Extent {
		return &hdfspb.Extent{Id: id, Length: 1, Stored: block.StoredSize(1), Uniform: true}
	}
	for id := range uint64(blocks) {
		log := create(t, d, id)
		must(t, log.append(1, true))
		log.Close()
		readAll(t, d, extent(id))
	}
	readAll(t, d, extent(0))
	open := 0
	for _, r := range d.store.replicas {
		if r.in != nil {
			open++
		}
	}
	if open != maxReaders {
		t.Fatalf("%d files are open", open)
	}
}

func TestOrdersOfASucceededLeaderAreRefused(t *testing.T) {
	d := offline(t, vfs.NewMem(), "/b")
	create(t, d, 1).Close()
	for _, step := range []struct {
		orders       *hdfspb.Orders
		obeyed, kept bool
	}{
		{&hdfspb.Orders{Term: 5}, true, true},
		{&hdfspb.Orders{Term: 4, Delete: []uint64{1}}, false, true},
		{&hdfspb.Orders{Term: 5, Delete: []uint64{1}}, true, false},
	} {
		if obeyed, kept := d.obey(step.orders), d.store.replicas[1] != nil; obeyed != step.obeyed || kept != step.kept {
			t.Fatalf("%v: obeyed is %v and kept is %v", step.orders, obeyed, kept)
		}
	}
}

func TestAnotherFormatIsRefused(t *testing.T) {
	mem := vfs.NewMem()
	must(t, disk.WriteFile(mem, "/"+formatFile, []byte("stoa blocks 2\n")))
	if _, err := openStore(Config{Disk: mem, Dirs: []string{"/"}}); !errors.Is(err, errs.Invalid) {
		t.Fatalf("got %v", err)
	}
}

func TestADirectoryIsNotMadeAgainBeneathAnUnmountedDisk(t *testing.T) {
	dir := t.TempDir()
	here, err := vfs.Default.Stat(dir)
	must(t, err)
	elsewhere, err := vfs.Default.Stat(os.DevNull)
	must(t, err)
	wiped := &mount{dir: filepath.Join(dir, "disk", "blocks"), device: new(here.DeviceID())}
	unmounted := &mount{dir: wiped.dir, device: new(elsewhere.DeviceID())}
	if a, b := wiped.checkMounted(vfs.Default), unmounted.checkMounted(vfs.Default); a != nil || !errors.Is(b, fs.ErrNotExist) {
		t.Errorf("a wiped directory gave %v, and an unmounted one %v", a, b)
	}
}
