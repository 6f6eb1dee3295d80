package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"math/bits"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/retry"
)

// A sweep commits, renews its iterator and rests after this many rows.
const sweepRows = 2000

// Horizon is a point in a store's history that no replay will go back beyond.
type Horizon struct {
	Seq  uint64 // every edit up to it is flushed for good
	Time int64  // no later edit has an earlier time
}

// sweep removes what was hidden at its horizon. No result depends on it, so it is not logged.
type sweep struct {
	*Store
	*reader
	at moment

	incomplete    bool // it passed over a row that has been packed since, or kept a marker that needs past settings
	changes       []change
	kept, removed int64     // bytes
	expiring      [64]int64 // bytes kept, by the bit length of their remaining milliseconds
}

// change is to a key that still has the sequence number guard, or to any if that is zero.
type change struct {
	key, value []byte // no value deletes the key
	guard      uint64
}

// Sweep removes the cells and markers that were spent at a horizon after Begin,
// and gives their space back. It returns when it will next be worth running, or
// zero. With urgent, it does not rest and rewrites every file. One runs at a time.
// If ctx ends, the store may never compact again, and must be closed.
func (s *Store) Sweep(ctx context.Context, h Horizon, urgent bool) (next int64, err error) {
	w := &sweep{Store: s, reader: readers.Get().(*reader), at: moment{ms: h.Time, seq: h.Seq + 1}}
	defer w.release()
	if w.cursor.scanning = true; urgent {
		s.engine.compactions.hurried.Add(1)
		defer s.engine.compactions.hurried.Add(-1)
	}
	for _, f := range s.families {
		kept, removed := w.kept, w.removed
		for span := f.span(nil, nil); span.Start != nil; {
			began := time.Now()
			if span.Start, err = w.someRows(f, span); err != nil {
				return 0, err
			}
			rest := time.Since(began)
			if urgent {
				rest = 0
			}
			if err := cmp.Or(ctx.Err(), retry.Sleep(ctx, rest)); err != nil {
				return 0, err
			}
		}
		if urgent || 10*(w.removed-removed) > w.kept-kept {
			if err := s.rewrite(ctx, f); err != nil {
				return 0, err
			}
		}
	}
	if w.removed > 0 {
		if err := s.Flush(ctx); err != nil {
			return 0, err
		}
	}
	if !w.incomplete { // with all that they hid gone for good, past settings decide nothing more
		err = s.forgetPast()
	}
	return w.nextDue(), err
}

// rewrite compacts all of a family's files. Pebble would leave alone those that
// nothing overlaps, so two deletes of keys that no row has span them all.
func (s *Store) rewrite(ctx context.Context, f *family) error {
	first, last := []byte(f.key), append([]byte(f.key), bytes.Repeat([]byte{0xff}, 16)...)
	if err := errors.Join(s.db.Delete(first, pebble.NoSync), s.db.Delete(last, pebble.NoSync)); err != nil {
		return err
	}
	if err := s.Flush(ctx); err != nil {
		return err
	}
	// Pebble keeps a compaction that it has picked after the call is cancelled, and
	// panics if it is then allowed to run it. So the store gives up its seat first.
	unseated, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { s.seat.Unregister(); cancel() })()
	return s.db.Compact(unseated, first, last, false)
}

// someRows sweeps the first rows of span, and returns where the rest begins, or nil.
func (w *sweep) someRows(f *family, span pebble.KeyRange) (rest []byte, err error) {
	it, err := w.db.NewIter(&pebble.IterOptions{LowerBound: span.Start, UpperBound: span.End})
	if err != nil {
		return nil, err
	}
	it.First()
	for rows := 0; it.Valid() && rows < sweepRows && err == nil; rows++ {
		w.prefix = append(w.prefix[:0], it.Key()[:escapedLen(it.Key())]...)
		w.cursor.overRow(it, w.prefix, nil)
		err = w.oneRow(f)
	}
	if it.Valid() {
		rest = bytes.Clone(it.Key())
	}
	if err := cmp.Or(err, it.Close()); err != nil {
		return nil, err
	}
	return rest, w.commit()
}

func (w *sweep) oneRow(f *family) error {
	c, j := &w.cursor, &w.judge
	defer c.leaveRow()
	c.ceiling = w.at.seq - 1
	newer := c.pack.at.seq > c.ceiling
	if w.incomplete = w.incomplete || newer; newer || c.onlyPack() && c.pack.plain && len(c.pack.columns) > 0 && !f.expires() {
		w.kept += int64(len(c.pack.columns))
		return c.err
	}
	c.visit = func(_ []byte, v *version) bool {
		if c.inPack(v) {
			w.remove(v)
		}
		return true
	}
	w.key = appendUnescaped(w.key[:0], f.rowOf(w.prefix))
	j.startFamily(c, f, w.key, w.at)
	repacked := c.pack
	repacked.columns = nil
	var columns cell.ColumnWriter
	for v := c.next(); v != nil; v = c.next() {
		j.enter(v)
		verdict, ends := j.decide(v), int64(math.MaxInt64)
		if v.Kind != cell.Put {
			if spent := j.markerOf(v).spent; w.at.before(spent) {
				verdict, ends, w.incomplete = alive, spent.ms, w.incomplete || j.needsPast(v)
			}
		} else if ttl := leastTTL(v.TTL.Milliseconds(), int64(f.TtlSeconds)*1000); ttl > 0 && v.Timestamp < math.MaxInt64-ttl {
			ends = v.Timestamp + ttl + 1
		}
		if verdict != alive {
			w.remove(v)
			continue
		}
		if w.kept += sizeOf(v); ends > w.at.ms && ends != math.MaxInt64 {
			w.expiring[bits.Len64(uint64(ends-w.at.ms))] += sizeOf(v)
		}
		if v.packed {
			repacked.columns = columns.Append(repacked.columns, &v.Cell)
		}
	}
	if guard := c.pack.at.seq; guard != 0 && len(repacked.columns) == 0 {
		w.changes, w.removed = append(w.changes, change{bytes.Clone(w.prefix), nil, guard}), w.removed+int64(len(w.prefix))
	} else if !bytes.Equal(repacked.columns, c.pack.columns) {
		w.changes = append(w.changes, change{bytes.Clone(w.prefix), appendPack(nil, repacked), guard})
	}
	return c.err
}

func leastTTL(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func sizeOf(v *version) int64 { return int64(len(v.Qualifier)+len(v.Value)) + 16 }

func (w *sweep) remove(v *version) {
	if w.removed += sizeOf(v); v.packed {
		return
	}
	c := change{key: appendSuffix(bytes.Clone(w.prefix), v)}
	if v.slot {
		c.guard = v.born.seq
	}
	w.changes = append(w.changes, c)
}

// commit makes whole rows' changes at once, since a hidden cell may be all that hides another.
func (w *sweep) commit() error {
	if len(w.changes) == 0 {
		return nil
	}
	w.applying.Lock()
	defer w.applying.Unlock()
	batch := w.db.NewBatch()
	defer func() { _ = batch.Close() }()
	for _, c := range w.changes {
		// If no edit at all has come since the horizon, no key has been overwritten.
		if c.guard != 0 && w.lastApplied >= w.at.seq {
			if seq, err := w.seqAt(c.key); err != nil {
				return err
			} else if seq != c.guard {
				continue
			}
		}
		if c.value == nil {
			_ = batch.Delete(c.key, nil) // only an indexed batch can fail
		} else {
			_ = batch.Set(c.key, c.value, nil)
		}
	}
	w.changes = nil
	return batch.Commit(pebble.NoSync)
}

// seqAt returns the sequence number of a key's value, or zero if it has none.
func (s *Store) seqAt(key []byte) (uint64, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	_, at, _, _ := parseHeader(value)
	return at.seq, closer.Close()
}

// nextDue returns a time by which a tenth of what was kept, or all that ever will, has expired.
func (w *sweep) nextDue() (due int64) {
	var expired int64
	for length, bytes := range w.expiring[:48] {
		if bytes > 0 && 10*expired < w.kept {
			expired, due = expired+bytes, w.at.ms+1<<length
		}
	}
	return due
}
