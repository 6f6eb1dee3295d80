package hbase

import (
	"container/list"
	"sync"
	"time"

	"github.com/stoa-db/stoa/internal/identity"
)

const (
	// scannerLease is what clients are told. A scanner is only a position, so it is kept for longer.
	scannerLease = time.Minute
	scannerLife  = 30 * time.Minute
	// Beyond this the idlest scanners go, and their clients open them again.
	maxScannerBytes = 32 << 20
	scannerOverhead = 1 << 10
)

// scanner is an open scan of one region.
type scanner struct {
	id, seq             uint64
	owner               identity.Caller
	source              source
	batch               int
	pageBytes           uint32
	ofMeta, wantsCursor bool

	early  *earlyPage
	weight int // the bytes of its query, roughly
	parked time.Time
}

func (s *scanner) bytes() int {
	if s.early != nil {
		return scannerOverhead + s.weight + s.early.bytes
	}
	return scannerOverhead + s.weight
}

// scanners is those that no call is using. Its zero value is ready.
type scanners struct {
	mu    sync.Mutex
	byID  map[uint64]*list.Element
	order list.List // idlest first
	bytes int
}

func (all *scanners) put(s *scanner) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for idlest := all.order.Front(); idlest != nil; idlest = all.order.Front() {
		if all.bytes+s.bytes() <= maxScannerBytes && time.Since(idlest.Value.(*scanner).parked) < scannerLife {
			break
		}
		all.remove(idlest)
	}
	if all.byID == nil {
		all.byID = map[uint64]*list.Element{}
	}
	s.parked, all.byID[s.id] = time.Now(), all.order.PushBack(s)
	all.bytes += s.bytes()
}

// weigh counts what a scanner's early page has turned out to hold.
func (all *scanners) weigh(s *scanner, early *earlyPage, bytes int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID[s.id] != nil { // and so it still has the page: no call gets past an unfinished one
		all.bytes += bytes - early.bytes
	}
	early.bytes = bytes
}

// hasRoom keeps early pages from pushing scanners out.
func (all *scanners) hasRoom() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.bytes < maxScannerBytes/2
}

// take returns nil if the owner has no such scanner, or a call has it.
func (all *scanners) take(id uint64, owner identity.Caller) *scanner {
	all.mu.Lock()
	defer all.mu.Unlock()
	if element := all.byID[id]; element != nil && element.Value.(*scanner).owner == owner {
		return all.remove(element)
	}
	return nil
}

func (all *scanners) remove(element *list.Element) *scanner {
	s := all.order.Remove(element).(*scanner)
	delete(all.byID, s.id)
	all.bytes -= s.bytes()
	return s
}
