// Package store holds one region's cells in a Pebble, and is the only place that
// knows what cells mean. A read's result depends on the edits applied and the
// time, never on what has been flushed, compacted, packed or cached.
//
// It has no log: what Flush has not written is lost in a crash, and the caller
// applies it again.
package store

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// Config says which store to open.
type Config struct {
	FS         vfs.FS
	Dir        string
	Table      *tablepb.Table
	Start, End []byte // of its rows; a writable store discards any others that its files hold
	ReadOnly   bool
	Memtable   int64 // the most that one grows to; by default the engine's
}

// Store is one region's cells. It is safe for concurrent use from Begin until Close.
type Store struct {
	engine     *Engine
	cfg        Config
	db         *pebble.DB
	seat       pebble.CompactionScheduler
	opts       *pebble.Options
	salt       uint64
	id         atomic.Pointer[storeID] // nil while the row cache must not be used
	families   []*family
	everything *Query

	recording  sync.Mutex
	recorded   *tablepb.Rules // as in the rules file
	graceEnded bool

	applying    sync.Mutex // keeps a sweep's changes apart from edits
	applier     applier
	lastApplied uint64
	hasGaps     atomic.Bool
	littered    atomic.Bool
	unflushed   atomic.Int64
	heat        [2048]atomic.Uint32 // by row hash: writes since the last flush
	neverPack   bool                // for measuring the layout without packs
}

var hashSeed = maphash.MakeSeed()

func (s *Store) hash(row []byte) uint64 { return maphash.Bytes(hashSeed, row) ^ s.salt }

// Open opens a store, creating it if it is writable and new.
func (e *Engine) Open(ctx context.Context, cfg Config) (_ *Store, err error) {
	cfg.Memtable = cmp.Or(cfg.Memtable, e.budget.Memtable)
	s := &Store{engine: e, cfg: cfg, salt: rand.Uint64()}
	s.id.Store(new(storeID))
	for i, f := range cfg.Table.Families {
		s.families = append(s.families, newFamily(f, i))
	}
	s.applier.fresh = make([][]version, len(s.families))
	opts := e.options(cfg.FS, s.families, cfg.Memtable)
	s.opts, s.seat = opts, opts.Experimental.CompactionScheduler
	opts.ReadOnly, opts.DisableTableStats = cfg.ReadOnly, cfg.ReadOnly
	if err = s.precompile(); err != nil {
		return nil, err
	}
	if s.db, err = pebble.Open(cfg.Dir, opts); err != nil {
		return nil, err
	}
	if err = s.loadRules(ctx); err == nil && !cfg.ReadOnly {
		err = cmp.Or(s.trim(ctx, cfg.Start, cfg.End), s.removeDrafts())
	}
	if err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// Absorb copies in the rows of a neighbour's store, before Begin. Each keeps its
// own history, so the edits to come must be later than those of both.
func (s *Store) Absorb(ctx context.Context, other *Store) error {
	for _, f := range other.families {
		s.addPast(f.past)
		span := f.span(other.recorded.Start, other.recorded.End)
		it, err := other.db.NewIter(&pebble.IterOptions{LowerBound: span.Start, UpperBound: span.End})
		if err != nil {
			return err
		}
		for it.First(); it.Valid() && err == nil; it.Next() {
			err = s.db.Set(it.Key(), it.Value(), pebble.NoSync)
			if err == nil && s.unflushed.Add(int64(len(it.Key())+len(it.Value()))+memtableOverhead) > s.cfg.Memtable/2 {
				err = s.Flush(ctx)
			}
		}
		if err := errors.Join(err, it.Close()); err != nil {
			return err
		}
	}
	return s.Flush(ctx)
}

// trim cuts away the rows that a split left to the sibling.
func (s *Store) trim(ctx context.Context, start, end []byte) error {
	for _, f := range s.families {
		var foreign []pebble.KeyRange
		if len(start) > 0 {
			foreign = append(foreign, f.span(nil, start))
		}
		if len(end) > 0 {
			foreign = append(foreign, f.span(end, nil))
		}
		for _, span := range foreign {
			row, err := s.edgeRow(f, span, (*pebble.Iterator).First)
			if row != nil {
				err = s.db.Excise(ctx, span)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// edgeRow returns the first or last row in a span of f's keys, or nil.
func (s *Store) edgeRow(f *family, span pebble.KeyRange, edge func(*pebble.Iterator) bool) (row []byte, err error) {
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: span.Start, UpperBound: span.End})
	if err != nil {
		return nil, err
	}
	if edge(it) {
		row = appendUnescaped(nil, f.rowOf(it.Key()))
	}
	return row, it.Close()
}

// Flush writes every edit applied so far to files.
func (s *Store) Flush(ctx context.Context) error {
	s.unflushed.Store(0)
	done, err := s.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for i := range s.heat {
		s.heat[i].Store(0)
	}
	return nil
}

// Unflushed returns the memtable space taken since the last Flush began, roughly.
func (s *Store) Unflushed() int64 { return s.unflushed.Load() }

// Littered reports whether an edit since the last call may leave something for a Sweep.
func (s *Store) Littered() bool { return s.littered.Swap(false) }

// Usage is what a store holds.
type Usage struct {
	Stored int64 // bytes of files
	Arenas int64 // bytes of memtables, which only closing the store gives back
	// Behind says that compactions must not rest, and Overloaded that they or flushes are too far behind for more writes.
	Behind, Overloaded bool
}

// Usage takes some microseconds.
func (s *Store) Usage() Usage {
	const maxMemtables, maxSublevels = 3, 16
	m := s.db.Metrics()
	u := Usage{Arenas: int64(m.MemTable.Size + m.MemTable.ZombieSize)}
	for _, level := range m.Levels {
		u.Stored += level.TablesSize
	}
	u.Overloaded = int64(m.MemTable.Size) > maxMemtables*s.cfg.Memtable || m.Levels[0].Sublevels > maxSublevels
	u.Behind = m.Levels[0].Sublevels >= maxSublevels/2
	return u
}

// Close discards what is not flushed. It waits for running compactions.
func (s *Store) Close() error { return s.db.Close() }
