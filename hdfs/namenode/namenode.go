// Package namenode keeps the filesystem's namespace in the masters' Raft log.
// The log has every name, every block's length and an open block's replicas.
// Where the other replicas are is only what the data nodes report, so the leader
// deletes one only if its block is gone from the log, or if it has heard in its
// own term from all the nodes that are to keep the block.
package namenode

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
	"github.com/stoa-db/stoa/internal/rpc"
)

// DefaultGrace is how long a node may be silent before its blocks are copied.
const DefaultGrace = time.Minute

// Config is what a NameNode needs.
type Config struct {
	Log     *consensus.Log
	Server  *rpc.Server
	Pool    *rpc.Pool
	Now     func() time.Time
	Logger  *slog.Logger
	Suspect func(nodeID string) bool // gossip's hint of failure; may be nil
	Grace   time.Duration            // 0 means DefaultGrace

	WriterGrace time.Duration // 0 means DefaultWriterGrace
	Memory      int64         // bytes that the namespace may take; 0 is no limit
}

// NameNode is one node's part in keeping the namespace. It is idle except on masters.
type NameNode struct {
	cfg     Config
	ns      *Namespace
	tracker *tracker
	propose commands
	health  atomic.Pointer[Health]
	advice  atomic.Pointer[advice]
	moves   atomic.Pointer[map[uint64]move] // by block
	writers writers

	choosing sync.Mutex // held from counting the nodes' claims until new companions are committed
	ordering sync.Mutex // held from a verdict until its deletions count, inside the log's lock
}

type commands struct {
	mkdirAll, remove, removeAll    consensus.Command[*hdfspb.PathRequest, *pb.Empty]
	rename, link, cloneDir, concat consensus.Command[*hdfspb.PairRequest, *pb.Empty]
	setAttributes                  consensus.Command[*hdfspb.AttributesRequest, *pb.Empty]
	reap                           consensus.Command[*pb.Empty, *pb.Empty]
	writeInline                    consensus.Command[*hdfspb.InlineRequest, *pb.Empty]

	create         consensus.Command[*hdfspb.CreateRequest, *hdfspb.Created]
	endBlock       consensus.Command[*hdfspb.BlockRequest, *hdfspb.Located]
	ready, discard consensus.Command[*hdfspb.BlockRequest, *pb.Empty]
	seal           consensus.Command[*hdfspb.SealCommand, *pb.Empty]

	register   consensus.Command[*hdfspb.RegisterCommand, *pb.Empty]
	companions consensus.Command[*hdfspb.CompanionsCommand, *pb.Empty]
	raise      consensus.Command[*hdfspb.RaiseCommand, *pb.Empty]
}

// New adds the filesystem to cfg.Log and cfg.Server. Call it on every node, before Log.Open.
func New(cfg Config) *NameNode {
	cfg.Grace, cfg.WriterGrace = cmp.Or(cfg.Grace, DefaultGrace), cmp.Or(cfg.WriterGrace, DefaultWriterGrace)
	n := &NameNode{cfg: cfg, tracker: newTracker(), writers: writers{heard: map[uint64]time.Time{}}}
	ns := newNamespace(cfg.Log, n.tracker.expect)
	n.ns = ns
	n.propose = commands{
		mkdirAll:      define(cfg.Log, "hdfs.mkdir_all", ns.applyMkdirAll),
		remove:        define(cfg.Log, "hdfs.remove", ns.applyRemove),
		removeAll:     define(cfg.Log, "hdfs.remove_all", ns.applyRemoveAll),
		rename:        define(cfg.Log, "hdfs.rename", ns.applyRename),
		link:          define(cfg.Log, "hdfs.link", ns.applyLink),
		cloneDir:      define(cfg.Log, "hdfs.clone_dir", ns.applyCloneDir),
		concat:        define(cfg.Log, "hdfs.concat", ns.applyConcat),
		setAttributes: define(cfg.Log, "hdfs.set_attributes", ns.applySetAttributes),
		reap:          define(cfg.Log, "hdfs.reap", ns.applyReap),
		writeInline:   define(cfg.Log, "hdfs.write_inline", ns.applyWriteInline),
		create:        consensus.Define(cfg.Log, "hdfs.create", ns.applyCreate),
		endBlock:      consensus.Define(cfg.Log, "hdfs.end_block", ns.applyEndBlock),
		ready:         define(cfg.Log, "hdfs.ready", ns.applyReady),
		discard:       define(cfg.Log, "hdfs.discard", ns.applyDiscard),
		seal:          define(cfg.Log, "hdfs.seal", ns.applySeal),
		register:      define(cfg.Log, "hdfs.register", ns.applyRegister),
		companions:    define(cfg.Log, "hdfs.companions", ns.applyCompanions),
		raise:         define(cfg.Log, "hdfs.raise_minimum", ns.applyRaise),
	}
	hdfspb.RegisterNamesServer(cfg.Server.For(identity.User), service{n})
	hdfspb.RegisterAuditServer(cfg.Server.For(identity.Admin), service{n})
	hdfspb.RegisterStorageServer(cfg.Server.For(identity.Node), service{n})
	cfg.Log.WhileLeading(n.lead)
	cfg.Log.WhileLeading(n.reapDoomed)
	cfg.Log.WhileLeading(n.sealAbandoned)
	return n
}

// define adds a command that has no result.
func define[Req any, P consensus.Message[Req]](l *consensus.Log, name string, apply func(consensus.Stamp, P) error) consensus.Command[P, *pb.Empty] {
	return consensus.Define(l, name, func(at consensus.Stamp, req P) (*pb.Empty, error) {
		return &pb.Empty{}, apply(at, req)
	})
}

// Namespace returns the state, for use inside other packages' commands.
func (n *NameNode) Namespace() *Namespace { return n.ns }

// service implements hdfspb.NamesServer, hdfspb.StorageServer and hdfspb.AuditServer.
type service struct{ *NameNode }

// peek runs view on the leader's own state. That is enough to prepare a
// command, which checks again whatever it relies on.
func (n *NameNode) peek(ctx context.Context, view func()) error {
	return n.cfg.Log.Await(ctx, func() bool { view(); return true })
}
