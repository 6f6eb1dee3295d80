package store

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/stoa-db/stoa/internal/cell"
)

const (
	// minPackCells is the least number of cells in one write that repays reading the row.
	minPackCells = 4
	// foldEvery is how many writes that add a key a row takes before it is folded.
	foldEvery = 32
	// hotWrites is how many writes since a flush make seeking past a slot worthwhile.
	hotWrites = 200
	// memtableOverhead is what Pebble's skiplist adds to each key, roughly, and mostOverhead what Pebble allows for.
	memtableOverhead, mostOverhead = 48, 200
)

// pooledBatch has Pebble reuse the buffers of large writes too, since fresh memory is dear.
var pooledBatch = pebble.WithMaxRetainedSizeBytes(4 << 20)

// applier is Apply's state and buffers.
type applier struct {
	fresh      [][]version // the edit's cells, by family
	ordered    []version
	key, value []byte
	churn      [1024]uint8 // by row hash: writes that added a key
}

// Apply makes an edit visible, atomically. Edits are applied one at a time, in
// order. After a crash, any suffix of them may be applied again.
func (s *Store) Apply(e Edit) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	a, hash := &s.applier, s.hash(e.Row)
	s.lastApplied = e.Last()
	defer a.reset()
	if err := s.addVersions(a.fresh, e); err != nil {
		return err
	}
	batch := s.db.NewBatch(pooledBatch)
	for i, f := range s.families {
		if len(a.fresh[i]) == 0 {
			continue
		}
		if len(f.gaps) > 0 && slices.ContainsFunc(a.fresh[i], func(v version) bool { return v.Kind == cell.Put }) {
			f.notePut(e.Row)
		}
		s.writeFamily(a, batch, f, e, hash, s.readRow)
	}
	// A batch that is large for the memtable is kept as it is until the flush, with all the room that it was lent.
	if int64(batch.Len())+int64(batch.Count())*mostOverhead > s.cfg.Memtable/3 {
		_ = batch.SetRepr(bytes.Clone(batch.Repr())) // its own bytes are valid
	}
	s.unflushed.Add(int64(batch.Len()) + int64(batch.Count())*memtableOverhead)
	s.heat[hash%uint64(len(s.heat))].Add(1)
	return errors.Join(s.commit(batch, hash, e), batch.Close())
}

// rowReader is readRow, or a stand-in for it.
type rowReader func(row []byte, read func(r *reader, open func(*family, []version)) error) error

// writeFamily adds to batch the keys for an edit's fresh versions in one family.
func (s *Store) writeFamily(a *applier, batch *pebble.Batch, f *family, e Edit, hash uint64, readRow rowReader) {
	fresh := a.fresh[f.index]
	if f.TtlSeconds != 0 || slices.ContainsFunc(fresh, func(v version) bool { return !v.slot || v.TTL != 0 }) {
		s.littered.Store(true)
	}
	folded := !s.neverPack && a.worthFolding(fresh, hash) && a.fold(batch, f, e, readRow)
	a.key = appendPrefix(a.key[:0], f, e.Row)
	prefix := len(a.key)
	// Of two puts to one slot the later must be written last, so this is not in sorted order.
	for i := range fresh {
		if v := &fresh[i]; !folded || v.Kind != cell.Put {
			a.key, a.value = appendSuffix(a.key[:prefix], v), appendLooseFront(a.value[:0], v)
			set := batch.SetDeferred(len(a.key), len(a.value)+len(v.Value))
			copy(set.Key, a.key)
			copy(set.Value[copy(set.Value, a.value):], v.Value)
			_ = set.Finish() // only an indexed batch can fail
		}
	}
}

func (a *applier) reset() {
	clear(a.ordered)
	for i, versions := range a.fresh {
		if clear(versions); cap(versions) > 1024 {
			versions = nil
		}
		a.fresh[i] = versions[:0]
	}
	if cap(a.value) > 64<<10 {
		a.value = nil
	}
}

func (s *Store) isHot(row []byte) bool {
	return s.heat[s.hash(row)%uint64(len(s.heat))].Load() > hotWrites
}

// worthFolding says yes to a write of many small cells, which are cheaper as
// one value, and now and then to a row that is collecting versions and markers.
func (a *applier) worthFolding(fresh []version, hash uint64) bool {
	size, addsKey := 0, false
	for i := range fresh {
		size += len(fresh[i].Qualifier) + len(fresh[i].Value)
		addsKey = addsKey || !fresh[i].slot
	}
	if size > maxPackBytes {
		return false
	}
	churn := &a.churn[hash%uint64(len(a.churn))]
	if addsKey {
		*churn++
	}
	return len(fresh) >= minPackCells || addsKey && *churn%foldEvery == 0
}

// fold adds to batch what replaces the row's puts in f, the edit's among them,
// with one pack, and removes repeated markers. It does nothing, and returns false,
// if the row is wide or cannot be read: loose keys are always right.
func (a *applier) fold(batch *pebble.Batch, f *family, e Edit, readRow rowReader) bool {
	a.ordered = append(a.ordered[:0], a.fresh[f.index]...)
	return nil == readRow(e.Row, func(r *reader, open func(*family, []version)) error {
		open(f, sorted(a.ordered))
		// A replay may find the row's future in the store, and must leave it there.
		if r.cursor.ceiling = e.Last(); r.cursor.pack.at.seq > e.Last() {
			return nil
		}
		var spent [][]byte
		var kept version
		p, err := r.condense(f, e.Row, moment{ms: e.Time, seq: e.Last()}, narrowBounds, func(key []byte, v *version) {
			if v.Kind == cell.Put || !f.KeepDeletedCells && len(f.past) == 0 && kept.outdoes(v) {
				spent = append(spent, bytes.Clone(key))
			} else {
				kept = *v
				kept.Qualifier = bytes.Clone(v.Qualifier)
			}
		})
		if err != nil {
			return err
		}
		// Even an empty pack is kept, or a replay could bring back a put without what hid it.
		a.value = appendPack(a.value[:0], p)
		a.key = appendPrefix(a.key[:0], f, e.Row)
		_ = batch.Set(a.key, a.value, nil)
		for _, key := range spent {
			_ = batch.Delete(key, nil)
		}
		return nil
	})
}

// outdoes reports whether marker m masks every future put that other, which sorts after it, would.
func (m *version) outdoes(other *version) bool {
	return m.Kind == other.Kind && m.stamped == other.stamped && other.born.before(m.born) &&
		bytes.Equal(m.Qualifier, other.Qualifier) && (!m.Kind.Exact() || m.Timestamp == other.Timestamp)
}

// commit changes Pebble and the row cache at one instant.
func (s *Store) commit(batch *pebble.Batch, hash uint64, e Edit) error {
	shard := s.engine.rows.shard(hash)
	shard.Lock()
	defer shard.Unlock()
	*shard.writesTo(hash)++
	if err := batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	row := shard.find(s.id.Load(), hash, e.Row)
	if row == nil {
		return nil
	}
	families := slices.Clone(row.families)
	for i, fresh := range s.applier.fresh {
		if len(fresh) > 0 && families[i].state == narrow {
			families[i] = families[i].after(s.families[i], fresh, e.Time)
		} else if len(fresh) > 0 && families[i].state == large {
			families[i] = cachedFamily{}
		}
	}
	s.engine.rows.set(shard, row, families)
	return nil
}

// after returns what to cache once fresh is written at now. Where markers are
// involved, or the cached TTLs have run ahead, that is left to the next read.
func (c cachedFamily) after(f *family, fresh []version, now int64) cachedFamily {
	if c.pack.at.ms > now || slices.ContainsFunc(fresh, func(v version) bool { return v.Kind != cell.Put || v.Timestamp < c.markedBelow }) {
		return cachedFamily{}
	}
	r := readers.Get().(*reader)
	defer r.release()
	r.cursor.overPack(c.pack, sorted(fresh))
	next, err := r.cacheable(f, nil, now, narrowBounds)
	if err != nil {
		return cachedFamily{}
	}
	next.markedBelow = c.markedBelow
	return next
}
