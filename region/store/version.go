package store

import (
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/errs"
)

// moment is a point in a region's history. Its clock never runs backwards, so
// ms and seq never disagree.
type moment struct {
	ms  int64
	seq uint64
	// step is negative for an alter, which has no number of its own and comes just before the edit numbered seq.
	step int
}

var never = moment{ms: math.MaxInt64, seq: math.MaxUint64}

func (m moment) before(o moment) bool {
	return m.ms < o.ms || m.ms == o.ms && (m.seq < o.seq || m.seq == o.seq && m.step < o.step)
}

func (m moment) compare(o moment) int {
	return cmp.Or(cmp.Compare(m.ms, o.ms), cmp.Compare(m.seq, o.seq), cmp.Compare(m.step, o.step))
}

func earlier(a, b moment) moment {
	if b.before(a) {
		return b
	}
	return a
}

// version is a stored cell or marker. Its family is known from where it lies.
type version struct {
	cell.Cell
	born    moment // when it arrived; for a packed one, when it was packed
	stamped bool   // its timestamp is the server's
	slot    bool
	packed  bool
}

// The first byte of a loose key's value.
const (
	kindBits    = 0x07
	flagStamped = 0x08
	flagTTL     = 0x10
	flagAhead   = 0x20 // stamped, but not with the time of its arrival
)

var errMalformed = errs.New(errs.Corrupt, "a stored cell is malformed")

// appendLooseFront appends what comes before the cell's own value.
func appendLooseFront(dst []byte, v *version) []byte {
	flags := byte(v.Kind)
	if v.stamped && v.Timestamp == v.born.ms {
		flags |= flagStamped
	} else if v.stamped {
		flags |= flagAhead
	}
	if v.TTL != 0 {
		flags |= flagTTL
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(append(dst, flags), v.born.seq), uint64(v.born.ms))
	if flags&flagStamped == 0 {
		dst = binary.AppendUvarint(dst, uint64(v.Timestamp))
	}
	if v.TTL != 0 {
		dst = binary.AppendUvarint(dst, uint64(v.TTL.Milliseconds()))
	}
	return dst
}

// parseHeader reads the flags and the moment that begin every value.
func parseHeader(value []byte) (flags byte, at moment, rest []byte, ok bool) {
	if len(value) == 0 {
		return 0, moment{}, nil, false
	}
	seq, rest, seqOK := cell.CutUvarint(value[1:])
	ms, rest, msOK := cell.CutUvarint(rest)
	return value[0], moment{ms: int64(ms), seq: seq}, rest, seqOK && msOK
}

// parseLoose reads a loose key's value.
func parseLoose(v *version, value []byte) error {
	flags, born, rest, ok := parseHeader(value)
	timestamp, ttl := uint64(born.ms), uint64(0)
	if ok && flags&flagStamped == 0 {
		timestamp, rest, ok = cell.CutUvarint(rest)
	}
	if ok && flags&flagTTL != 0 {
		ttl, rest, ok = cell.CutUvarint(rest)
	}
	if !ok {
		return errMalformed
	}
	v.Cell = cell.Cell{Qualifier: v.Qualifier, Value: rest, Kind: cell.Kind(flags & kindBits), TTL: time.Duration(ttl) * time.Millisecond}.At(int64(timestamp))
	v.born, v.stamped = born, flags&(flagStamped|flagAhead) != 0
	return nil
}
