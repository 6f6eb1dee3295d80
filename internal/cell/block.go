package cell

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/stoa-db/stoa/internal/errs"
)

// The three levels of a block. docs/formats.md has the details.
//
//	rows    = { section named by the row key, holding cells }
//	cells   = { section named by the family, holding columns }
//	columns = { flags qualifier [timestamp] [ttl] value }
//	section = name u32(length) content
//
// A section can be skipped or copied without looking inside it.

const (
	kindBits      = 0x07
	flagTimestamp = 0x08 // has one: the previous cell's, unless flagNewTime
	flagNewTime   = 0x10
	flagTTL       = 0x20
	knownFlags    = 0x3f
)

// ErrMalformed is the error for bytes that are not a block.
var ErrMalformed = errs.New(errs.Corrupt, "malformed cell block")

// Section is a section being appended to a buffer.
type Section struct{ start, content int }

// OpenSection starts a section. Append its content, then Close it.
func OpenSection[Name string | []byte](dst []byte, name Name) ([]byte, Section) {
	start := len(dst)
	dst = append(binary.AppendUvarint(dst, uint64(len(name))), name...)
	dst = append(dst, 0, 0, 0, 0)
	return dst, Section{start, len(dst)}
}

// Close ends the section at the end of dst, or removes it if it is empty.
func (s Section) Close(dst []byte) []byte {
	if len(dst) == s.content {
		return dst[:s.start]
	}
	binary.BigEndian.PutUint32(dst[s.content-4:], uint32(len(dst)-s.content))
	return dst
}

// NextSection splits the first section off block.
func NextSection(block []byte) (name, content, rest []byte, err error) {
	name, rest, ok := CutBytes(block)
	if !ok || len(rest) < 4 {
		return nil, nil, nil, ErrMalformed
	}
	end := 4 + uint64(binary.BigEndian.Uint32(rest))
	if end > uint64(len(rest)) {
		return nil, nil, nil, ErrMalformed
	}
	return name, rest[4:end:end], rest[end:], nil
}

// AppendBytes appends b after its length.
func AppendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

// CutBytes reverses AppendBytes.
func CutBytes(src []byte) (b, rest []byte, ok bool) {
	if len(src) > 0 && src[0] < 0x80 && int(src[0]) < len(src) { // most are short
		end := 1 + int(src[0])
		return src[1:end:end], src[end:], true
	}
	length, rest, ok := CutUvarint(src)
	if !ok || length > uint64(len(rest)) {
		return nil, nil, false
	}
	return rest[:length:length], rest[length:], true
}

// CutUvarint reverses binary.AppendUvarint.
func CutUvarint(src []byte) (n uint64, rest []byte, ok bool) {
	if len(src) > 0 && src[0] < 0x80 {
		return uint64(src[0]), src[1:], true
	}
	n, size := binary.Uvarint(src)
	return n, src[max(size, 0):], size > 0
}

// ColumnWriter appends the cells of one family section. Its zero value starts one.
type ColumnWriter struct{ timestamp int64 }

// Append appends c, without its family.
func (w *ColumnWriter) Append(dst []byte, c *Cell) []byte {
	flags := byte(c.Kind)
	if c.HasTimestamp() {
		flags |= flagTimestamp
		if c.Timestamp != w.timestamp {
			flags |= flagNewTime
			w.timestamp = c.Timestamp
		}
	}
	if c.TTL != 0 {
		flags |= flagTTL
	}
	dst = AppendBytes(append(dst, flags), c.Qualifier)
	if flags&flagNewTime != 0 {
		dst = binary.AppendUvarint(dst, uint64(c.Timestamp))
	}
	if flags&flagTTL != 0 {
		dst = binary.AppendUvarint(dst, uint64(c.TTL.Milliseconds()))
	}
	return AppendBytes(dst, c.Value)
}

// ColumnReader reverses ColumnWriter.
type ColumnReader struct {
	rest      []byte
	timestamp int64
}

// ReadColumns reads the content of a family section.
func ReadColumns(content []byte) ColumnReader { return ColumnReader{rest: content} }

// More reports whether a cell remains.
func (r *ColumnReader) More() bool { return len(r.rest) > 0 }

// Left returns how many bytes remain.
func (r *ColumnReader) Left() int { return len(r.rest) }

// Next sets all of c but its family. Its slices point into the block.
func (r *ColumnReader) Next(c *Cell) error {
	flags := r.rest[0]
	qualifier, rest, ok := CutBytes(r.rest[1:])
	timestamp, ttl := uint64(r.timestamp), uint64(0)
	if ok && flags&flagNewTime != 0 {
		timestamp, rest, ok = CutUvarint(rest)
	}
	if ok && flags&flagTTL != 0 {
		ttl, rest, ok = CutUvarint(rest)
	}
	if ok {
		c.Value, rest, ok = CutBytes(rest)
	}
	if !ok || flags > knownFlags || timestamp >= math.MaxInt64 || ttl > uint64(math.MaxInt64/time.Millisecond) {
		return ErrMalformed
	}
	r.rest, r.timestamp = rest, int64(timestamp)
	c.Qualifier, c.Kind, c.TTL = qualifier, Kind(flags&kindBits), time.Duration(ttl)*time.Millisecond
	if flags&flagTimestamp != 0 {
		c.Timestamp, c.atZero = r.timestamp, r.timestamp == 0
	} else {
		c.Timestamp, c.atZero = 0, false
	}
	return nil
}

// AppendCells appends cells in the order given.
func AppendCells(dst []byte, cells []Cell) []byte {
	for i := 0; i < len(cells); {
		var section Section
		var w ColumnWriter
		family := cells[i].Family
		dst, section = OpenSection(dst, family)
		for ; i < len(cells) && cells[i].Family == family; i++ {
			dst = w.Append(dst, &cells[i])
		}
		dst = section.Close(dst)
	}
	return dst
}

// AppendRow appends one row to a block of rows.
func AppendRow(dst, key []byte, cells []Cell) []byte {
	dst, row := OpenSection(dst, key)
	return row.Close(AppendCells(dst, cells))
}

// Decoder reverses AppendCells. Reusing one spares allocating family names.
type Decoder struct{ families [4]string }

// Cells appends the cells of block to dst. Their slices point into block.
func (d *Decoder) Cells(dst []Cell, block []byte) ([]Cell, error) {
	for i := 0; len(block) > 0; i++ {
		name, content, rest, err := NextSection(block)
		if err != nil {
			return nil, err
		}
		family := &d.families[i%len(d.families)]
		if *family != string(name) {
			*family = string(name)
		}
		for r := ReadColumns(content); r.More(); {
			dst = append(dst, Cell{Family: *family})
			if err := r.Next(&dst[len(dst)-1]); err != nil {
				return nil, err
			}
		}
		block = rest
	}
	return dst, nil
}
