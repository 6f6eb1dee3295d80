package rpc

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
)

// A frame of a line is u32(length) message. With this bit in its length, it is the pb.Error that ends the line.
const errorFrame = 1 << 31

// lineSilence is how long a server waits for a line's next message.
const lineSilence = 4 * pingInterval

// Line is a stream between two nodes, for one goroutine at each end. It has a connection
// to itself, so a message wakes none of the goroutines that gRPC needs for sharing one.
type Line struct {
	conn    gathering
	silence time.Duration // zero for no limit
	length  [4]byte
}

// Line opens one to the node's Server.ServeLines, which lasts until ctx ends.
func (p *Pool) Line(ctx context.Context, addr, protocol string) (*Line, error) {
	conn, err := p.Dial(ctx, addr, protocol, "")
	if err != nil {
		return nil, errs.New(errs.Unavailable, "cannot reach %s: %v", addr, err)
	}
	l := newLine(conn, 0)
	context.AfterFunc(ctx, l.hangUp)
	return l, nil
}

// ServeLines registers a protocol, and returns what serves it until ctx ends. An error of handle's goes to the caller.
func (s *Server) ServeLines(protocol string, handle func(context.Context, *Line) error) func(ctx context.Context) {
	port := s.Listen(protocol)
	return func(ctx context.Context) {
		var lines sync.WaitGroup
		defer lines.Wait()
		context.AfterFunc(ctx, func() { _ = port.Close() })
		for conn, err := port.Accept(); err == nil; conn, err = port.Accept() {
			lines.Go(func() {
				l := newLine(conn, lineSilence)
				defer l.hangUp()
				defer context.AfterFunc(ctx, l.hangUp)()
				if err := handle(identity.With(ctx, identity.Caller{Role: identity.Node}), l); err != nil && l.send(errs.Encode(err), errorFrame) == nil {
					_ = l.conn.SetReadDeadline(time.Now().Add(pingInterval))
					_, _ = io.Copy(io.Discard, l.conn) // to close with input unread would discard the error
				}
			})
		}
	}
}

func newLine(conn net.Conn, silence time.Duration) *Line {
	return &Line{conn: gather(conn), silence: silence}
}

// hangUp goes beneath TLS, whose goodbye could wait for a frozen peer.
func (l *Line) hangUp() { _ = l.conn.socket.Close() }

// SendMsg is as gRPC's.
func (l *Line) SendMsg(m any) error { return l.send(m.(fastMessage), 0) }

func (l *Line) send(m fastMessage, flags uint32) error {
	size := m.SizeVT()
	frame := buffers.Get(len(l.length) + size)
	defer buffers.Put(frame)
	binary.BigEndian.PutUint32(*frame, uint32(size)|flags)
	_, err := m.MarshalToSizedBufferVT(*frame)
	if err == nil {
		_, err = l.conn.Write(*frame)
	}
	return l.broken(err)
}

// RecvMsg is as gRPC's, but that a line has no orderly end.
func (l *Line) RecvMsg(m any) error {
	if l.silence > 0 {
		_ = l.conn.SetReadDeadline(time.Now().Add(l.silence)) // fails only if the read will
	}
	if _, err := io.ReadFull(l.conn, l.length[:]); err != nil {
		return l.broken(err)
	}
	length := binary.BigEndian.Uint32(l.length[:])
	if length&^errorFrame > MaxMessage {
		return errs.New(errs.TooLarge, "a message has %d bytes and the limit is %d", length&^errorFrame, MaxMessage)
	}
	frame := buffers.Get(int(length &^ errorFrame))
	message := mem.BufferSlice{mem.NewBuffer(frame, buffers)}
	defer message.Free()
	if _, err := io.ReadFull(l.conn, *frame); err != nil {
		return l.broken(err)
	} else if length&errorFrame == 0 {
		return codec{}.Unmarshal(message, m)
	}
	failure := new(pb.Error)
	err := codec{}.Unmarshal(message, failure)
	return cmp.Or(err, errs.Decode(failure))
}

func (l *Line) broken(err error) error {
	if err == nil {
		return nil
	}
	return errs.New(errs.Unavailable, "the connection to %s has ended: %v", l.conn.RemoteAddr(), err)
}
