package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/stoa-db/stoa/internal/cell"
)

// A family of a row is narrow, and may be packed and cached, within these bounds.
const (
	maxPackBytes = 16 << 10
	maxLooseKeys = 256
)

// bounds are the most of a family of a row that is condensed.
type bounds struct{ bytes, keys int }

var narrowBounds = bounds{maxPackBytes, maxLooseKeys}

var errTooWide = errors.New("the row cannot be packed")

// flagPlain marks a pack with one version of each column, and no cell TTL.
const flagPlain = 0x01

// pack is the puts of one family of one row that were visible at one moment. It
// stands for every put up to then, and no marker up to then affects it.
type pack struct {
	at      moment
	plain   bool
	cached  bool   // it is the row cache's, made under the family's present settings
	columns []byte // as they go on the wire
}

func appendPack(dst []byte, p pack) []byte {
	var flags byte
	if p.plain {
		flags = flagPlain
	}
	return append(binary.AppendUvarint(binary.AppendUvarint(append(dst, flags), p.at.seq), uint64(p.at.ms)), p.columns...)
}

func parsePack(value []byte) (pack, error) {
	flags, at, columns, ok := parseHeader(value)
	if !ok {
		return pack{}, errMalformed
	}
	return pack{at: at, plain: flags&flagPlain != 0, columns: columns}, nil
}

// condense packs the puts under the cursor that are visible at a moment, in the
// reader's scratch space. It fails with errTooWide if the family of the row is
// past the bounds, or keeps a deleted cell. See sees each loose key.
func (r *reader) condense(f *family, row []byte, at moment, most bounds, see func(key []byte, v *version)) (pack, error) {
	c, j := &r.cursor, &r.judge
	p := pack{at: at, plain: true, columns: slices.Grow(r.scratch[:0], len(c.pack.columns))}
	defer func() { r.scratch = p.columns }()
	if c.onlyPack() && c.pack.plain && len(f.past) == 0 {
		p.columns = append(p.columns, c.pack.columns...)
		return p, nil
	}
	keys := 0
	c.visit = func(key []byte, v *version) bool {
		see(key, v)
		keys++
		return keys <= most.keys && len(v.Value) <= most.bytes
	}
	var w cell.ColumnWriter
	j.startFamily(c, f, row, at)
	for v := c.next(); v != nil; v = c.next() {
		if j.enter(v); j.decide(v) != alive {
			continue
		}
		if len(p.columns)+len(v.Qualifier)+len(v.Value) > most.bytes || j.visibleUpTo != math.MaxInt64 {
			return pack{}, errTooWide
		}
		p.columns = w.Append(p.columns, &v.Cell)
		p.plain = p.plain && j.living == 1 && v.TTL == 0
	}
	return p, c.err
}

// cacheable condenses the family under the cursor for the row cache, as narrow or else as wide.
func (r *reader) cacheable(f *family, row []byte, now int64, most bounds) (cachedFamily, error) {
	cached := cachedFamily{state: narrow}
	p, err := r.condense(f, row, afterAll(now), most, func(_ []byte, v *version) {
		if v.Kind != cell.Put {
			cached.markedBelow = max(cached.markedBelow, v.Timestamp+1)
		}
	})
	if errors.Is(err, errTooWide) {
		return cachedFamily{state: wide}, nil
	}
	cached.pack = pack{at: moment{ms: now}, plain: p.plain, cached: true, columns: bytes.Clone(p.columns)}
	return cached, err
}
