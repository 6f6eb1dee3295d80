package store

import (
	"bytes"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/stoa-db/stoa/internal/cell"
)

// The sources that a cursor merges.
const (
	fromPack = iota
	fromSlot
	fromLoose
	fromFresh
	sources
)

// stepsPerSeek is how many keys can be stepped over in the time of one seek.
const stepsPerSeek = 8

// cursor yields the versions of one family of one row in compareVersions order,
// whether they lie in the pack, under loose keys, or only in memory.
type cursor struct {
	pack    pack
	ceiling uint64 // stored versions after this sequence number are passed over
	// visit, if set, sees each loose key up to the ceiling, and may end the row early.
	visit func(key []byte, v *version) bool
	// isHot makes the cursor seek past a row's slots. Pebble's Next walks every
	// overwritten value in the memtable, and a hot row has thousands.
	isHot    func() bool
	hot      bool
	scanning bool // it spans rows, rather than being held to one by SeekPrefixGE

	it      *pebble.Iterator
	prefix  []byte
	inRow   bool // it is at a loose key of this row
	columns cell.ColumnReader
	fresh   []version

	heads   [sources]version
	loaded  [sources]bool
	last    int // the source of the version last returned
	started bool
	err     error

	packBuf, slotBuf, qualifierBuf, keyBuf []byte
}

// overPack starts on a pack in memory, and on fresh versions, which must be in order.
func (c *cursor) overPack(p pack, fresh []version) {
	c.pack, c.fresh, c.it, c.inRow = p, fresh, nil, false
	c.ceiling, c.visit = math.MaxUint64, nil
	c.started, c.err = false, nil
}

// overRow starts where it is, which must be the first key at or after prefix.
func (c *cursor) overRow(it *pebble.Iterator, prefix []byte, fresh []version) {
	c.overPack(pack{}, fresh)
	c.it, c.prefix = it, prefix
	if c.arrive(it.Valid()); c.inRow && len(it.Key()) == len(prefix) {
		c.packBuf = append(c.packBuf[:0], it.Value()...)
		c.pack, c.err = parsePack(c.packBuf)
		c.arrive(it.Next())
	}
	c.hot = c.inRow && c.isHot != nil && c.isHot()
}

// overStoredPack starts on a row whose only key holds this value.
func (c *cursor) overStoredPack(value []byte) {
	c.overPack(pack{}, nil)
	c.packBuf = append(c.packBuf[:0], value...)
	c.pack, c.err = parsePack(c.packBuf)
}

// onlyPack reports that the pack is all there is, and is still unread.
func (c *cursor) onlyPack() bool { return !c.started && !c.inRow && len(c.fresh) == 0 && c.err == nil }

func (c *cursor) arrive(valid bool) {
	if c.inRow = valid && bytes.HasPrefix(c.it.Key(), c.prefix); !valid && c.err == nil {
		c.err = c.it.Error()
	}
}

// seek moves to the first key of the row at or after key.
func (c *cursor) seek(key []byte) {
	if c.scanning {
		c.arrive(c.it.SeekGE(key))
	} else {
		c.arrive(c.it.SeekPrefixGE(key))
	}
}

// next returns the next version, which is valid until the next call, or nil.
func (c *cursor) next() *version {
	if !c.started {
		c.started, c.loaded = true, [sources]bool{}
		c.columns = cell.ReadColumns(c.pack.columns)
		c.advance(fromPack)
		c.advance(fromFresh)
		c.loadLoose()
	} else if c.last >= 0 {
		c.advance(c.last)
	}
	c.last = -1
	for i := range c.heads {
		if c.loaded[i] && (c.last < 0 || compareVersions(&c.heads[i], &c.heads[c.last]) < 0) {
			c.last = i
		}
	}
	if c.last < 0 || c.err != nil {
		return nil
	}
	return &c.heads[c.last]
}

func (c *cursor) advance(source int) {
	head := &c.heads[source]
	c.loaded[source] = false
	switch source {
	case fromPack:
		if c.columns.More() && c.err == nil {
			c.err = c.columns.Next(&head.Cell)
			head.born, head.packed, c.loaded[source] = c.pack.at, true, true
		}
	case fromFresh:
		for len(c.fresh) > 0 && !c.loaded[source] {
			*head, c.fresh = c.fresh[0], c.fresh[1:]
			c.loaded[source] = !c.inPack(head)
		}
	case fromSlot:
		c.parkSlot()
	case fromLoose:
		c.step()
		c.loadLoose()
	}
}

func (c *cursor) inPack(v *version) bool { return v.Kind == cell.Put && v.born.seq <= c.pack.at.seq }

// step moves past the key of the loose head.
func (c *cursor) step() {
	if c.heads[fromLoose].slot && c.hot {
		c.keyBuf = append(append(c.keyBuf[:0], c.it.Key()...), 0)
		c.seek(c.keyBuf)
	} else {
		c.arrive(c.it.Next())
	}
}

func (c *cursor) loadLoose() {
	head := &c.heads[fromLoose]
	for c.loaded[fromLoose] = false; c.inRow && c.err == nil; c.step() {
		key := c.it.Key()
		c.qualifierBuf = parseSuffix(head, key[len(c.prefix):], c.qualifierBuf)
		if c.err = parseLoose(head, c.it.Value()); c.err != nil || head.born.seq > c.ceiling {
			continue
		}
		if c.visit != nil && !c.visit(key, head) {
			c.err = errTooWide
		} else if !c.inPack(head) {
			c.loaded[fromLoose] = true
			c.parkSlot()
			return
		}
	}
}

// parkSlot sets a slot aside, since its key comes first in its column whatever its timestamp.
func (c *cursor) parkSlot() {
	if loose := &c.heads[fromLoose]; c.loaded[fromLoose] && loose.slot && !c.loaded[fromSlot] {
		slot := &c.heads[fromSlot]
		c.slotBuf = append(append(c.slotBuf[:0], loose.Qualifier...), loose.Value...)
		*slot, c.loaded[fromSlot] = *loose, true
		slot.Qualifier, slot.Value = c.slotBuf[:len(loose.Qualifier)], c.slotBuf[len(loose.Qualifier):]
		c.advance(fromLoose)
	}
}

// skipTo passes over the columns before qualifier. The family's markers must have been read.
func (c *cursor) skipTo(qualifier []byte) {
	behind := func(source int) bool {
		return c.loaded[source] && c.err == nil && bytes.Compare(c.heads[source].Qualifier, qualifier) < 0
	}
	for _, source := range [...]int{fromPack, fromFresh} {
		for behind(source) {
			c.advance(source)
		}
	}
	if behind(fromSlot) {
		c.loaded[fromSlot] = false
	}
	if behind(fromLoose) {
		c.keyBuf = appendColumnSuffix(append(c.keyBuf[:0], c.prefix...), qualifier)
		c.seek(c.keyBuf)
		c.loadLoose()
	} else {
		c.parkSlot()
	}
	c.last = -1
}

// leaveRow moves a scan's iterator to the first key of the next row.
func (c *cursor) leaveRow() {
	for steps := 0; c.inRow && !c.hot && steps < stepsPerSeek; steps++ {
		c.arrive(c.it.Next())
	}
	if c.inRow {
		c.keyBuf = comparer.ImmediateSuccessor(c.keyBuf[:0], c.prefix)
		c.seek(c.keyBuf)
	}
}
