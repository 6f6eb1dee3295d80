package door

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/stoa-db/stoa/internal/access"
	"github.com/stoa-db/stoa/internal/identity"
)

// SmallFrame is the size of a connection's read buffer, and so the most that Peek can return.
const SmallFrame = 16 << 10

const (
	tlsHandshake  = 0x16 // begins no message of any protocol served here
	strangerBytes = 8 << 10
	writeStep     = 1 << 20
	writePatience = time.Minute // for each step
	lingerTime    = time.Second
	lingerBytes   = 256 << 20
)

// Conn is an identified connection. One goroutine may read while another writes.
// It may stay idle for ever, but a peer that stops reading makes Write fail.
type Conn struct {
	net.Conn
	*bufio.Reader // a stranger's ends after a few KiB
	Caller        identity.Caller

	door      *Door
	seat      *seat
	allowance atomic.Int64 // what a stranger may yet send
	pace      pacer        // under Reader
}

// identify waits for the first byte, which says whether a handshake follows.
func (d *Door) identify(ctx context.Context, raw net.Conn, user identity.Caller) (*Conn, error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(raw, first); err != nil {
		return nil, err
	}
	c := &Conn{Conn: raw, Caller: user, door: d}
	in := io.MultiReader(bytes.NewReader(first), raw)
	if first[0] == tlsHandshake && d.cfg.TLS != nil {
		ctx, cancel := context.WithTimeout(ctx, strangerStay)
		defer cancel()
		secure := tls.Server(rewound{raw, in}, d.cfg.TLS)
		if err := secure.HandshakeContext(ctx); err != nil {
			return nil, err
		}
		c.Conn, c.Caller, in = secure, identity.Of(secure.ConnectionState()), secure
	}
	if c.Caller.Role == identity.Nobody {
		c.allowance.Store(strangerBytes)
		in = rationed{in, &c.allowance}
	}
	c.pace = pacer{in: in, setDeadline: raw.SetReadDeadline}
	c.Reader = bufio.NewReaderSize(&c.pace, SmallFrame)
	return c, nil
}

// rewound is a connection with its first byte put back.
type rewound struct {
	net.Conn
	in io.Reader
}

func (r rewound) Read(p []byte) (int, error) { return r.in.Read(p) }

// rationed is io.LimitReader with a limit that a token can lift meanwhile.
type rationed struct {
	in   io.Reader
	left *atomic.Int64
}

func (r rationed) Read(p []byte) (int, error) {
	left := r.left.Load()
	if left <= 0 {
		return 0, io.EOF
	}
	n, err := r.in.Read(p[:min(int64(len(p)), left)])
	r.left.Add(int64(-n))
	return n, err
}

// Admit comes before each request, since a caller may be revoked at any time. It records a refusal.
func (c *Conn) Admit(action string) error { return c.admit(c.door.cfg.Guard.Holder(c.Caller), action) }

func (c *Conn) admit(by access.Holder, action string) error {
	if by.Err == nil && by.Role == identity.Nobody {
		by.Err = ErrStranger
	}
	if by.Err == nil {
		return nil
	}
	return c.door.cfg.Guard.Refused(by.Caller, c.RemoteAddr().String(), action, by.Err)
}

// Read reads through the buffer.
func (c *Conn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

// Write is not buffered. It replaces any write deadline.
func (c *Conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		_ = c.SetWriteDeadline(time.Now().Add(writePatience)) // fails only if the write will
		var n int
		n, err = c.Conn.Write(p[written:min(len(p), written+writeStep)])
		written += n
	}
	return written, err
}

// WriteBoth is Write for two parts. On a plain connection, short ones take a single system call.
func (c *Conn) WriteBoth(first, second []byte) error {
	start := second[:min(len(second), writeStep)]
	_ = c.SetWriteDeadline(time.Now().Add(writePatience)) // fails only if the write will
	_, err := (&net.Buffers{first, start}).WriteTo(c.Conn)
	if err == nil {
		_, err = c.Write(second[len(start):])
	}
	return err
}

// Hurry says that a request has begun: until Relax, a read fails if the peer stalls or trickles.
func (c *Conn) Hurry() { c.pace.hurry() }

// Relax lets reads wait for ever again.
func (c *Conn) Relax() { c.pace.relax() }

// ReadFrame returns the next n bytes, in a slice that the caller owns, and their
// Hold. The caller checks n against its protocol's limit first. After an error
// nothing is held; if it is errs.TooLarge or errs.Busy, nothing was consumed.
func (c *Conn) ReadFrame(ctx context.Context, n int) ([]byte, Hold, error) {
	c.Hurry()
	defer c.Relax()
	if err := c.door.budget.check(n); err != nil {
		return nil, Hold{}, err
	}
	// A claim alone holds nothing, and a small frame is held only once it is all here.
	if _, err := c.Peek(min(n, SmallFrame)); err != nil {
		return nil, Hold{}, err
	}
	return c.door.readHeld(ctx, c.Reader, n)
}

func (d *Door) readHeld(ctx context.Context, in io.Reader, n int) ([]byte, Hold, error) {
	hold, err := d.Reserve(ctx, n)
	if err != nil {
		return nil, Hold{}, err
	}
	frame := make([]byte, n)
	if _, err := io.ReadFull(in, frame); err != nil {
		hold.Release()
		return nil, Hold{}, err
	}
	return frame, hold, nil
}

// linger lets the peer read a last answer, which closing with input unread would reset.
func (c *Conn) linger() {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = c.SetReadDeadline(time.Now().Add(lingerTime)) // fails only if the read will
		_, _ = io.CopyN(io.Discard, c.Conn, lingerBytes)  // any end will do
	}
}
