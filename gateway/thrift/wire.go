package thrift

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"sync"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/stoa-db/stoa/gateway/door"
	"github.com/stoa-db/stoa/internal/errs"
)

const (
	maxCall = 256 << 20
	// Memory is held ahead of the reading, a step at a time.
	holdStep = 4 << 10
	// The library may allocate this much for each byte that it reads, and we this much for each item of a list.
	bytesPerByte, bytesPerItem = 3, 256
	largestKeptBuffer          = 4 << 20

	binaryMark, compactMark = 0x80, 0x82
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// wire is a connection, as the transport under Thrift's protocols. It counts
// what a call takes against the node's budget, and keeps the call's first error.
type wire struct {
	ctx    context.Context
	conn   *door.Conn
	proto  thrift.TProtocol
	framed bool

	left       int // bytes that the call may yet have
	hold       door.Hold
	held, used int
	err        error
	out        *bytes.Buffer // while a reply is written
}

func (s *Server) newWire(ctx context.Context, conn *door.Conn) (*wire, error) {
	conn.Hurry()
	front, err := conn.Peek(5)
	if conn.Relax(); err != nil {
		return nil, err
	}
	w := &wire{ctx: ctx, conn: conn}
	// A frame's length comes before a mark, or before the length of a name if the client is too old to send marks.
	mark := front[0]
	if w.framed = mark < binaryMark && (front[4] >= binaryMark || front[4] == 0); w.framed {
		mark = front[4]
	}
	if limits := (&thrift.TConfiguration{MaxMessageSize: maxCall}); mark == compactMark {
		w.proto = thrift.NewTCompactProtocolConf(w, limits)
	} else {
		w.proto = thrift.NewTBinaryProtocolConf(w, limits)
	}
	w.hold, err = s.Door.Reserve(ctx, 0)
	return w, err
}

// begin waits as long as it takes for the next call.
func (w *wire) begin() (name string, sequence int32, err error) {
	if _, err := w.conn.Peek(1); err != nil {
		return "", 0, err
	}
	w.conn.Hurry()
	if w.left = maxCall; w.framed {
		var length uint32
		if err := binary.Read(w.conn, binary.BigEndian, &length); err != nil {
			return "", 0, err
		}
		w.left = int(min(length, maxCall))
	}
	name, _, sequence, err = w.proto.ReadMessageBegin(w.ctx)
	return name, sequence, err
}

func (w *wire) end() error {
	if w.conn.Relax(); w.err == nil && w.framed && w.left > 0 {
		return errs.New(errs.Invalid, "its frame has %d bytes to spare", w.left)
	}
	return w.err
}

func (w *wire) release() {
	w.hold.Release()
	w.held, w.used = 0, 0
}

// charge holds n more bytes until the call is answered.
func (w *wire) charge(n int) error {
	if w.used += n; w.used <= w.held {
		return nil
	}
	more := max(w.used-w.held, holdStep)
	w.held += more
	return w.hold.Grow(w.ctx, more)
}

func (w *wire) fail(err error) { w.err = cmp.Or(w.err, err) }

func (w *wire) take(n int) error {
	if w.left -= n; w.left < 0 {
		return errs.New(errs.TooLarge, "it runs past its frame, or past the limit of %d bytes", maxCall)
	}
	return w.charge(bytesPerByte * n)
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.conn.Read(p)
	if refusal := w.take(n); refusal != nil {
		return 0, refusal
	}
	return n, err
}

func (w *wire) ReadByte() (byte, error) {
	if err := w.take(1); err != nil {
		return 0, err
	}
	return w.conn.ReadByte()
}

func (w *wire) Write(p []byte) (int, error)       { return w.out.Write(p) }
func (w *wire) WriteByte(b byte) error            { return w.out.WriteByte(b) }
func (w *wire) WriteString(s string) (int, error) { return w.out.WriteString(s) }
func (w *wire) RemainingBytes() uint64            { return uint64(max(w.left, 0)) }
func (w *wire) Flush(context.Context) error       { return nil }
func (w *wire) Open() error                       { return nil }
func (w *wire) IsOpen() bool                      { return true }
func (w *wire) Close() error                      { return nil }

var _ io.ByteReader = (*wire)(nil) // or the library would read a byte through Read

// result writes the fields of a reply. It is nil for a method that returns nothing.
type result func(*wire)

func (w *wire) send(name string, kind thrift.TMessageType, sequence int32, fields result) error {
	w.out = buffers.Get().(*bytes.Buffer)
	defer func() {
		if w.out.Reset(); w.out.Cap() <= largestKeptBuffer {
			buffers.Put(w.out)
		}
		w.out = nil
	}()
	w.out.WriteString("size")
	w.fail(w.proto.WriteMessageBegin(w.ctx, name[:min(len(name), 100)], kind, sequence))
	w.writeStruct(func() {
		if fields != nil {
			fields(w)
		}
	})
	frame := w.out.Bytes()
	if binary.BigEndian.PutUint32(frame, uint32(len(frame)-4)); !w.framed {
		frame = frame[4:]
	}
	_, err := w.conn.Write(frame)
	return cmp.Or(w.err, err)
}

// refuse answers with an exception of Thrift's own.
func (w *wire) refuse(name string, sequence, kind int32, why string) error {
	return w.send(name, thrift.EXCEPTION, sequence, func(w *wire) {
		w.textField(1, why)
		w.intField(2, kind)
	})
}
