// Package consensus is the one Raft log that the masters share. Each package
// adds its own tables and commands; a command may change the tables of the
// packages below it, and so be atomic across them.
package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/stoa-db/stoa/internal/disk"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/rpc"
)

// electionTimeout is short so that failover fits in five seconds, leader included.
const electionTimeout = 500 * time.Millisecond

var errNotLeader = errs.New(errs.NotLeader, "this node does not lead the cluster")

// Config is what a node's Log needs.
type Config struct {
	Self    *pb.Node
	Disk    disk.FS
	Dir     string
	Founder bool // start a new cluster, if Dir holds none
	Recover bool // become the only master, with the log as it is here
	Server  *rpc.Server
	Pool    *rpc.Pool
	Leader  *rpc.Leader
	Now     func() time.Time
	Logger  *slog.Logger
}

// Log is a node's part in consensus. Every node has one, but it stays empty
// until the leader makes the node a master. Call New, then NewTable, Define and
// WhileLeading, then Open and Run.
type Log struct {
	cfg       Config
	state     *state
	duties    []func(context.Context)
	store     *store
	transport *transport
	raft      *raft.Raft
	changing  atomic.Bool // the set of masters
	opened    time.Time
	followed  atomic.Pointer[raft.ServerID] // the last other leader

	mu   sync.Mutex
	term context.Context // ends with this node's leadership; nil before its first
}

// New returns a log with no tables.
func New(cfg Config) *Log {
	l := &Log{cfg: cfg, state: &state{
		tables:   map[string]anyTable{},
		commands: map[string]func(Stamp, []byte) ([]byte, error){},
		changed:  make(chan struct{}),
	}}
	l.state.outcomes = NewTable[pb.Outcome](l, "consensus.outcomes")
	l.state.expiries = NewTable[pb.Empty](l, "consensus.expiries")
	pb.RegisterDiscoveryServer(cfg.Server.For(identity.User), l)
	return l
}

// WhileLeading runs duty each time this node comes to lead, once it has applied
// all that earlier leaders committed. Duty must return when its context ends.
func (l *Log) WhileLeading(duty func(ctx context.Context)) { l.duties = append(l.duties, duty) }

// Open loads the stored state. Run must follow, to release it.
func (l *Log) Open() (err error) {
	logger := raftLogger(l.cfg.Logger)
	if l.store, err = openStore(l.cfg.Disk, l.cfg.Dir, l.cfg.Logger); err != nil {
		return fmt.Errorf("open the Raft log: %w", err)
	}
	l.transport = newTransport(l.cfg, logger)
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("open the Raft log: %w", err), l.transport.Close(), l.store.db.Close())
		}
	}()
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(l.cfg.Self.Id)
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	config.CommitTimeout = 200 * time.Millisecond
	config.SnapshotInterval = 30 * time.Second
	config.BatchApplyCh = true
	config.ShutdownOnRemove = false
	config.Logger = logger
	snapshots := &snapshotStore{store: l.store}
	alone := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: l.transport.LocalAddr()}}}
	if l.cfg.Recover {
		if err := l.recoverAs(alone, config, snapshots); err != nil {
			return err
		}
	} else if l.cfg.Founder {
		err := raft.BootstrapCluster(config, l.store, l.store, snapshots, l.transport, alone)
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return err
		}
	}
	cached, err := raft.NewLogCache(256, l.store)
	if err != nil {
		return err
	}
	if l.raft, err = raft.NewRaft(config, l.state, cached, l.store, snapshots, l.transport); err != nil {
		return err
	}
	l.opened = time.Now()
	l.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if change, ok := o.Data.(raft.LeaderObservation); ok && change.LeaderID != "" && change.LeaderID != config.LocalID {
			l.followed.Store(&change.LeaderID)
		}
		return false
	}))
	return nil
}

// Predecessor is for a new leader. It returns the id of the node that it last
// followed, if any, and a time by which it had every command of earlier leaders.
func (l *Log) Predecessor() (id string, since time.Time) {
	if followed := l.followed.Load(); followed != nil {
		id = string(*followed)
	}
	if since = l.raft.LastContact(); since.Before(l.opened) {
		since = l.opened
	}
	return id, since
}

// Run takes part in consensus until ctx ends.
func (l *Log) Run(ctx context.Context) error {
	var duties sync.WaitGroup
	duties.Go(l.electLoneVoter)
	endTerm := func() {}
	for {
		select {
		case leading := <-l.raft.LeaderCh():
			endTerm()
			duties.Wait()
			if leading {
				term, cancel := context.WithCancel(ctx)
				endTerm = cancel
				duties.Go(func() { l.lead(term, &duties) })
			}
		case <-ctx.Done():
			endTerm()
			err := l.raft.Shutdown().Error() // closes the transport
			duties.Wait()
			return errors.Join(err, l.store.db.Close())
		}
	}
}

// electLoneVoter spares a lone voter the wait for a leader that cannot exist.
func (l *Log) electLoneVoter() {
	if voters := l.Voters(); len(voters) == 1 && voters[0] == l.cfg.Self.Id {
		id, addr := raft.ServerID(l.cfg.Self.Id), l.transport.LocalAddr()
		header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(id), Addr: []byte(addr)}
		// If this fails, the election timeout does the same a little later.
		_ = l.transport.TimeoutNow(id, addr, &raft.TimeoutNowRequest{RPCHeader: header}, &raft.TimeoutNowResponse{})
	}
}

func (l *Log) lead(term context.Context, duties *sync.WaitGroup) {
	if await(term, l.raft.Barrier(0)) != nil {
		return
	}
	l.cfg.Logger.Info("leading the cluster")
	l.mu.Lock()
	l.term = context.WithValue(term, raftTermKey{}, l.raft.CurrentTerm())
	l.mu.Unlock()
	for _, duty := range l.duties {
		duties.Go(func() { duty(term) })
	}
}

type raftTermKey struct{}

// leadership returns the context of the present term, if this node leads and is past its barrier.
func (l *Log) leadership() (context.Context, bool) {
	l.mu.Lock()
	term := l.term
	l.mu.Unlock()
	return term, term != nil && term.Err() == nil && l.raft.State() == raft.Leader && term.Value(raftTermKey{}) == l.raft.CurrentTerm()
}

// Leading reports whether this node believes that it leads. It may be deposed already.
func (l *Log) Leading() bool {
	_, ok := l.leadership()
	return ok
}

// Read runs view on a state that holds every command committed before the
// call. It fails with errs.NotLeader except on the leader.
func (l *Log) Read(ctx context.Context, view func() error) error {
	if !l.Leading() {
		return errNotLeader
	}
	if err := await(ctx, l.raft.VerifyLeader()); err != nil {
		return err
	}
	if !l.Leading() {
		return errNotLeader
	}
	l.state.mu.RLock()
	defer l.state.mu.RUnlock()
	return view()
}

// Peek runs view on this node's copy of the state, which may lag. The channel
// closes when the state next changes.
func (l *Log) Peek(view func()) <-chan struct{} {
	l.state.mu.RLock()
	defer l.state.mu.RUnlock()
	view()
	return l.state.changed
}

// Await runs done at once and after each change of the state, until it returns
// true. It fails with errs.NotLeader unless this node leads throughout.
func (l *Log) Await(ctx context.Context, done func() bool) error {
	return l.awaitChanges(ctx, done, func() <-chan struct{} { return l.state.changed })
}

// awaitChanges calls next under the same hold of the lock as done, so that it misses no change.
func (l *Log) awaitChanges(ctx context.Context, done func() bool, next func() <-chan struct{}) error {
	term, ok := l.leadership()
	if !ok {
		return errNotLeader
	}
	for {
		var changed <-chan struct{}
		l.Peek(func() {
			if !done() {
				changed = next()
			}
		})
		if changed == nil {
			return nil
		}
		select {
		case <-changed:
		case <-term.Done():
			return errNotLeader
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *Log) propose(ctx context.Context, command *pb.Command) (*pb.Outcome, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !l.Leading() {
		return nil, errNotLeader
	}
	command.UnixMilli = l.cfg.Now().UnixMilli()
	data, err := command.MarshalVT()
	if err != nil {
		return nil, err
	}
	l.cfg.Pool.Trace.Before(command.Name)
	defer l.cfg.Pool.Trace.After(command.Name)
	future := l.raft.Apply(data, 0)
	if err := await(ctx, future); err != nil {
		return nil, err
	}
	return future.Response().(*pb.Outcome), nil
}

// await waits for Raft. All its failures mean that the leader is now elsewhere.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		if err != nil {
			return errs.New(errs.NotLeader, "%w", err)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Role implements pb.DiscoveryServer.
func (l *Log) Role(context.Context, *pb.Empty) (*pb.RoleResponse, error) {
	resp := &pb.RoleResponse{Leader: l.Leading(), LastIndex: l.raft.LastIndex(), Term: l.raft.CurrentTerm()}
	for _, m := range l.masters() {
		resp.Masters = append(resp.Masters, m.addr)
	}
	// A node that was dismissed while it was down still has the old list.
	if leader, _ := l.raft.LeaderWithID(); leader == "" || !l.IsMaster(l.cfg.Self.Id) {
		resp.Masters = slices.Compact(slices.Sorted(slices.Values(append(resp.Masters, l.cfg.Leader.Masters()...))))
	}
	return resp, nil
}

// Term returns the latest Raft term that this node knows. Each leader has a greater one than those before it.
func (l *Log) Term() uint64 { return l.raft.CurrentTerm() }

// Snapshot saves the state now, as this master does by itself from time to time.
func (l *Log) Snapshot() error { return l.raft.Snapshot().Error() }

// StepDown passes the lead to another master, if this one has it and there is another.
func (l *Log) StepDown() { _ = l.raft.LeadershipTransfer().Error() }
