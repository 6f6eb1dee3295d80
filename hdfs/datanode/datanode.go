// Package datanode keeps replicas of blocks on one node's disks. A replica grows
// only through the writer that created it, and only until it is settled: by that
// writer's end, by a fence or by a restart. So a fence holds for good, and a
// settled replica is a durable prefix of its block.
package datanode

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/disk"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
	"github.com/stoa-db/stoa/internal/rpc"
)

// Config is what a DataNode needs.
type Config struct {
	Self    *pb.Node
	Disk    disk.FS
	Dirs    []string // one on each disk; they hold nothing else
	Cluster string   // what the directories are marked with
	Server  *rpc.Server
	Pool    *rpc.Pool
	Leader  *rpc.Leader
	Logger  *slog.Logger

	// Each is its default if zero.
	MoveRate, ScrubRate int64
	ScrubRest           time.Duration // the least between two passes
}

// DataNode serves one node's replicas. It is safe for concurrent use.
type DataNode struct {
	cfg       Config
	store     *store
	serveLogs func(context.Context)

	tokenKey atomic.Pointer[block.TokenKey]
	advice   atomic.Pointer[Advice]
	masters  chan []string          // the leader's latest word on who they are
	copies   chan *hdfspb.CopyOrder // the leader's latest orders

	obeying sync.Mutex    // held while orders are carried out, and to raise term
	term    atomic.Uint64 // of the latest leader heard
}

// Open loads the replicas in cfg.Dirs. Call it before Server.Run; Run must follow.
func Open(cfg Config) (*DataNode, error) {
	cfg.MoveRate, cfg.ScrubRate = cmp.Or(cfg.MoveRate, DefaultMoveRate), cmp.Or(cfg.ScrubRate, DefaultScrubRate)
	cfg.ScrubRest = cmp.Or(cfg.ScrubRest, minScrubRest)
	store, err := openStore(cfg)
	if err != nil {
		return nil, err
	}
	d := &DataNode{cfg: cfg, store: store, masters: make(chan []string, 1), copies: make(chan *hdfspb.CopyOrder, maxQueuedCopies)}
	d.tokenKey.Store(new(block.TokenKey))
	d.advice.Store(new(Advice))
	hdfspb.RegisterBlocksServer(cfg.Server.For(identity.User), service{d})
	hdfspb.RegisterReplicasServer(cfg.Server.For(identity.Node), service{d})
	d.serveLogs = cfg.Server.ServeLines(LogProtocol, func(ctx context.Context, l *rpc.Line) error { return service{d}.write(ctx, l) })
	return d, nil
}

// Run reports to the masters and obeys the leader until ctx ends. It then
// settles every replica, closes every file and refuses further use.
func (d *DataNode) Run(ctx context.Context) error {
	var workers sync.WaitGroup
	for range copiesInFlight {
		workers.Go(func() { d.copyAsOrdered(ctx) })
	}
	for _, m := range d.store.mounts {
		workers.Go(func() { d.store.tend(ctx, m) })
	}
	workers.Go(func() { d.scrub(ctx) })
	workers.Go(func() { d.serveLogs(ctx) })
	d.followMasters(ctx)
	workers.Wait()
	d.store.close()
	return nil
}

// ID returns the node's id.
func (d *DataNode) ID() string { return d.cfg.Self.Id }

// Advice is what the leader says to the writers in this node.
type Advice struct {
	LogReplicas int      // how many replicas a new log would get
	Shun        []string // the nodes that a log should move off
	Full        bool     // too few nodes have room for new data
}

// Advice returns the leader's latest, which is zero before its first word.
func (d *DataNode) Advice() *Advice { return d.advice.Load() }
