package wal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/hdfs/hdfstest"
	"github.com/stoa-db/stoa/internal/errs"
)

const server, region = 7, 3

// rig is a log on node 0 of three, with one region's records.
type rig struct {
	*testing.T
	*hdfstest.Cluster
	log       *Log[uint64]
	committed chan uint64
	ended     chan struct{}
	err       error
	stop      func()
	seq       uint64
}

func start(t *testing.T, segmentBytes int64) *rig {
	r := &rig{T: t, Cluster: hdfstest.Start(t, 3), committed: make(chan uint64, 1000), ended: make(chan struct{})}
	r.Claim(Dir(server), 1, "")
	ctx, cancel := context.WithCancel(context.Background())
	r.stop = func() { cancel(); <-r.ended }
	var err error
	r.log, err = Open[uint64](ctx, Config{
		Files: r.Client(0).As(hdfs.Claim{Dir: Dir(server), Epoch: 1}), Server: server, SegmentBytes: segmentBytes,
		Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(r.ended)
		r.err = r.log.Run(ctx, func(seqs []uint64) {
			for _, seq := range seqs {
				r.committed <- seq
			}
		})
	}()
	t.Cleanup(r.stop)
	return r
}

func dataOf(seq uint64) []byte { return bytes.Repeat(fmt.Append(nil, seq, ","), 100) }

// write appends n records, and returns the log's failure or nil once they have committed.
func (r *rig) write(n int) error {
	first := r.seq + 1
	for range n {
		r.seq++
		r.log.Append(Record{Region: region, Epoch: 1, Seq: r.seq, Data: dataOf(r.seq)[:1]}, dataOf(r.seq)[1:], r.seq)
	}
	for want := first; want <= r.seq; want++ {
		select {
		case got := <-r.committed:
			if got != want {
				r.Fatalf("record %d committed when %d was due", got, want)
			}
		case <-r.ended:
			return r.err
		}
	}
	return nil
}

func (r *rig) mustWrite(n int) {
	r.Helper()
	if err := r.write(n); err != nil {
		r.Fatal(err)
	}
}

// replay checks that the log holds first to last, with no gap.
func (r *rig) replay(from int, first, last uint64) {
	r.Helper()
	next := first
	err := Replay(r.Context(), r.Client(from), server, func(record Record) error {
		if record.Seq > next || !bytes.Equal(record.Data, dataOf(record.Seq)) || record.Region != region {
			return fmt.Errorf("got record %d with %d bytes when %d was due", record.Seq, len(record.Data), next)
		}
		next = max(next, record.Seq+1)
		return nil
	})
	if err != nil || next != last+1 {
		r.Fatalf("replay reached %d, want %d: %v", next-1, last, err)
	}
}

func (r *rig) segments() int {
	entries, err := r.Client(0).List(r.Context(), Dir(server))
	if err != nil {
		r.Fatal(err)
	}
	return len(entries)
}

func TestCommittedRecordsSurviveAPowerCut(t *testing.T) {
	r := start(t, 4<<10)
	for range 30 {
		r.mustWrite(5)
	}
	r.stop()
	r.PowerCut()
	r.replay(1, 1, r.seq)
}

func TestALogRollsPastAFailedReplica(t *testing.T) {
	for name, fault := range map[string]func(*hdfstest.Cluster, int){"dead": (*hdfstest.Cluster).Stop, "frozen": (*hdfstest.Cluster).Freeze} {
		t.Run(name, func(t *testing.T) {
			r := start(t, 1<<20)
			r.mustWrite(10)
			fault(r.Cluster, 2)
			r.mustWrite(10)
			r.stop()
			r.Stop(0) // so only one node has everything
			r.Thaw(2)
			r.Restart(2)
			r.replay(1, 1, r.seq)
		})
	}
}

func TestNothingCommitsOnceReplayHasBegun(t *testing.T) {
	r := start(t, 1<<20)
	r.mustWrite(10)
	r.Claim(Dir(server), 2, "")
	r.replay(1, 1, 10)
	if err := r.write(1); !errors.Is(err, errs.Fenced) {
		t.Fatalf("a write after the replay ended with %v, want the log fenced", err)
	}
	r.replay(2, 1, 10)
}

func TestFlushedSegmentsGoAndTheRestStay(t *testing.T) {
	r := start(t, 1<<10)
	r.Await("many segments", func() bool { r.mustWrite(10); return r.segments() > 5 })
	flushed := r.seq
	r.mustWrite(1)
	if _, behind := r.log.Backlog(1 << 10); !slices.Contains(behind, region) {
		t.Errorf("regions behind are %v, want %d", behind, region)
	}
	r.log.Flushed(region, flushed)
	r.Await("removal", func() bool { return r.segments() <= 3 })
	r.stop()
	r.Claim(Dir(server), 2, "")
	var seqs []uint64
	if err := Replay(t.Context(), r.Client(1), server, func(record Record) error { seqs = append(seqs, record.Seq); return nil }); err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(seqs, r.seq) || slices.Contains(seqs, 1) {
		t.Errorf("after flushing %d the log holds %v", flushed, seqs)
	}
}

func FuzzSegmentsCutAnywhereYieldAPrefix(f *testing.F) {
	f.Add([]byte("some data"), uint(20))
	f.Add([]byte(segmentHeader+"\x00\x00\x00\x02\xff\xff"), uint(0))
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		if err := readSegment(bytes.NewReader(data), func(Record) error { return nil }); err != nil && !errors.Is(err, errs.Corrupt) {
			t.Fatalf("arbitrary bytes gave %v", err)
		}
		first := appendRecord([]byte(segmentHeader), Record{1, 2, 3, data}, nil)
		both := appendRecord(slices.Clone(first), Record{1, 2, 4, nil}, data)
		length, want := int(cut%uint(len(both)+1)), 0
		if length >= len(first) {
			want = 1 + length/len(both)
		}
		err := readSegment(bytes.NewReader(both[:length]), func(r Record) error {
			if want--; !bytes.Equal(r.Data, data) {
				t.Errorf("record %d came back as %q", r.Seq, r.Data)
			}
			return nil
		})
		if err != nil || want != 0 {
			t.Errorf("cut at %d of %d: %d records missing, error %v", length, len(both), want, err)
		}
	})
}

func TestAnIdleLogLeavesADeadReplica(t *testing.T) {
	r := start(t, 1<<20)
	r.mustWrite(1)
	r.Stop(2)
	r.Await("the first segment to be closed, so that it can be copied", func() bool {
		entries, err := r.Client(0).List(t.Context(), Dir(server))
		return err == nil && !entries[0].Open
	})
}
