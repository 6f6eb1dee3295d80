package rpc

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
)

// serveLines returns what opens a line in a role, and what stops the server and waits for its handlers.
func serveLines(t *testing.T, handle func(context.Context, *Line) error) (open func(context.Context, identity.Role) (*Line, error), stop func()) {
	authority, port := must(identity.NewAuthority()), must(net.Listen("tcp", "127.0.0.1:0"))
	server := NewServer(port, must(authority.Issue(identity.Caller{Name: "n", Role: identity.Node})))
	serve := server.ServeLines("test", handle)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { serve(ctx) })
	running.Go(func() { must(0, server.Run(ctx)) })
	t.Cleanup(running.Wait)
	return func(ctx context.Context, role identity.Role) (*Line, error) {
		pool := NewPool(TCP, must(authority.Issue(identity.Caller{Name: "m", Role: role})).TLS())
		t.Cleanup(pool.Close)
		return pool.Line(ctx, port.Addr().String(), "test")
	}, func() { cancel(); running.Wait() }
}

// soon fails unless do returns long before any of a line's own timeouts.
func soon(t *testing.T, do func() error) error {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- do() }()
	select {
	case err := <-done:
		return err
	case <-time.After(pingInterval / 2):
		t.Fatal("it still waits")
		return nil
	}
}

func TestALineDeliversItsErrorPastUnreadMessages(t *testing.T) {
	open, _ := serveLines(t, func(_ context.Context, l *Line) error {
		var m pb.Node
		if err := l.RecvMsg(&m); err != nil {
			return err
		}
		return errors.Join(l.SendMsg(&m), errs.New(errs.Fenced, "sealed"))
	})
	l, large := must(open(t.Context(), identity.Node)), &pb.Node{Name: strings.Repeat("x", 1<<20)}
	for range 16 { // more than the sockets hold
		if err := l.SendMsg(large); err != nil {
			t.Fatal(err)
		}
	}
	var echo pb.Node
	if err := l.RecvMsg(&echo); err != nil || echo.Name != large.Name {
		t.Fatalf("got %d bytes, %v", len(echo.Name), err)
	}
	if err := l.RecvMsg(&echo); errs.KindOf(err) != errs.Fenced {
		t.Errorf("got %v, want the handler's error", err)
	}
	if l, err := open(t.Context(), identity.Admin); err == nil && l.SendMsg(&echo) == nil && l.RecvMsg(&echo) == nil {
		t.Error("a caller that is no node was served")
	}
}

func TestALineEndsWithEitherContext(t *testing.T) {
	entered, ended := make(chan bool, 3), make(chan error, 3)
	open, stop := serveLines(t, func(ctx context.Context, l *Line) error {
		var m pb.Node
		err := l.RecvMsg(&m)
		if entered <- true; m.Name == "freeze" {
			<-ctx.Done()
		} else if err == nil {
			err = l.RecvMsg(&m)
		}
		ended <- err
		return nil
	})
	begin := func(ctx context.Context, name string) *Line {
		l := must(open(ctx, identity.Node))
		must(0, l.SendMsg(&pb.Node{Name: name}))
		<-entered
		return l
	}
	wantBroken := func(what string, do func() error) {
		t.Helper()
		if err := soon(t, do); !errors.Is(err, errs.Unavailable) {
			t.Errorf("%s got %v", what, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	frozen, waiting, last := begin(ctx, "freeze"), begin(ctx, ""), begin(t.Context(), "")
	time.AfterFunc(50*time.Millisecond, cancel)
	wantBroken("a send to a frozen peer", func() error { return frozen.SendMsg(&pb.Node{Name: strings.Repeat("x", 16<<20)}) })
	wantBroken("a cancelled receive", func() error { return waiting.RecvMsg(new(pb.Node)) })
	wantBroken("its handler", func() error { return <-ended })
	wantBroken("a receive from a stopped server", func() error { stop(); return last.RecvMsg(new(pb.Node)) })
}
