package node

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/gateway/api"
	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/hdfs/datanode"
	"github.com/stoa-db/stoa/hdfs/namenode"
	"github.com/stoa-db/stoa/internal/access"
	"github.com/stoa-db/stoa/internal/access/users"
	"github.com/stoa-db/stoa/internal/connect"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/member"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/apipb"
	"github.com/stoa-db/stoa/internal/pb/clusterpb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/internal/rpc"
	"github.com/stoa-db/stoa/internal/telemetry"
	"github.com/stoa-db/stoa/master"
	"github.com/stoa-db/stoa/region"
)

// The namespace, and replies that clients have yet to read, may take one part in this many of a node's memory.
const namespaceShare, replyShare = 4, 16

// parts is everything in one process, wired together and not yet running.
type parts struct {
	cfg     Config
	home    *home
	self    *pb.Node
	server  *rpc.Server
	replies *rpc.Backlog
	// Leases and metadata do not share connections with blocks, so that they never wait behind them.
	control  *connect.Link
	bulkPool *rpc.Pool
	masters  atomic.Pointer[[]string] // addresses, as last heard

	gossip     *member.Group
	log        *consensus.Log
	guard      *access.Guard
	users      *users.Service
	meter      *telemetry.Meter
	roster     *roster
	departures *departures
	names      *namenode.NameNode
	files      *hdfs.Client
	tables     *client.Client
	master     *master.Master
	regions    *region.Server

	renewAt time.Time // not before, after a failure
	notices []string
	runners []func(context.Context) error // each runs until its context ends
}

// assemble opens what it must on disk. If it fails, the runners still have to be run to release that.
func (p *parts) assemble() (err error) {
	cfg, h := p.cfg, p.home
	p.self, p.server = h.self(), rpc.NewServer(h.port, h.cred)
	p.guard = &access.Guard{Audit: access.NewAudit(h.disk, h.path(auditFile), p.self.Name, cfg.Logger)}
	p.server.Guard, p.meter = p.guard, telemetry.NewMeter(cfg.SlowRequest, cfg.Logger)
	p.masters.Store(new(slices.Clone(h.settings.Masters)))
	p.control = connect.NewLink(cfg.Dial, h.cred, p.seeds)
	p.bulkPool = rpc.NewPool(cfg.Dial, h.cred.TLS())
	p.tables = client.Over(connect.NewLink(cfg.Dial, h.cred, p.seeds))
	p.replies, p.control.Pool.Trace = &rpc.Backlog{Limit: h.settings.Memory / replyShare}, cfg.Trace
	leader := p.control.Leader

	if p.gossip, err = member.New(member.Config{Self: p.self, Server: p.server, Pool: p.control.Pool, Seeds: p.seeds, Logger: cfg.Logger}); err != nil {
		return err
	}
	p.log = consensus.New(consensus.Config{
		Self: p.self, Disk: h.disk, Dir: h.path(raftDir), Founder: h.authority != nil, Recover: cfg.Recover,
		Server: p.server, Pool: p.control.Pool, Leader: leader, Now: cfg.Now, Logger: cfg.Logger,
	})
	p.names = namenode.New(namenode.Config{
		Log: p.log, Server: p.server, Pool: p.control.Pool, Suspect: p.gossip.Suspect,
		Grace: cfg.Grace, Memory: h.settings.Memory / namespaceShare, Now: cfg.Now, Logger: cfg.Logger,
	})
	p.roster = newRoster(p.log, p.names.Namespace(), p.gossip.Alive, cfg.Now)
	p.users = users.New(users.Config{Log: p.log, Guard: p.guard, Server: p.server, Pool: p.control.Pool, Leader: leader, Alive: p.gossip.Alive, Authority: p.roster.issuer})
	p.departures = newDepartures(p)
	p.log.Recruit(func() []consensus.Candidate { return p.candidates(p.gossip.Alive()) }, masterGrace)
	clusterpb.RegisterDoorServer(p.server.For(identity.Nobody), joining{clusterpb.NewRosterClient(leader)})
	clusterpb.RegisterRosterServer(p.server.For(identity.Node), p.roster)
	clusterpb.RegisterProcessServer(p.server.For(identity.Node), monitor{p})
	clusterpb.RegisterAdminServer(p.server.For(identity.Admin), monitor{p})
	clusterpb.RegisterMonitorServer(p.server.For(identity.User), monitor{p})
	clusterpb.RegisterRecordsServer(p.server.For(identity.User), monitor{p})
	apipb.RegisterTablesServer(p.server.For(identity.User), api.Server{Client: p.tables})
	p.server.Describe()

	blocks, err := datanode.Open(datanode.Config{
		Self: p.self, Disk: h.disk, Dirs: h.blockDirs(), Cluster: h.cred.Cluster(), MoveRate: h.settings.MoveRate,
		Server: p.server, Pool: p.bulkPool, Leader: leader, Logger: cfg.Logger,
	})
	if err != nil {
		return err
	}
	p.runners = append(p.runners, blocks.Run)
	p.files = hdfs.NewClient(hdfs.Config{Leader: leader, Pool: p.bulkPool, Local: blocks})

	p.master = master.New(master.Config{Log: p.log, Server: p.server, Namespace: p.names.Namespace(), Users: p.users, ColdAfter: cfg.ColdAfter, Now: cfg.Now, Logger: cfg.Logger})
	p.regions = region.NewServer(region.Config{
		Self: p.self, Server: p.server, Master: tablepb.NewMasterClient(leader), Files: p.files,
		Memory: h.settings.Memory, Replies: p.replies, Guard: p.guard, Meter: p.meter, Now: cfg.Now, Logger: cfg.Logger,
	})
	p.assembleTelemetry()
	if err := p.assembleJobs(); err != nil {
		return err
	}

	if err := p.log.Open(); err != nil {
		return err
	}
	p.runners = append(p.runners, p.log.Run, p.server.Run, p.gossip.Run, p.regions.Run, p.serveGateways)
	return nil
}

// seeds returns addresses from which the leader and the gossip can be reached.
func (p *parts) seeds() []string {
	seeds := append([]string{p.self.Addr}, *p.masters.Load()...)
	alive := p.gossip.Alive()
	for _, n := range alive[:min(len(alive), 5)] {
		seeds = append(seeds, n.Addr)
	}
	return seeds
}

func (p *parts) closeConnections() {
	p.control.Close()
	p.tables.Close()
	p.bulkPool.Close()
}
