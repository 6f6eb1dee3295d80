// Package master is the table catalogue, and the leader's decisions about where
// regions live. Each change of layout is one Raft command, so at every index of
// the log a table's regions cover each key once, and each has at most one owner.
package master

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/stoa-db/stoa/hdfs/namenode"
	"github.com/stoa-db/stoa/internal/access/users"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/backuppb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/internal/rpc"
)

// Config is what a Master needs.
type Config struct {
	Log       *consensus.Log
	Server    *rpc.Server
	Namespace *namenode.Namespace
	Users     *users.Service
	ColdAfter time.Duration // how long small neighbours go unused before they merge; by default ten minutes
	Now       func() time.Time
	Logger    *slog.Logger
}

// Master answers only on the leader, but every node has one.
type Master struct {
	cfg Config
	*state
	term     atomic.Pointer[term] // nil unless leading
	locating *semaphore.Weighted

	createTable   consensus.Command[*tablepb.CreateTableRequest, *tablepb.Table]
	alterTable    consensus.Command[*tablepb.AlterRequest, *tablepb.Table]
	disableTable  consensus.Command[*tablepb.TableName, *tablepb.ID]
	enableTable   consensus.Command[*tablepb.TableName, *pb.Empty]
	truncateTable consensus.Command[*tablepb.TruncateRequest, *pb.Empty]
	dropTable     consensus.Command[*tablepb.TableName, *pb.Empty]
	putNamespace  consensus.Command[*tablepb.PutNamespaceRequest, *pb.Empty]
	dropNamespace consensus.Command[*tablepb.Namespace, *pb.Empty]

	takeSnapshot    consensus.Command[*tablepb.SnapshotRequest, *tablepb.ID]
	cloneSnapshot   consensus.Command[*tablepb.SnapshotRequest, *pb.Empty]
	restoreSnapshot consensus.Command[*tablepb.SnapshotRequest, *pb.Empty]
	deleteSnapshot  consensus.Command[*tablepb.SnapshotRequest, *pb.Empty]

	adopt consensus.Command[*backuppb.Image, *tablepb.ID]

	direct    consensus.Command[*tablepb.RegionOrder, *tablepb.Region]
	unpin     consensus.Command[*pb.Empty, *pb.Empty]
	setSwitch consensus.Command[*tablepb.Switch, *tablepb.Switch]

	register    consensus.Command[*pb.Node, *tablepb.Server]
	renew       consensus.Command[*tablepb.IDs, *tablepb.IDs]
	revoke      consensus.Command[*tablepb.ID, *pb.Empty]
	endServer   consensus.Command[*tablepb.ID, *pb.Empty]
	giveOrders  consensus.Command[*tablepb.Orders, *pb.Empty]
	recordFlush consensus.Command[*tablepb.RecordFlushRequest, *pb.Empty]
	release     consensus.Command[*tablepb.ReleaseRequest, *pb.Empty]
}

// New adds the master's state, commands and services, before the log is opened.
func New(cfg Config) *Master {
	m := newMaster(cfg)
	cfg.Log.WhileLeading(m.lead)
	tablepb.RegisterCatalogServer(cfg.Server.For(identity.User), guarded{m, cfg.Users})
	backuppb.RegisterBackupsServer(cfg.Server.For(identity.Admin), backups{guarded{m, cfg.Users}})
	tablepb.RegisterMasterServer(cfg.Server.For(identity.Node), m)
	return m
}

func newMaster(cfg Config) *Master {
	cfg.ColdAfter = cmp.Or(cfg.ColdAfter, 10*time.Minute)
	s, log := newState(cfg.Log, cfg.Namespace, cfg.Users.Registry), cfg.Log
	cfg.Users.Exists = s.checkScope
	return &Master{
		cfg: cfg, state: s, locating: semaphore.NewWeighted(int64(2 * runtime.GOMAXPROCS(0))),
		createTable:     consensus.Define(log, "master.create-table", s.applyCreateTable),
		alterTable:      consensus.Define(log, "master.alter-table", s.applyAlterTable),
		disableTable:    consensus.Define(log, "master.disable-table", s.applyDisableTable),
		enableTable:     consensus.Define(log, "master.enable-table", s.applyEnableTable),
		truncateTable:   consensus.Define(log, "master.truncate-table", s.applyTruncateTable),
		dropTable:       consensus.Define(log, "master.drop-table", s.applyDropTable),
		putNamespace:    consensus.Define(log, "master.put-namespace", s.applyPutNamespace),
		dropNamespace:   consensus.Define(log, "master.drop-namespace", s.applyDropNamespace),
		takeSnapshot:    consensus.Define(log, "master.take-snapshot", s.applyTakeSnapshot),
		cloneSnapshot:   consensus.Define(log, "master.clone-snapshot", s.applyCloneSnapshot),
		restoreSnapshot: consensus.Define(log, "master.restore-snapshot", s.applyRestoreSnapshot),
		deleteSnapshot:  consensus.Define(log, "master.delete-snapshot", s.applyDeleteSnapshot),
		adopt:           consensus.Define(log, "master.adopt", s.applyAdopt),
		direct:          consensus.Define(log, "master.direct", s.applyDirect),
		unpin:           consensus.Define(log, "master.unpin", s.applyUnpin),
		setSwitch:       consensus.Define(log, "master.set-switch", s.applySetSwitch),
		register:        consensus.Define(log, "master.register", s.applyRegister),
		renew:           consensus.Define(log, "master.renew", s.applyRenew),
		revoke:          consensus.Define(log, "master.revoke", s.applyRevoke),
		endServer:       consensus.Define(log, "master.end-server", s.applyEndServer),
		giveOrders:      consensus.Define(log, "master.give-orders", s.applyOrders),
		recordFlush:     consensus.Define(log, "master.record-flush", s.applyRecordFlush),
		release:         consensus.Define(log, "master.release", s.applyRelease),
	}
}

// key makes an id sort in a table as it does as a number.
func key(id uint64) string { return hex.EncodeToString(binary.BigEndian.AppendUint64(nil, id)) }
