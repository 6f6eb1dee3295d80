package master

import (
	"maps"
	"sync"
	"time"

	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region"
)

// leaseWait outlasts a lease, with room for clocks that run at different rates.
const leaseWait = region.LeaseTerm + region.LeaseTerm/8

const findLeaderWait = 750 * time.Millisecond

// leases is what one leader has heard from the servers during its term.
type leases struct {
	mu      sync.Mutex
	servers map[uint64]*contact
}

type contact struct {
	// No lease of the server was asked for later than this. It starts when this
	// leader first sees the server, which is after any earlier leader's last renewal.
	latest   time.Time
	reports  map[[2]uint64]*tablepb.RegionReport // by region and epoch; nil until it has renewed here
	stopping bool
}

func (l *leases) contact(server uint64) *contact {
	if l.servers[server] == nil {
		l.servers[server] = &contact{latest: time.Now()}
	}
	return l.servers[server]
}

// inherit starts a server's wait from when the last leader fell silent, since a
// renewal is in the log before it is granted. It leaves time to find this leader.
func (l *leases) inherit(server uint64, silentSince time.Time) {
	l.servers[server] = &contact{latest: time.Now().Add(-min(time.Since(silentSince), leaseWait-findLeaderWait))}
}

// heard must come before the renewal is proposed.
func (l *leases) heard(req *tablepb.RenewRequest) {
	reports := make(map[[2]uint64]*tablepb.RegionReport, len(req.Regions))
	for _, r := range req.Regions {
		reports[[2]uint64{r.Region, r.Epoch}] = r
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.servers[req.Server] = &contact{time.Now(), reports, req.Stopping}
}

// lapsed reports whether every lease that the server has been given is over.
func (l *leases) lapsed(server uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.contact(server).latest) > leaseWait
}

// healthy reports whether the server is renewing on time.
func (l *leases) healthy(server *tablepb.Server) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.contact(server.Id)
	return !server.Revoked && c.reports != nil && time.Since(c.latest) < region.LeaseTerm
}

func (l *leases) stopping(server *tablepb.Server) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.contact(server.Id).stopping
}

func (l *leases) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.servers)
}

// attachReports gives each region its owner's last word on it. It holds up no renewal meanwhile.
func (l *leases) attachReports(tables ...[]regionView) {
	l.mu.Lock()
	servers := maps.Clone(l.servers) // a contact's reports never change
	l.mu.Unlock()
	for _, regions := range tables {
		for i, r := range regions {
			if c := servers[r.Server]; c != nil {
				regions[i].report = c.reports[[2]uint64{r.Id, r.Epoch}]
			}
		}
	}
}

// excuse gives every server a fresh wait, after a pause of the leader's own.
func (l *leases) excuse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.servers {
		c.latest = time.Now()
	}
}

func (l *leases) forgetEnded(inState func(uint64) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.servers, func(id uint64, _ *contact) bool { return !inState(id) })
}
