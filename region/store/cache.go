package store

import (
	"bytes"
	"sync"
	"sync/atomic"
)

const (
	cacheShards   = 64
	entryOverhead = 160 // bytes: the entry, its map slot and its slice headers
)

// rowCache holds rows, condensed, for all of a node's stores. Writes go
// through it, so it is never stale. TTLs are applied on each read.
type rowCache struct {
	shards   [cacheShards]cacheShard
	capacity atomic.Int64 // of one shard
}

// cacheShard's lock is also held while a write commits to Pebble, so that a row
// changes in both at one instant.
type cacheShard struct {
	sync.Mutex
	rows   map[uint64]*cachedRow // by hash
	bytes  int
	writes [256]uint32 // by hash: a fill is dropped if this moved since its miss
}

type cachedRow struct {
	store    *storeID
	key      []byte
	families []cachedFamily // by family index; replaced, never modified
	bytes    int
	used     bool
}

// storeID is unique to a store from one opening or ingest to the next, so its rows die with it.
type storeID struct{ _ byte }

type familyState uint8

const (
	unknown familyState = iota
	narrow              // cached, and kept up to date by writes
	wide                // not cached, unless it is read whole again
	large               // cached for reads of it all, until it is written
	vast                // not worth another try at condensing
)

// maxLarge keeps a shard from having room for only a row or two.
func (c *rowCache) maxLarge() bounds {
	bytes := int(min(c.capacity.Load()/4, 2<<20))
	return bounds{bytes, bytes / 16}
}

type cachedFamily struct {
	state familyState
	pack  pack
	// markedBelow is above the timestamp of every marker, which the pack leaves out.
	markedBelow int64
}

func (c cachedFamily) serves(sel *selection) bool {
	return c.state == narrow || c.state == large && sel.whole
}

func (c *rowCache) shard(hash uint64) *cacheShard { return &c.shards[hash%cacheShards] }

func (s *cacheShard) writesTo(hash uint64) *uint32 { return &s.writes[hash/cacheShards%256] }

// find needs the lock.
func (s *cacheShard) find(store *storeID, hash uint64, key []byte) *cachedRow {
	if row := s.rows[hash]; row != nil && row.store == store && bytes.Equal(row.key, key) {
		return row
	}
	return nil
}

// lookUp returns what is cached of a row, and a ticket for fill.
func (c *rowCache) lookUp(store *storeID, hash uint64, key []byte) (families []cachedFamily, ticket uint32) {
	s := c.shard(hash)
	s.Lock()
	defer s.Unlock()
	if row := s.find(store, hash, key); row != nil {
		families, row.used = row.families, true
	}
	return families, *s.writesTo(hash)
}

// fill caches what was read after lookUp, unless the row may have been written since.
func (c *rowCache) fill(store *storeID, hash uint64, key []byte, families []cachedFamily, ticket uint32) {
	s := c.shard(hash)
	s.Lock()
	defer s.Unlock()
	if store == nil || *s.writesTo(hash) != ticket {
		return
	}
	if s.rows == nil {
		s.rows = map[uint64]*cachedRow{}
	}
	if old := s.rows[hash]; old != nil {
		s.bytes -= old.bytes
	}
	row := &cachedRow{store: store, key: bytes.Clone(key)}
	s.rows[hash] = row
	c.set(s, row, families)
}

// set needs the lock.
func (c *rowCache) set(s *cacheShard, row *cachedRow, families []cachedFamily) {
	s.bytes -= row.bytes
	row.families, row.bytes = families, entryOverhead+len(row.key)
	for _, f := range families {
		row.bytes += 64 + cap(f.pack.columns)
	}
	s.bytes += row.bytes
	s.evict(int(c.capacity.Load()))
}

func (c *rowCache) resize(bytes int64) {
	c.capacity.Store(bytes / cacheShards)
	for i := range c.shards {
		s := &c.shards[i]
		s.Lock()
		s.evict(int(bytes / cacheShards))
		s.Unlock()
	}
}

// evict needs the lock. It works as CLOCK does, with the map's random order for a hand.
func (s *cacheShard) evict(capacity int) {
	for s.bytes > capacity {
		for hash, victim := range s.rows {
			if victim.used {
				victim.used = false
				continue
			}
			delete(s.rows, hash)
			if s.bytes -= victim.bytes; s.bytes <= capacity {
				break
			}
		}
	}
}
