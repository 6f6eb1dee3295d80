package store

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"

	"github.com/stoa-db/stoa/internal/errs"
)

// appendRow appends one row's cells. Open puts the cursor on a family of it.
func (r *reader) appendRow(dst, row []byte, q *Query, now int64, open func(*selection) error) (_ []byte, err error) {
	if err := r.start(q, now, false, nil); err != nil {
		return nil, err
	}
	start := len(dst)
	r.startRow(row)
	for i := 0; i < len(q.selections) && !r.rowOver; i++ {
		if err := open(&q.selections[i]); err != nil {
			return nil, err
		}
		r.startFamily(&q.selections[i])
		var done bool
		if dst, done, err = r.appendFamily(dst, start+MaxRowBytes); err != nil || !done {
			return nil, cmp.Or(err, errRowTooLarge)
		}
	}
	return r.endRow(dst, start)
}

// GetCached is Get from the row cache alone. It never waits for a disk.
func (s *Store) GetCached(dst, row []byte, q *Query, now int64) (cells []byte, ok bool) {
	families, _ := s.engine.rows.lookUp(s.id.Load(), s.hash(row), row)
	for i := range q.selections {
		if q.raw || families == nil || !families[q.selections[i].index].serves(&q.selections[i]) {
			return dst, false
		}
	}
	r := readers.Get().(*reader)
	defer r.release()
	cells, err := r.appendRow(dst, row, q, now, func(f *selection) error {
		r.cursor.overPack(families[f.index].pack, nil)
		return nil
	})
	return cells, err == nil
}

// Get appends the cells of a row that q wants, as they are at one instant, and
// caches the row. Now is the region's clock.
func (s *Store) Get(dst, row []byte, q *Query, now int64) ([]byte, error) {
	id, hash := s.id.Load(), s.hash(row)
	known, ticket := s.engine.rows.lookUp(id, hash, row)
	families := make([]cachedFamily, len(s.families))
	copy(families, known)
	err := s.readRow(row, func(r *reader, open func(*family, []version)) (err error) {
		dst, err = r.appendRow(dst, row, q, now, func(sel *selection) (err error) {
			cached := &families[sel.index]
			switch open(sel.family, nil); {
			case q.raw || cached.state == vast || cached.state >= wide && !sel.whole:
				return nil
			case cached.state < wide:
				*cached, err = r.cacheable(sel.family, row, now, narrowBounds)
			default:
				*cached, err = r.cacheable(sel.family, row, now, s.engine.rows.maxLarge())
				if cached.state == narrow {
					cached.state = large
				} else {
					cached.state = vast
				}
			}
			if cached.serves(sel) {
				r.cursor.overPack(cached.pack, nil)
			} else {
				open(sel.family, nil)
			}
			return err
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	s.engine.rows.fill(id, hash, row, families, ticket)
	return dst, nil
}

// getAfter is Get as it will be once the pending edits to the row are applied.
func (s *Store) getAfter(pending []Edit, row []byte, q *Query, now int64) (cells []byte, err error) {
	fresh := make([][]version, len(s.families))
	for _, edit := range pending {
		if err := s.addVersions(fresh, edit); err != nil {
			return nil, err
		}
	}
	err = s.readRow(row, func(r *reader, open func(*family, []version)) (err error) {
		cells, err = r.appendRow(nil, row, q, now, func(f *selection) error {
			open(f.family, sorted(fresh[f.index]))
			return nil
		})
		return err
	})
	return cells, err
}

// CheckUnchanged fails if a row has an edit numbered seq or later.
func (s *Store) CheckUnchanged(row []byte, seq uint64) error {
	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	for _, f := range s.families {
		for it.SeekPrefixGE(appendPrefix(nil, f, row)); it.Valid() && err == nil; it.Next() {
			if _, born, _, _ := parseHeader(it.Value()); born.seq >= seq {
				err = errs.New(errs.RowInterrupted, "the row %.300q changed while its scan was interrupted; discard its pieces and read it again", row)
			}
		}
		err = cmp.Or(err, it.Error())
	}
	return cmp.Or(err, it.Close())
}

// readRow runs read at one instant. Open puts the reader's cursor on a family of the row.
func (s *Store) readRow(row []byte, read func(r *reader, open func(*family, []version)) error) error {
	it, err := s.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return err
	}
	r := readers.Get().(*reader)
	defer r.release()
	r.cursor.isHot = func() bool { return s.isHot(row) }
	err = read(r, func(f *family, fresh []version) {
		r.prefix = appendPrefix(r.prefix[:0], f, row)
		it.SeekPrefixGE(r.prefix)
		r.cursor.overRow(it, r.prefix, fresh)
	})
	return cmp.Or(err, it.Close())
}
