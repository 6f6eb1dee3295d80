package hbase

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/stoa-db/stoa/gateway/door"
	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/hbasepb"
	"github.com/stoa-db/stoa/internal/rpc"
)

const (
	maxRequest  = 256 << 20
	maxCalls    = 512 // unanswered, on one connection
	maxReady    = 32  // replies that wait while more requests are read
	gatherBytes = 32 << 10

	simpleAuth = 80
	noCall     = math.MaxUint32 // as a call's id; as a frame's length it is a ping
)

var errFraming = errors.New("not a frame of HBase's protocol")

// conn is one client's connection. Its calls are answered in any order.
type conn struct {
	*Server
	ctx  context.Context
	peer *door.Conn

	service     map[string]method
	serviceName string
	hasBlocks   bool // cells travel in blocks, not in messages
	compression *compression
	isJava      bool
	refusal     error // if set, the answer to every call

	window  chan struct{} // holds a token for each unanswered call
	unsent  *rpc.Account
	outbox  *rpc.Outbox[*call]
	ready   []*call // answered by the goroutine that reads, which sends them itself before it waits
	workers sync.WaitGroup

	sending sync.Mutex
	fail    func()
}

func (s *Server) converse(ctx context.Context, peer *door.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := &conn{Server: s, ctx: ctx, peer: peer, window: make(chan struct{}, maxCalls), outbox: rpc.NewOutbox(func(*call) int { return 0 })}
	c.unsent, c.fail = s.cfg.Replies.Open(), cancel
	defer c.unsent.Close()
	// Replies are taken until the last call has one, even if they cannot be sent, to free what they hold.
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	var sender sync.WaitGroup
	sender.Go(func() { _ = c.outbox.Run(sending, func(calls []*call) error { c.send(calls); return nil }) })
	for err := c.greet(); err == nil; {
		if err = c.receive(); err != nil || !c.hasRequest() || c.enoughReady() || len(c.window) == maxCalls {
			c.send(c.ready)
			c.ready = slices.Delete(c.ready, 0, len(c.ready))
		}
	}
	for range maxCalls {
		c.window <- struct{}{}
	}
	stopSending()
	sender.Wait()
	c.workers.Wait()
}

// greet reads what comes before the first call. It returns an error if none can follow.
func (c *conn) greet() error {
	c.peer.Hurry()
	defer c.peer.Relax()
	var preamble [6]byte
	if _, err := io.ReadFull(c.peer, preamble[:]); err != nil {
		return err
	}
	switch text := string(preamble[:]); {
	case text == "Regist":
		c.newCall(noCall).reply(&hbasepb.Text{Text: &c.ClusterID}, c.peer.Admit("GetConnectionRegistry"))
	case text == "Securi":
		c.newCall(noCall).reply(nil, errSASL)
	case text[:5] != "HBas\x00":
		c.newCall(noCall).reply(nil, throw(classFatal, errs.New(errs.Invalid, "this port serves HBase's RPC protocol, version 0; check the port")))
	case text[5] != simpleAuth:
		_, _ = c.peer.Write(saslFailure(errSASL)) // it is over either way
	default:
		return c.readHeader()
	}
	return io.EOF
}

// saslFailure is how a server turns down the first step of a SASL exchange.
func saslFailure(err error) []byte {
	out := binary.BigEndian.AppendUint32(nil, 1)
	for _, text := range []string{classOf(err), err.Error()} {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(text))), text...)
	}
	return out
}

func (c *conn) readLength() (uint32, error) {
	b, err := c.peer.Peek(4)
	if err != nil {
		return 0, err
	}
	length := binary.BigEndian.Uint32(b)
	_, err = c.peer.Discard(4)
	return length, err
}

// enoughReady bounds bytes too, since replies that wait here count as ones that the client has not read.
func (c *conn) enoughReady() bool {
	var bytes int64
	for _, call := range c.ready {
		bytes += call.owed.Load()
	}
	return len(c.ready) == maxReady || bytes >= rpc.KeepingUp
}

// hasRequest reports whether all of the next one has been read from the socket.
func (c *conn) hasRequest() bool {
	front, _ := c.peer.Peek(min(c.peer.Buffered(), 4))
	return len(front) == 4 && int64(binary.BigEndian.Uint32(front))+4 <= int64(c.peer.Buffered())
}

func (c *conn) readHeader() error {
	length, err := c.readLength()
	if err != nil {
		return err
	}
	data, err := c.peer.Peek(int(length))
	var header hbasepb.ConnectionHeader
	if err != nil || header.UnmarshalVT(data) != nil {
		return errFraming
	}
	c.service, c.serviceName, c.isJava = services[header.Service], header.Service, header.Version != nil
	c.hasBlocks, c.compression = header.Codec != "", compressions[header.Compressor]
	switch {
	case c.hasBlocks && header.Codec != hbasePackage+"codec.KeyValueCodec" && header.Codec != hbasePackage+"codec.KeyValueCodecWithTags":
		c.refusal = errs.New(errs.Invalid, "Stoa does not support the cell codec %s; unset hbase.client.rpc.codec", header.Codec)
	case header.Compressor != "" && c.compression == nil:
		c.refusal = errs.New(errs.Invalid, "Stoa does not support the RPC compressor %s; use SnappyCodec, GzipCodec, DefaultCodec or none", header.Compressor)
	}
	_, err = c.peer.Discard(len(data))
	return err
}

// receive starts the next call. One that is refused is skipped, at no cost in memory.
func (c *conn) receive() error {
	length, err := c.readLength()
	if err != nil || length == noCall {
		return err
	}
	c.peer.Hurry()
	front, err := c.peer.Peek(int(min(length, door.SmallFrame/4)))
	c.peer.Relax()
	if err != nil {
		return err
	}
	encoded, rest, ok := cell.CutBytes(front)
	var header hbasepb.RequestHeader
	if !ok || header.UnmarshalVTUnsafe(encoded) != nil {
		return errFraming
	}
	call, start := c.newCall(header.CallId), c.service[header.Method]
	call.timeout = time.Duration(header.TimeoutMillis) * time.Millisecond
	var frame []byte
	switch err = cmp.Or(c.peer.Admit(header.Method), c.refusal); {
	case err != nil:
	case start == nil:
		err = errs.New(errs.Invalid, "Stoa does not support %.100s.%.100s; its manual's page on HBase lists what it does", c.serviceName, header.Method)
	case length > maxRequest:
		err = errs.New(errs.TooLarge, "the request has %d bytes and the limit is %d; divide it", length, maxRequest)
	default:
		frame, call.hold, err = c.peer.ReadFrame(c.ctx, int(length))
	}
	if err != nil {
		return c.skip(call, int64(length), err)
	}
	if frame = frame[len(front)-len(rest):]; header.HasParam {
		call.param, frame, ok = cell.CutBytes(frame)
	}
	if call.block = frame; !ok || len(frame) != int(header.Block.GetLength()) {
		call.reply(nil, errMalformed)
	} else {
		start(call)
	}
	return nil
}

func (c *conn) skip(call *call, length int64, why error) error {
	if errors.Is(why, errs.TooLarge) {
		why = throw(classRequestTooBig, why)
	}
	if call.reply(nil, why); errs.KindOf(why) == errs.Internal { // the connection's own failure
		return why
	}
	c.peer.Hurry()
	defer c.peer.Relax()
	_, err := io.CopyN(io.Discard, c.peer, length)
	return err
}

// newCall waits for room in the window. The call must be answered, once.
func (c *conn) newCall(id uint32) *call {
	c.window <- struct{}{}
	return &call{conn: c, id: id}
}

// send frees what the calls hold, even if their replies cannot be sent.
func (c *conn) send(calls []*call) {
	if len(calls) == 0 {
		return
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	if c.write(calls) != nil { // and it takes no more
		c.fail()
		_ = c.peer.Close()
	}
	for _, call := range calls {
		call.release()
		<-c.window
	}
}

// write gathers small replies, and does not copy the cells of large ones.
func (c *conn) write(calls []*call) (err error) {
	buffer := borrow()
	out := *buffer
	defer func() { recycle(buffer, out) }()
	for i := 0; i < len(calls) && err == nil; i++ {
		if out = calls[i].appendFront(out); len(out)+len(calls[i].cells) < gatherBytes {
			out = append(out, calls[i].cells...)
		} else {
			out, err = out[:0], c.peer.WriteBoth(out, calls[i].cells)
		}
	}
	if err == nil {
		_, err = c.peer.Write(out)
	}
	return err
}

// appendFront appends all of the reply but its cells.
func (c *call) appendFront(dst []byte) []byte {
	header, start := hbasepb.ResponseHeader{CallId: &c.id, Exception: c.exception}, len(dst)
	if len(c.cells) > 0 {
		header.Block = &hbasepb.BlockSize{Length: uint32(len(c.cells))}
	}
	if dst = appendDelimited(append(dst, 0, 0, 0, 0), &header); c.exception == nil {
		dst = appendDelimited(dst, c.response)
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-4+len(c.cells)))
	return dst
}

func appendDelimited(dst []byte, m response) []byte {
	return appendMessage(protowire.AppendVarint(dst, uint64(m.SizeVT())), m)
}
