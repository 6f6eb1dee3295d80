package rpc

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
)

// Dialer opens a connection. Tests pass one that can be partitioned.
type Dialer func(ctx context.Context, addr string) (net.Conn, error)

// TCP is the real Dialer.
func TCP(ctx context.Context, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

// Pool keeps one connection to each address. Traffic that must not wait behind
// other traffic gets a Pool of its own. It is safe for concurrent use.
type Pool struct {
	Trace Tracer // of calls that are not streams; set it before the first

	dial Dialer
	tls  *tls.Config

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn // nil once closed
}

// NewPool connects lazily, as the party that config identifies.
func NewPool(dial Dialer, config *tls.Config) *Pool {
	return &Pool{dial: dial, tls: config, conns: map[string]*grpc.ClientConn{}}
}

// Conn returns the connection to addr, for a generated client. A call fails
// with errs.Unavailable, without waiting, while the peer is known to be down.
func (p *Pool) Conn(addr string) grpc.ClientConnInterface { return conn{p, addr} }

// Dial opens a connection for a protocol registered with Server.Listen. Unless
// nodeID is empty, the peer must prove to be that node.
func (p *Pool) Dial(ctx context.Context, addr, protocol, nodeID string) (net.Conn, error) {
	raw, err := p.dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	config := p.tls.Clone()
	config.NextProtos = []string{protocol}
	if nodeID != "" {
		config.ServerName = identity.ServerName(nodeID)
	}
	secure := tls.Client(&socket{Conn: raw}, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, err
	}
	return secure, nil
}

// Close ends every call in progress and refuses new ones.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conns {
		_ = c.Close() // fails only if closed already
	}
	p.conns = nil
}

// someAddrs returns up to n of the addresses that have been used, at random.
func (p *Pool) someAddrs(n int) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	addrs := slices.Collect(maps.Keys(p.conns))
	return addrs[:min(n, len(addrs))]
}

func (p *Pool) get(addr string) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil {
		return nil, net.ErrClosed
	}
	if c := p.conns[addr]; c != nil {
		return c, nil
	}
	c, err := grpc.NewClient("passthrough:///"+addr,
		grpc.WithContextDialer(p.dial),
		grpc.WithTransportCredentials(gatheringCredentials{credentials.NewTLS(p.tls)}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(MaxMessage), grpc.MaxCallSendMsgSize(MaxMessage)),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connWindow),
		grpc.WithWriteBufferSize(ioBuffer),
		experimental.WithBufferPool(buffers),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: 5 * time.Second,
		}),
	)
	if err != nil {
		return nil, errs.New(errs.Invalid, "bad address %q: %w", addr, err)
	}
	p.conns[addr] = c
	return c, nil
}

type conn struct {
	pool *Pool
	addr string
}

func (c conn) Invoke(ctx context.Context, method string, req, resp any, opts ...grpc.CallOption) error {
	cc, err := c.pool.get(c.addr)
	if err != nil {
		return err
	}
	c.pool.Trace.Before(method)
	defer c.pool.Trace.After(method)
	return fromStatus(ctx, c.addr, cc.Invoke(ctx, method, req, resp, opts...))
}

func (c conn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	cc, err := c.pool.get(c.addr)
	if err != nil {
		return nil, err
	}
	stream, err := cc.NewStream(ctx, desc, method, opts...)
	if err != nil {
		return nil, fromStatus(ctx, c.addr, err)
	}
	return clientStream{stream, ctx, c.addr}, nil
}

type clientStream struct {
	grpc.ClientStream
	caller context.Context
	addr   string
}

func (s clientStream) SendMsg(m any) error {
	return fromStatus(s.caller, s.addr, s.ClientStream.SendMsg(m))
}

func (s clientStream) RecvMsg(m any) error {
	return fromStatus(s.caller, s.addr, s.ClientStream.RecvMsg(m))
}
