package master

import (
	"cmp"
	"slices"

	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// counts is how many regions each server has. It holds no zeros.
type counts struct {
	total   map[uint64]int            // by server
	ofTable map[uint64]map[uint64]int // by table, then server
}

func newCounts() counts { return counts{map[uint64]int{}, map[uint64]map[uint64]int{}} }

func (c counts) add(server, table uint64, n int) {
	if c.ofTable[table] == nil {
		c.ofTable[table] = map[uint64]int{}
	}
	for _, byServer := range []map[uint64]int{c.total, c.ofTable[table]} {
		if byServer[server] += n; byServer[server] == 0 {
			delete(byServer, server)
		}
	}
	if len(c.ofTable[table]) == 0 {
		delete(c.ofTable, table)
	}
}

func (c counts) count(server *tablepb.Server, table uint64) int { return c.ofTable[table][server.Id] }

// lighter orders servers by their share of a table, and then of all tables.
func (c counts) lighter(table uint64) func(a, b *tablepb.Server) int {
	share := c.ofTable[table]
	return func(a, b *tablepb.Server) int {
		return cmp.Or(share[a.Id]-share[b.Id], c.total[a.Id]-c.total[b.Id])
	}
}

// load is the servers that may take more regions, with the state's own counts.
type load struct {
	servers []*tablepb.Server // in id order
	counts
}

func (s *state) load() *load {
	l := &load{slices.DeleteFunc(s.servers.Values(""), (*tablepb.Server).GetRevoked), s.counts}
	if staying := slices.DeleteFunc(slices.Clone(l.servers), s.leaving); len(staying) > 0 {
		l.servers = staying
	}
	return l
}

// place chooses a server for a region of table, which counts there once it is stored.
// It prefers the nodes that hold the region's blocks, and of those the first. It
// returns zero if there is no server.
func (l *load) place(table uint64, homes []string) uint64 {
	candidates := l.servers
	for _, preferred := range [][]string{homes, homes[:min(1, len(homes))]} {
		near := slices.DeleteFunc(slices.Clone(candidates), func(s *tablepb.Server) bool { return !slices.Contains(preferred, s.Node.Id) })
		if len(near) > 0 {
			candidates = near
		}
	}
	if len(candidates) == 0 {
		return 0
	}
	return slices.MinFunc(candidates, l.lighter(table)).Id
}
