package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/grpc/metadata"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/retry"
	"github.com/stoa-db/stoa/internal/rpc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// peer is a node whose one command appends a name to a list, and fails, after doing so, for "bad".
type peer struct {
	*Log
	self  *pb.Node
	names *Table[pb.Node, *pb.Node]
	add   Command[*pb.Node, *pb.Node]
	stop  func()

	letters int // in all names; derived
}

func startPeer(t *testing.T, authority *identity.Authority, d vfs.FS, id string, alive func() []*pb.Node) *peer {
	port := must(net.Listen("tcp", "127.0.0.1:0"))
	cred := must(authority.Issue(identity.Caller{Name: id, Role: identity.Node}))
	server, pool := rpc.NewServer(port, cred), rpc.NewPool(rpc.TCP, cred.TLS())
	p := &peer{self: &pb.Node{Id: id, Name: id, Addr: port.Addr().String()}}
	p.Log = New(Config{
		Self: p.self, Disk: d, Dir: "/raft", Founder: id == "first", Server: server, Pool: pool,
		Leader: rpc.NewLeader(pool, nil), Now: time.Now, Logger: slog.New(slog.DiscardHandler),
	})
	p.names = NewTable[pb.Node](p.Log, "names")
	p.names.Derive(func(n *pb.Node, sign int) { p.letters += sign * len(n.Name) })
	p.add = Define(p.Log, "add", func(_ Stamp, n *pb.Node) (*pb.Node, error) {
		n.Id = fmt.Sprintf("%05d", p.names.Len())
		if p.names.Set(n.Id, n); n.Name == "bad" {
			p.names.Delete("00000")
			return nil, errs.New(errs.Invalid, "a bad name")
		}
		return n, nil
	})
	p.Recruit(func() (all []Candidate) {
		for _, n := range append(alive(), p.self) {
			if !slices.ContainsFunc(all, func(c Candidate) bool { return c.Id == n.Id }) {
				all = append(all, Candidate{Node: n, Alive: true})
			}
		}
		return all
	}, time.Hour)
	must(0, p.Open())
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { must(0, server.Run(ctx)) })
	running.Go(func() { must(0, p.Run(ctx)) })
	p.stop = func() { cancel(); running.Wait(); pool.Close() }
	t.Cleanup(p.stop)
	return p
}

func (p *peer) list() (names string) {
	p.Peek(func() {
		for _, n := range p.names.From("") {
			names += n.Name[:1]
		}
	})
	return names
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !done() {
		if retry.Sleep(ctx, 5*time.Millisecond) != nil {
			t.Fatal("timed out waiting for " + what)
		}
	}
}

func TestCommandsApplyOnceAndWholeThroughSnapshotsAndPowerCuts(t *testing.T) {
	authority, d := must(identity.NewAuthority()), vfs.NewCrashableMem()
	var mu sync.Mutex
	var members []*pb.Node
	alive := func() []*pb.Node { mu.Lock(); defer mu.Unlock(); return members }
	first := startPeer(t, authority, d, "first", alive)
	waitFor(t, "an election", first.Leading)

	retried := metadata.NewIncomingContext(t.Context(), metadata.Pairs("stoa-call-id", "1"))
	must(first.add(retried, &pb.Node{Name: "a"}))
	if _, err := first.add(t.Context(), &pb.Node{Name: "bad"}); !errors.Is(err, errs.Invalid) {
		t.Fatalf("got %v", err)
	}
	must(first.add(t.Context(), &pb.Node{Name: strings.Repeat("c", 3*chunkSize)}))
	config := first.raft.ReloadableConfig()
	config.TrailingLogs = 0
	must(0, errors.Join(first.raft.ReloadConfig(config), first.raft.Snapshot().Error()))
	must(first.add(t.Context(), &pb.Node{Name: "d"}))

	d = d.CrashClone(vfs.CrashCloneCfg{})
	first.stop()
	first = startPeer(t, authority, d, "first", alive)
	waitFor(t, "an election", first.Leading)
	if got := must(first.add(retried, &pb.Node{Name: "a"})); got.Id != "00000" || first.list() != "acd" {
		t.Fatalf("a retry answered %v and left %q, want the first answer and \"acd\"", got, first.list())
	}

	// The log's start is gone, so joiners can only be sent the snapshot.
	second, third := startPeer(t, authority, vfs.NewMem(), "second", alive), startPeer(t, authority, vfs.NewMem(), "third", alive)
	mu.Lock()
	members = []*pb.Node{first.self, second.self, third.self}
	mu.Unlock()
	waitFor(t, "three voters", func() bool { return len(second.Voters()) == 3 && len(third.Voters()) == 3 })
	first.stop()
	waitFor(t, "a new leader with the whole state", func() bool {
		return (second.Leading() || third.Leading()) && second.list() == "acd" && third.list() == "acd"
	})
}

func TestPlanMasters(t *testing.T) {
	// A master is "id", or "id?" if it has no vote. A candidate is "id" or "id/rack", after - if it is down and -- if for long, and before ! if it is leaving.
	for _, c := range []struct{ masters, candidates, want string }{
		{"a", "a", ""},
		{"a", "a b", "enrol b"},
		{"a b?", "a b", ""},
		{"a b? c?", "a b -c", "dismiss c"},
		{"a b? c?", "a b c", "promote b, promote c"},
		{"a b c?", "a b c", "promote c"},
		{"a b c?", "a b -c", "dismiss c"},
		{"a b c", "a b c d", ""},
		{"a b c", "a b -c d", ""},
		{"a b c", "a b --c", ""},
		{"a b c", "a b --c d", "enrol d"},
		{"a b c d", "a b --c d", "dismiss c"},
		{"a b c", "a b d", "enrol d"},
		{"a b c", "a b", "dismiss c"},
		{"a b c d e", "a b c d e f", ""},
		{"a b c d e", "a b c -d", "dismiss d"},
		{"a b c d e", "a b c --d --e", "dismiss d"},
		{"a b c", "a b! -c -d", ""},
		{"a b c", "a b c! -d", ""},
		{"a b c d", "a b! c d", "dismiss b"},
		{"a b c d e", "a b! c -d -e", "dismiss e"},
		{"a", "a/1 b/1 c/2", "enrol c"},
		{"a b c", "a/1 b/1 c/2 d/3", "enrol d"},
		{"a b c d", "a/1 b/1 c/2 d/3", "dismiss b"},
		{"a b c d e", "a/1 b/1 c/1 d/2 e/2 f/3", "enrol f"},
		{"a d e", "a/1 b/1 c/1 d/2 e/3", ""},
	} {
		var masters []master
		for text := range strings.FieldsSeq(c.masters) {
			id, learner := strings.CutSuffix(text, "?")
			masters = append(masters, master{id, id, !learner})
		}
		var candidates []Candidate
		for text := range strings.FieldsSeq(c.candidates) {
			id, rack, _ := strings.Cut(strings.Trim(text, "-!"), "/")
			candidates = append(candidates, Candidate{&pb.Node{Id: id, Addr: id, Rack: rack}, text[0] != '-', strings.HasSuffix(text, "!"), strings.HasPrefix(text, "--")})
		}
		var got []string
		for _, change := range planMasters(masters, candidates) {
			got = append(got, []string{"enrol ", "promote ", "dismiss "}[change.action]+change.node.Id)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("masters %q, candidates %q: got %q, want %q", c.masters, c.candidates, got, c.want)
		}
	}
}

func startAlone(t *testing.T) *peer {
	p := startPeer(t, must(identity.NewAuthority()), vfs.NewMem(), "first", func() []*pb.Node { return nil })
	waitFor(t, "an election", p.Leading)
	return p
}

func TestWhatIsDerivedFollowsUndoAndRestore(t *testing.T) {
	p := startAlone(t)
	expect := func(after string, want int) {
		p.Peek(func() {
			if p.letters != want {
				t.Errorf("after %s: %d letters, want %d", after, p.letters, want)
			}
		})
	}
	must(p.add(t.Context(), &pb.Node{Name: "four"}))
	_, _ = p.add(t.Context(), &pb.Node{Name: "bad"})
	expect("a failed command", 4)
	snapshot := p.raft.Snapshot()
	must(0, snapshot.Error())
	must(p.add(t.Context(), &pb.Node{Name: "xy"}))
	expect("another command", 6)
	_, image, err := snapshot.Open()
	must(0, errors.Join(err, p.state.Restore(image), image.Close()))
	expect("a restore", 4)
}

func TestOnlyItsOwnRowWakesAWaiter(t *testing.T) {
	p := startAlone(t)
	looks, done := make(chan bool, 10), make(chan error)
	go func() {
		done <- p.names.Await(t.Context(), "00003", func() bool { looks <- true; return p.names.Get("00003") != nil })
	}()
	<-looks
	for range 4 {
		must(p.add(t.Context(), &pb.Node{Name: "a"}))
	}
	if must(0, <-done); len(looks) != 1 {
		t.Errorf("woken %d times, want once", len(looks))
	}
}
