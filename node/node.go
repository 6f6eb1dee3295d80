// Package node assembles one Stoa process: a data node, a region server, a task
// tracker and, if the leader so chooses, a master. All that a node acknowledges
// is durable already, so stopping it in any way at any time loses nothing.
package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/internal/disk"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/clusterpb"
	"github.com/stoa-db/stoa/internal/retry"
)

const mastersInterval = time.Second

// Node is a running node.
type Node struct {
	parts  *parts
	memory int64
	stop   context.CancelFunc
	done   chan struct{}
	err    error // set before done closes
}

// Start returns once the node serves, which needs a majority of the masters.
// Ctx governs only the starting.
func Start(ctx context.Context, cfg Config) (*Node, error) {
	cfg = cfg.withDefaults()
	h, err := openHome(ctx, cfg)
	if err != nil {
		return nil, err
	}
	p := &parts{cfg: cfg, home: h}
	life, stop := context.WithCancel(context.Background())
	n := &Node{parts: p, memory: h.settings.Memory, stop: stop, done: make(chan struct{})}
	announced, guarded := make(chan struct{}), make(chan struct{})
	if err = p.assemble(); err != nil {
		stop()
	} else {
		p.runners = append(p.runners, func(ctx context.Context) error { return p.keepInTouch(ctx, announced) })
		p.runners = append(p.runners, func(ctx context.Context) error { p.users.Follow(ctx, guarded); return nil })
	}
	go n.run(life)
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	for _, step := range []<-chan struct{}{announced, guarded, p.regions.Ready()} {
		select {
		case <-step:
		case <-n.done:
			return nil, n.err
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), n.Close())
		}
	}
	return n, nil
}

func (n *Node) run(ctx context.Context) {
	g, ctx := errgroup.WithContext(ctx)
	for _, run := range n.parts.runners {
		g.Go(func() error { return run(ctx) })
	}
	n.err = g.Wait()
	if errors.Is(n.err, errs.Denied) {
		n.err = cmp.Or(n.parts.home.markRetired(), n.err)
	}
	n.parts.closeConnections()
	n.parts.home.close()
	close(n.done)
}

// Name returns the node's name.
func (n *Node) Name() string { return n.parts.self.Name }

// Addr returns the address by which others reach the node.
func (n *Node) Addr() string { return n.parts.self.Addr }

// Gateways returns the addresses by which other systems' clients reach the node.
func (n *Node) Gateways() client.Gateways { return client.GatewaysOf(n.parts.self) }

// Memory returns the node's memory setting, in bytes.
func (n *Node) Memory() int64 { return n.memory }

// Requests returns how many its regions have served.
func (n *Node) Requests() uint64 { return n.parts.meter.Served() }

// Done closes once the node has stopped, by Close or by a failure.
func (n *Node) Done() <-chan struct{} { return n.done }

// HandOver gives the node's regions and its lead to others, as far as they take them, so that
// stopping it then interrupts nobody. Close must follow.
func (n *Node) HandOver() {
	p := n.parts
	if len(p.gossip.Alive()) < 2 {
		return
	}
	if left := p.regions.HandOver(); left > 0 {
		p.cfg.Logger.Warn("stopping with regions that no other node took; they are recovered from the log", "regions", left)
	}
	p.log.StepDown()
}

// Close stops the node, and returns its failure if it had one.
func (n *Node) Close() error {
	n.stop()
	<-n.done
	return n.err
}

// keepInTouch announces the node, and then keeps on disk what its next start needs.
func (p *parts) keepInTouch(ctx context.Context, announced chan<- struct{}) error {
	if err := p.announce(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	p.keepCertificates(ctx)
	close(announced)
	for h := p.home; retry.Sleep(ctx, mastersInterval) == nil; {
		p.keepCertificates(ctx)
		role, err := p.log.Role(ctx, &pb.Empty{})
		if err != nil || len(role.Masters) == 0 || slices.Equal(role.Masters, h.settings.Masters) {
			continue
		}
		p.masters.Store(&role.Masters)
		h.settings.Masters = role.Masters
		if err := h.save(); err != nil {
			p.cfg.Logger.Warn("cannot save the masters' addresses", "err", err)
		}
	}
	return nil
}

func (p *parts) announce(ctx context.Context) error {
	dir, err := filepath.Abs(p.home.dir)
	if err != nil {
		return err
	}
	member := &clusterpb.Member{Node: p.self, Pid: int64(os.Getpid()), Dir: dir, Version: Version(), Authority: p.home.authority, Notices: p.home.gateways.notices}
	for {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		_, err := clusterpb.NewRosterClient(p.control.Leader).Announce(attempt, member)
		cancel()
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil && member.Authority != nil:
			return errors.Join(p.home.disk.Remove(p.home.path(authorityFile)), disk.SyncDir(p.home.disk, p.home.dir))
		case errors.Is(err, errs.Unavailable) || errors.Is(err, context.DeadlineExceeded):
			p.cfg.Logger.Warn("waiting for a majority of the masters", "masters", *p.masters.Load(), "err", err)
		default:
			return err
		}
	}
}
