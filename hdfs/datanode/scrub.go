package datanode

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/retry"
)

const (
	// DefaultScrubRate is how many bytes a second the scrubber reads.
	DefaultScrubRate = 8 << 20
	// Opening a file counts as reading this much.
	seekBytes = 64 << 10
	// After a pass the scrubber rests this many times as long as it took, within bounds.
	scrubRest                  = 20
	minScrubRest, maxScrubRest = 10 * time.Second, 24 * time.Hour
)

// pacer holds one goroutine to so many bytes a second. Zero is no limit.
type pacer struct {
	ctx  context.Context
	rate int64
	due  time.Time
}

func (p *pacer) spend(bytes int) error {
	if p.rate == 0 {
		return p.ctx.Err()
	}
	if lately := time.Now().Add(-50 * time.Millisecond); p.due.Before(lately) {
		p.due = lately
	}
	p.due = p.due.Add(time.Duration(bytes) * time.Second / time.Duration(p.rate))
	return retry.Sleep(p.ctx, time.Until(p.due))
}

// scrubReader reads a replica through a descriptor of its own, which retiring the replica does not close.
type scrubReader struct {
	replica *replica
	file    io.ReaderAt
	pace    *pacer
}

func (s scrubReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := s.pace.spend(max(len(p), seekBytes)); err != nil {
		return 0, err
	}
	n, err := s.file.ReadAt(p, offset)
	s.replica.mu.Lock()
	defer s.replica.mu.Unlock()
	if s.replica.gone { // checked after the read, since its file may have become another log's meanwhile
		return 0, errNoReplica
	}
	return n, err
}

// scrub reads every replica again and again, so that damage is found while other replicas are sound.
// Each pass has an order of its own, so restarts leave none unread for long.
func (d *DataNode) scrub(ctx context.Context) {
	pace := &pacer{ctx: ctx, rate: d.cfg.ScrubRate}
	for rest := d.cfg.ScrubRest; retry.Sleep(ctx, rest) == nil; {
		began := time.Now()
		for _, r := range d.store.all() {
			if r.settled.Load() && !r.corrupt.Load() && ctx.Err() == nil {
				_ = r.verify(pace) // what it finds is reported
			}
		}
		rest = min(max(scrubRest*time.Since(began), d.cfg.ScrubRest), maxScrubRest)
	}
}

// verify checks the file that the replica's name now leads to.
func (r *replica) verify(pace *pacer) error {
	r.mu.Lock()
	file, err := r.openFile()
	r.mu.Unlock()
	if err == nil {
		_, err = r.scan(scrubReader{r, file, pace})
		err = errors.Join(err, file.Close())
	}
	if err = r.blame(err); r.corrupt.Load() {
		return errs.New(errs.Corrupt, "the replica of block %d fails its checksums", r.id)
	}
	return err
}

// scan checks every durable frame. If one is bad it marks r corrupt, and the survey covers those before.
func (r *replica) scan(file io.ReaderAt) (*block.Survey, error) {
	stored := r.stored.Load()
	survey, err := block.Scan(file, r.id, stored)
	if err == nil && survey.Valid.Stored < stored {
		_ = r.blame(errs.New(errs.Corrupt, "only %d of its %d bytes are valid", survey.Valid.Stored, stored))
	}
	return survey, r.blame(err)
}
