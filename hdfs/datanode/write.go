package datanode

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/stoa-db/stoa/internal/disk"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

// writeBehind is how much a bulk write leaves dirty before it hands that to the
// disk. More would stall the logs' syncs.
const writeBehind = 1 << 20

// output is a file that is being filled from its start.
type output struct {
	file            vfs.File
	volume          *volume
	log, standby    bool
	written, queued int64
	listed          bool  // its name is durable
	failure         error // once set, what was not synced before is unknown
}

func (o *output) write(frames []byte) error {
	if o.failure == nil && len(frames) > 0 {
		if err := o.volume.spend(len(frames), o.log); err != nil {
			return err
		}
		_, o.failure = o.file.WriteAt(frames, o.written)
		o.written += int64(len(frames))
	}
	if o.failure == nil && o.written-o.queued >= writeBehind {
		_, o.failure = o.file.SyncTo(o.written) // which waits for what was queued before
		o.uncache(o.queued)
		o.queued = o.written
	}
	return o.volume.doubt(o.failure)
}

func (o *output) sync() error {
	if o.failure == nil {
		o.failure = o.file.SyncData()
		o.queued = o.written
		o.uncache(o.written)
	}
	return o.volume.doubt(o.failure)
}

func (o *output) uncache(length int64) {
	if o.standby {
		disk.Uncache(o.file, length)
	}
}

// Writer is the only way to extend a replica.
type Writer struct{ replica *replica }

// Create starts a new replica of a block. A log's goes into recycled space if
// there is any. The Writer must be closed.
func (d *DataNode) Create(h *hdfspb.WriteHeader) (*Writer, error) {
	s, id, log := d.store, h.Block, h.Log
	if s.tryReserve(id) != nil {
		return nil, errSealed(id)
	}
	defer s.release(id)
	switch _, err := s.get(id, 0); {
	case err == nil:
		return nil, errSealed(id)
	case !errors.Is(err, errNoReplica):
		return nil, err
	case !log && s.writers.Load() >= maxWriters:
		return nil, errs.New(errs.Busy, "node %s is writing %d blocks already; close some files", d.cfg.Self.Name, maxWriters)
	}
	v, err := s.choose()
	if err != nil {
		return nil, err
	}
	file, err := v.createFile(v.path(id, stateOpen), log)
	if err != nil {
		return nil, v.doubt(err)
	}
	r := &replica{store: s, volume: v, id: id, log: log, out: &output{file: file, volume: v, log: log, standby: h.Standby}}
	if _, err := s.swap(id, r); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s.writers.Add(1)
	return &Writer{r}, nil
}

func errSealed(id uint64) error {
	return errs.New(errs.Fenced, "block %d has been taken from its writer", id)
}

func (v *volume) createFile(path string, log bool) (vfs.File, error) {
	if log {
		select {
		case spare := <-v.spares:
			// The new name must be durable before the old content changes.
			if v.disk.Rename(spare, path) == nil && disk.SyncDir(v.disk, v.dir) == nil {
				return v.disk.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
			}
		default:
		}
	}
	return v.disk.Create(path, vfs.WriteCategoryUnspecified)
}

// Write appends whole frames and, if asked, makes the replica durable. It fails
// with errs.Fenced once the replica is settled.
func (w *Writer) Write(frames []byte, sync bool) error {
	r := w.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.out == nil {
		if _, err := r.store.get(r.id, 0); errors.Is(err, errStopped) {
			return err
		} else if r.volume.failed.Load() {
			return errs.New(errs.Unavailable, "the disk of %s has failed", r.volume.dir)
		}
		return errSealed(r.id)
	}
	if err := r.out.write(frames); err != nil || !sync {
		return err
	}
	return r.sync()
}

// Close settles the replica.
func (w *Writer) Close() { w.replica.settle() }

// sync needs r.mu.
func (r *replica) sync() error {
	if r.out.written > r.stored.Load() {
		if err := r.out.sync(); err != nil {
			return err
		}
	}
	if !r.out.listed {
		if err := disk.SyncDir(r.store.disk, r.volume.dir); err != nil {
			return r.volume.doubt(err)
		}
		r.out.listed = true
	}
	r.volume.used.Add(r.out.written - r.stored.Swap(r.out.written))
	return nil
}

// settle ends the writing of r, at the size that it can make durable. A crash
// may undo the renaming, but the next start then settles it again.
func (r *replica) settle() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.out == nil {
		return
	}
	s := r.store
	err := errors.Join(r.sync(), r.out.file.Close())
	renameErr := s.disk.Rename(r.path(), r.volume.settledPath(r.id, r.stored.Load()))
	r.named = renameErr == nil
	if err := r.volume.doubt(errors.Join(err, renameErr)); err != nil {
		s.logger.Error("the disk failed while a replica was written", "block", r.id, "error", err)
	}
	r.out = nil
	r.settled.Store(true)
	s.writers.Add(-1)
	s.changed(r.id)
}

// fence settles a replica and returns its valid frames up to the last place
// where the writer asked for a sync. Nothing beyond was ever acknowledged.
func (s *store) fence(id uint64) (*hdfspb.Extent, error) {
	r, err := s.get(id, 0)
	if err != nil {
		return nil, err
	}
	r.settle()
	survey, err := r.cachedSurvey()
	if err != nil {
		return nil, err
	}
	if r.corrupt.Load() {
		return nil, errs.New(errs.Corrupt, "the replica of block %d is damaged before its end", id)
	}
	return &hdfspb.Extent{Id: id, Length: survey.Whole.Offset, Stored: survey.Whole.Stored}, nil
}
