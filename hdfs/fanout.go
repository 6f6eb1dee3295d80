package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/stoa-db/stoa/hdfs/datanode"
	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

// ReplicaError says which replicas of a block failed or were too slow.
type ReplicaError struct {
	Nodes []string // ids
	Err   error    // the first failure
}

func (e *ReplicaError) Error() string {
	return fmt.Sprintf("the replica on %s failed: %v", strings.Join(e.Nodes, " and "), e.Err)
}

func (e *ReplicaError) Unwrap() error { return e.Err }

// fanout sends one open block to all its replicas in parallel. Each has a
// goroutine, so that one which hangs, on the network or on the local disk, can
// be left behind.
type fanout struct {
	ctx     context.Context
	block   *hdfspb.Located
	legs    []*leg        // those that have not failed
	failed  *ReplicaError // the rest, or nil
	results chan *leg
	timer   *time.Timer

	end    block.Position // of what was sent
	synced block.Position
	ragged bool // a frame follows one that a sync cut short
	frames []byte
}

// leg is the way to one replica.
type leg struct {
	node    *pb.Node
	packets chan packet
	stop    context.CancelFunc
	done    chan struct{}
	busy    bool  // has a packet; the fanout's to read and write
	err     error // of its last packet; read after it comes back in results
}

type packet struct {
	frames []byte
	sync   bool
}

// sink is a replica. Write returns once frames may be reused and, if asked, are durable.
type sink interface {
	Write(frames []byte, sync bool) error
	Close()
}

func (c *Client) fanOut(ctx context.Context, b *hdfspb.Located, log bool) *fanout {
	f := &fanout{ctx: ctx, block: b, results: make(chan *leg, len(b.Nodes)), timer: time.NewTimer(time.Hour)}
	f.timer.Stop()
	for _, node := range b.Nodes {
		ctx, stop := context.WithCancel(ctx)
		l := &leg{node: node, packets: make(chan packet, 1), stop: stop, done: make(chan struct{})}
		f.legs = append(f.legs, l)
		go l.run(ctx, f.results, func() (sink, error) { return c.openSink(ctx, node, b, log) })
	}
	return f
}

// run creates the replica with the first packet, so that an unused block costs nothing.
func (l *leg) run(ctx context.Context, results chan<- *leg, open func() (sink, error)) {
	defer close(l.done)
	var replica sink
	for l.err == nil {
		select {
		case <-ctx.Done():
			return
		case p := <-l.packets:
			var err error
			if replica == nil {
				if replica, err = open(); err == nil {
					defer replica.Close()
				}
			}
			if err == nil {
				err = replica.Write(p.frames, p.sync)
			}
			l.err = err
			results <- l
		}
	}
}

// send frames content and hands it to every replica left. Those that fail, or
// take longer than patience, are dropped. If waitForOne is set, the slowest are
// dropped only once another has done it. The error is for what ends the block
// for all: the context, or a fence.
func (f *fanout) send(content []byte, sync bool, patience time.Duration, waitForOne bool) error {
	var flags block.Flags
	if f.end == f.synced {
		flags |= block.AfterSync
	}
	if sync {
		flags |= block.BeforeSync
	}
	f.ragged = f.ragged || len(content) > 0 && f.end.Offset%block.FrameContent != 0
	f.frames, f.end = block.Append(f.frames[:0], f.block.Extent.Id, f.end, content, flags)
	for _, l := range f.legs {
		l.busy = true
		l.packets <- packet{f.frames, sync}
	}
	f.timer.Reset(patience)
	defer f.timer.Stop()
	for busy := len(f.legs); busy > 0; {
		select {
		case <-f.ctx.Done():
			return f.ctx.Err()
		case l := <-f.results:
			if !l.busy {
				continue // dropped earlier
			}
			l.busy = false
			busy--
			if errs.KindOf(l.err) == errs.Fenced {
				return l.err
			} else if l.err != nil {
				f.drop(l, l.err)
			}
		case <-f.timer.C:
			// If this process was the one held up, the answers are waiting.
			if len(f.results) > 0 || waitForOne && busy == len(f.legs) {
				f.timer.Reset(patience / 4)
				continue
			}
			for _, l := range slices.Clone(f.legs) {
				if l.busy {
					f.drop(l, errs.New(errs.Unavailable, "%s did not answer within %v", l.node.Name, patience))
				}
			}
			f.frames, busy = nil, 0 // the dropped may still be reading them
		}
	}
	if sync {
		f.synced = f.end
	}
	return f.ctx.Err()
}

func (f *fanout) drop(l *leg, err error) {
	l.stop()
	l.busy = false
	f.legs = slices.DeleteFunc(f.legs, func(other *leg) bool { return other == l })
	if f.failed == nil {
		f.failed = &ReplicaError{Err: err}
	}
	f.failed.Nodes = append(f.failed.Nodes, l.node.Id)
}

// holders returns the ids of the nodes that have not failed.
func (f *fanout) holders() []string {
	ids := make([]string, len(f.legs))
	for i, l := range f.legs {
		ids[i] = l.node.Id
	}
	return ids
}

// request describes the block, as far as end, to the name node.
func (f *fanout) request(claim *hdfspb.Claim, end block.Position) *hdfspb.BlockRequest {
	extent := &hdfspb.Extent{Id: f.block.Extent.Id, Length: end.Offset, Stored: end.Stored, Uniform: !f.ragged}
	return &hdfspb.BlockRequest{Claim: claim, Extent: extent, Token: f.block.Token, Holders: f.holders()}
}

// release ends the streams, and with that the replicas. It may be repeated. A
// call into a hung local disk cannot be cut short, so the wait for it is bounded.
func (f *fanout) release() {
	for _, l := range f.legs {
		l.stop()
	}
	ctx, cancel := context.WithTimeout(context.Background(), logPatience)
	defer cancel()
	for _, l := range f.legs {
		select {
		case <-l.done:
		case <-ctx.Done():
		}
	}
}

func (c *Client) openSink(ctx context.Context, node *pb.Node, b *hdfspb.Located, log bool) (_ sink, err error) {
	header := &hdfspb.WriteHeader{NodeId: node.Id, Block: b.Extent.Id, Token: b.Token, Log: log}
	if c.isLocal(node) {
		return c.cfg.Local.Create(header)
	}
	header.Standby = c.readsOwn && !log
	s := &remoteSink{packet: hdfspb.Packet{Header: header}}
	if log {
		s.stream, err = c.cfg.Pool.Line(ctx, node.Addr, datanode.LogProtocol)
	} else {
		s.stream, err = hdfspb.NewBlocksClient(c.cfg.Pool.Conn(node.Addr)).Write(ctx)
	}
	return s, err
}

type remoteSink struct {
	stream datanode.Packets
	packet hdfspb.Packet
	synced pb.Empty
}

func (s *remoteSink) Write(frames []byte, sync bool) error {
	s.packet.Frames, s.packet.Sync = frames, sync
	err := s.stream.SendMsg(&s.packet)
	s.packet.Header = nil
	if err == nil && sync || errors.Is(err, io.EOF) { // after io.EOF, receiving gives the cause
		err = s.stream.RecvMsg(&s.synced)
	}
	return err
}

// Close leaves the stream to end with its context.
func (s *remoteSink) Close() {}
