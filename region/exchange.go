package region

import (
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/internal/rpc"
)

// A stream's window bounds its calls whose replies are not yet sent, so a
// client that does not read holds up only itself. A scan counts for more.
const (
	streamWindow = 2048
	scanWeight   = 16
)

// answer is a reply, and what to give back once it is sent.
type answer struct {
	*tablepb.Reply
	weight int64
	buffer *[]byte
}

func (a answer) size() int {
	bytes := len(a.Block)
	for _, o := range a.Outcomes {
		bytes += len(o.Cells)
	}
	return bytes
}

// Rows and pages differ too much in size to share a pool.
var (
	rowBuffers  = sync.Pool{New: func() any { return new([]byte) }}
	pageBuffers = sync.Pool{New: func() any { return new([]byte) }}
)

func buffersFor(a answer) *sync.Pool {
	if a.weight == scanWeight {
		return &pageBuffers
	}
	return &rowBuffers
}

// exchange is one client's stream.
type exchange struct {
	*Server
	ctx     context.Context
	peer    identity.Caller
	window  *semaphore.Weighted
	unsent  *rpc.Account
	outbox  *rpc.Outbox[answer]
	workers *errgroup.Group
}

// Exchange implements tablepb.RowsServer.
func (s *Server) Exchange(stream tablepb.Rows_ExchangeServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	x := &exchange{Server: s, peer: identity.From(ctx), window: semaphore.NewWeighted(streamWindow), outbox: rpc.NewOutbox(answer.size)}
	x.unsent = s.cfg.Replies.Open()
	defer x.unsent.Close()
	x.workers, x.ctx = errgroup.WithContext(ctx)
	x.workers.Go(func() error {
		return x.outbox.Run(x.ctx, func(answers []answer) error { return x.send(stream, answers) })
	})
	err := x.receive(stream)
	if errors.Is(err, io.EOF) {
		err = x.window.Acquire(x.ctx, streamWindow) // the last replies go out first
	}
	cancel()
	_ = x.workers.Wait() // a failed send fails receive too
	return err
}

func (x *exchange) receive(stream tablepb.Rows_ExchangeServer) error {
	for {
		calls, err := stream.Recv()
		switch {
		case err != nil:
		case calls.NextBytes > 0:
			err = x.receiveLarge(stream, int64(calls.NextBytes))
		case len(calls.Calls) == 0:
			x.answerPing()
		default:
			err = x.dispatchAll(calls)
		}
		if err != nil {
			return err
		}
	}
}

func (x *exchange) receiveLarge(stream tablepb.Rows_ExchangeServer, bytes int64) error {
	turn, err := x.awaitTurn(bytes)
	if err != nil {
		return err
	}
	defer turn.end()
	calls, err := stream.Recv()
	if err != nil {
		return err
	}
	waited := x.awaitRoom(turn, calls.Calls)
	if err := x.dispatchAll(calls); err != nil || waited {
		return err
	}
	turn.end()
	return x.sitOut()
}

// answerPing does nothing on a server that is cut off from the cluster, so that its callers look elsewhere.
func (x *exchange) answerPing() {
	if x.Leased() {
		x.outbox.Add()
	}
}

func (x *exchange) dispatchAll(calls *tablepb.Calls) error {
	now := x.cfg.Now() // the lease need hold only at some time after a call was sent
	replies := make([]tablepb.Reply, len(calls.Calls))
	for i, call := range calls.Calls {
		a := answer{Reply: &replies[i], weight: 1}
		if a.Id = call.Id; call.Scan != nil {
			a.weight = scanWeight
		}
		if err := x.window.Acquire(x.ctx, a.weight); err != nil {
			return err
		}
		req := request{call, x.peer, now}
		if call.OnBehalf != "" && x.peer.Role == identity.Node {
			req.by = identity.Decode(call.OnBehalf)
		}
		x.dispatch(calls, req, a)
	}
	return nil
}

func (x *exchange) send(stream tablepb.Rows_ExchangeServer, answers []answer) error {
	batch := &tablepb.Replies{Replies: make([]*tablepb.Reply, len(answers))}
	for i, a := range answers {
		batch.Replies[i] = a.Reply
	}
	err := stream.Send(batch) // the codec has copied the blocks when it returns
	weight, bytes := int64(0), 0
	for _, a := range answers {
		bytes += a.size()
		if weight += a.weight; a.buffer != nil && cap(a.Block) <= 2*MaxPageBytes {
			*a.buffer = a.Block[:0]
			buffersFor(a).Put(a.buffer)
		}
	}
	if bytes > 4*rpc.KeepingUp && err == nil {
		err = stream.Send(&tablepb.Replies{}) // gRPC holds a large message until it can take the next
	}
	x.unsent.Add(-bytes)
	x.window.Release(weight)
	return err
}

func (x *exchange) finish(a answer, err error) {
	if err != nil {
		a.Error, a.Block, a.Outcomes = errs.Encode(err), nil, nil
	}
	x.unsent.Add(a.size())
	x.outbox.Add(a)
}

// dispatch starts a call. Only what cannot wait for a disk runs on this goroutine.
func (x *exchange) dispatch(from *tablepb.Calls, call request, a answer) {
	r, err := x.find(call.Region, call.now)
	if err == nil && len(call.Mutations) > 0 {
		err = x.unsent.CheckRoom() // an append's reply is the whole cell
	}
	switch {
	case err != nil:
		x.finish(a, err)
	case len(call.Mutations) > 0:
		r.write(writeID{session: from.Session, lowestUnanswered: from.LowestUnanswered}, call, func(outcomes []*tablepb.Outcome, err error) {
			a.Outcomes = outcomes
			x.finish(a, err)
		})
	case call.Upkeep != tablepb.Upkeep_UPKEEP_NONE:
		a.Resume = r.End
		x.workers.Go(func() error { x.finish(a, r.upkeep(call)); return nil })
	case call.Scan != nil:
		x.Later(x.ctx, func() {
			err := x.unsent.CheckRoom()
			if err == nil {
				a.buffer, call.Scan.MaxBytes = buffersFor(a).Get().(*[]byte), x.unsent.Page(call.Scan.MaxBytes)
				err = r.scan(*a.buffer, call, a.Reply)
			}
			x.finish(a, err)
		})
	default:
		a.buffer = buffersFor(a).Get().(*[]byte)
		if !x.get(r, call, a, true) {
			x.Later(x.ctx, func() { x.get(r, call, a, false) })
		}
	}
}

func (x *exchange) get(r *region, call request, a answer, cachedOnly bool) bool {
	if err := x.unsent.CheckRoom(); err != nil {
		x.finish(a, err)
		return true
	}
	block, answered, err := r.get(*a.buffer, call, cachedOnly)
	if answered {
		a.Block = block
		x.finish(a, err)
	}
	return answered
}
