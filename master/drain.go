package master

import (
	"cmp"
	"slices"

	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// Hosted counts the regions on a node.
func (m *Master) Hosted(nodeID string) (regions int) {
	m.cfg.Log.Peek(func() {
		for _, server := range m.servers.From("") {
			if server.Node.Id == nodeID {
				regions += m.counts.total[server.Id]
			}
		}
	})
	return regions
}

// Dismiss revokes a node's server, inside the command that retires the node. It is ended once its lease is over.
func (s *state) Dismiss(nodeID string) {
	for _, server := range s.servers.Values("") {
		if server.Node.Id == nodeID {
			s.revokeServer(server.Id)
		}
	}
}

func (s *state) leaving(server *tablepb.Server) bool { return s.files.Leaving(server.Node.Id) }

// drain moves regions off the servers that are leaving, whether or not the balancer is on.
func (p *planner) drain() {
	for _, regions := range p.tables {
		for i := range regions {
			r := &regions[i]
			if p.moves >= maxMoves || !slices.Contains(p.leaving, r.Server) || r.report == nil || r.Order != tablepb.Order_ORDER_SERVE {
				continue
			}
			// Of the servers with fewest of the table, one that has the blocks.
			homes := p.homes(r.Region)
			far := func(s *tablepb.Server) int {
				if slices.Contains(homes, s.Node.Id) {
					return 0
				}
				return 1
			}
			p.move(r, slices.MinFunc(p.servers, func(a, b *tablepb.Server) int {
				return cmp.Or(p.counts.count(a, r.Table)-p.counts.count(b, r.Table), far(a)-far(b), p.counts.lighter(r.Table)(a, b))
			}))
		}
	}
}
