package hbase

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/stoa-db/stoa/gateway/door"
	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/pb/hbasepb"
	"github.com/stoa-db/stoa/internal/rpc"
)

const (
	// A message of two bytes can take this many once decoded, so those in a large request are counted first.
	itemBytes  = 160
	smallParam = 4 << 10

	defaultTimeout = time.Minute
	largestPooled  = 8 << 20
)

// call is one request, until its reply is sent.
type call struct {
	*conn
	id           uint32
	timeout      time.Duration // zero if the client gave none
	param, block []byte        // block is the cells not yet taken
	hold         door.Hold
	spareCells   []cell.Cell // for the next change of a batch

	response  response
	exception *hbasepb.Exception
	cells     []byte       // the reply's block
	pooled    *[]byte      // where cells came from
	owed      atomic.Int64 // its part of unsent
}

type request[T any] interface {
	*T
	proto.Message
	UnmarshalVTUnsafe([]byte) error
}

type response interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
}

// method starts a call, on the goroutine that reads the connection, and sees that it is answered.
type method func(*call)

// inline is for a handler that does not wait for long, and itself arranges the reply unless it fails.
func inline[T any, Req request[T]](start func(*call, Req) error) method {
	return func(c *call) {
		req := Req(new(T))
		err := cmp.Or(c.decompress(), decode(c, c.param, req))
		if err == nil {
			err = start(c, req)
		}
		if err != nil {
			c.reply(nil, err)
		}
	}
}

// waiting gives a handler a goroutine. If its request has a nonce, the leader applies all attempts once.
func waiting[T any, Req request[T], Resp response](handle func(*call, context.Context, Req) (Resp, error)) method {
	return inline(func(c *call, req Req) error {
		c.workers.Go(func() {
			ctx, cancel := c.deadline()
			defer cancel()
			if once, ok := proto.Message(req).(nonced); ok && once.GetNonce() != 0 {
				ctx = rpc.WithCallID(ctx, fmt.Sprintf("%x-%x", once.GetNonceGroup(), once.GetNonce()))
			}
			c.reply(handle(c, ctx, req))
		})
		return nil
	})
}

type nonced interface {
	GetNonceGroup() uint64
	GetNonce() uint64
}

func refused(err error) method { return func(c *call) { c.reply(nil, err) } }

func (c *call) deadline() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.ctx, cmp.Or(c.timeout, defaultTimeout))
}

// decode leaves m pointing into data, and holds the memory that it takes until the call is over.
func decode[T any, M request[T]](c *call, data []byte, m M) error {
	if len(data) > smallParam {
		if err := c.hold.Grow(c.ctx, itemBytes*countItems(data, m.ProtoReflect().Descriptor())); err != nil {
			return err
		}
	}
	if m.UnmarshalVTUnsafe(data) != nil {
		return errMalformed
	}
	return nil
}

// countItems counts the messages and repeated values in data, up to any malformed field. No message here contains itself.
func countItems(data []byte, message protoreflect.MessageDescriptor) (items int) {
	for len(data) > 0 {
		number, wireType, size := protowire.ConsumeField(data)
		if size < 0 { // the decoder is more lenient, so assume the worst of the rest
			return items + len(data)/2
		}
		if field := message.Fields().ByNumber(number); field != nil && (field.IsList() || field.Message() != nil) {
			if items++; field.IsPacked() {
				items += size / 8
			} else if field.Message() != nil && wireType == protowire.BytesType {
				_, _, tag := protowire.ConsumeTag(data)
				content, _ := protowire.ConsumeBytes(data[tag:])
				items += countItems(content, field.Message())
			}
		}
		data = data[size:]
	}
	return items
}

func appendMessage(dst []byte, m response) []byte {
	size := m.SizeVT()
	dst = slices.Grow(dst, size)[:len(dst)+size]
	_, _ = m.MarshalToSizedBufferVT(dst) // it fills the end, and never fails
	return dst
}

// reply may be called from any goroutine, and does not block.
func (c *call) reply(m response, err error) {
	c.settle(m, err)
	c.outbox.Add(c)
}

// replyAtOnce is for the goroutine that reads the connection. It spares waking another.
func (c *call) replyAtOnce(m response, err error) {
	c.settle(m, err)
	c.ready = append(c.ready, c)
}

func (c *call) settle(m response, err error) {
	if c.response = m; err != nil {
		c.exception, c.cells = exceptionOf(err), c.cells[:0]
	} else if c.compression != nil && len(c.cells) > 0 {
		c.cells = c.compression.compress(c.cells)
	}
	c.param, c.block, c.spareCells = nil, nil, nil
	c.hold.Release()
}

func (c *call) owe(bytes int) {
	c.owed.Add(int64(bytes))
	c.unsent.Add(bytes)
}

// release is for a call whose reply has been sent.
func (c *call) release() {
	if owed := c.owed.Load(); owed > 0 {
		c.owe(int(-owed))
	}
	if c.pooled != nil {
		recycle(c.pooled, c.cells)
	}
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func borrow() *[]byte { return buffers.Get().(*[]byte) }

// recycle gives back a borrowed buffer, or what it has grown into.
func recycle(borrowed *[]byte, grown []byte) {
	if cap(grown) > cap(*borrowed) && cap(grown) <= largestPooled {
		*borrowed = grown[:0]
	}
	buffers.Put(borrowed)
}
