// Package rpc carries all traffic between Stoa's processes, over mutual TLS on
// one port per node. No handler runs before its caller's role is checked, and
// errors keep their errs.Kind across a call.
package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"path"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionv1alpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/stoa-db/stoa/internal/access"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
)

// MaxMessage bounds one gRPC message.
const MaxMessage = 256 << 20

const (
	maxStrangerMessage = 8 << 10
	grpcProtocol       = "h2"
	handshakeTimeout   = 10 * time.Second
	pingInterval       = 10 * time.Second
	// Fixed windows spare the pings with which gRPC would size them.
	streamWindow = 4 << 20
	connWindow   = 16 << 20
	ioBuffer     = 128 << 10
	// There may be thousands of users, and each can fill its window unasked.
	userWindow = 128 << 10
)

// Server is a node's port. Register everything before Run.
type Server struct {
	Guard *access.Guard // knows who has been revoked, and records refusals

	port net.Listener
	tls  *tls.Config
	// Each has the same services and its own limits. gRPC decodes a request
	// before any check, so callers with no certificate may send only small ones.
	strangers, users, nodes entrance
	roles                   map[string]identity.Role // by "/package.Service"
	protocols               map[string]*subListener
}

type entrance struct {
	*grpc.Server
	*subListener
}

// NewServer serves on port, which it closes when Run returns.
func NewServer(port net.Listener, cred *identity.Credential) *Server {
	s := &Server{port: port, tls: cred.TLS(), roles: map[string]identity.Role{}, protocols: map[string]*subListener{}}
	s.strangers = s.newEntrance(maxStrangerMessage, 8*maxStrangerMessage, grpc.MaxConcurrentStreams(4), grpc.MaxHeaderListSize(maxStrangerMessage))
	s.users, s.nodes = s.newEntrance(MaxMessage, userWindow), s.newEntrance(MaxMessage, streamWindow)
	s.tls.NextProtos = []string{grpcProtocol}
	return s
}

func (s *Server) entrances() []entrance { return []entrance{s.strangers, s.users, s.nodes} }

func (s *Server) newEntrance(maxMessage int, window int32, more ...grpc.ServerOption) entrance {
	server := grpc.NewServer(append(more,
		grpc.Creds(handshaken{credentials.NewTLS(nil)}),
		grpc.ForceServerCodecV2(codec{}),
		grpc.UnaryInterceptor(s.unary),
		grpc.StreamInterceptor(s.stream),
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(connWindow),
		grpc.WriteBufferSize(ioBuffer),
		grpc.WaitForHandlers(true),
		experimental.BufferPool(buffers),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 3 * pingInterval, Timeout: pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2}),
	)...)
	return entrance{server, s.newListener()}
}

// For returns a registrar for services that need at least role.
func (s *Server) For(role identity.Role) grpc.ServiceRegistrar { return registrar{s, role} }

type registrar struct {
	server *Server
	role   identity.Role
}

func (r registrar) RegisterService(desc *grpc.ServiceDesc, impl any) {
	r.server.roles["/"+desc.ServiceName] = r.role
	for _, e := range r.server.entrances() {
		e.RegisterService(desc, impl)
	}
}

// Describe adds gRPC's reflection, for callers with a certificate.
func (s *Server) Describe() {
	options := reflection.ServerOptions{Services: s.users.Server}
	reflectionv1.RegisterServerReflectionServer(s.For(identity.User), reflection.NewServerV1(options))
	reflectionv1alpha.RegisterServerReflectionServer(s.For(identity.User), reflection.NewServer(options)) // which most tools still ask for
}

// Listen returns the connections that other nodes open with Pool.Dial for a
// protocol that is not gRPC.
func (s *Server) Listen(protocol string) net.Listener {
	l := s.newListener()
	s.protocols[protocol] = l
	s.tls.NextProtos = append(s.tls.NextProtos, protocol)
	return l
}

func (s *Server) newListener() *subListener {
	return &subListener{addr: s.port.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
}

// Run serves until ctx ends, then drops every connection and waits for the handlers.
func (s *Server) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, e := range s.entrances() {
		defer e.Stop()
		wg.Go(func() { _ = e.Serve(e.subListener) }) // ends only with Stop
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wg.Go(func() { <-ctx.Done(); _ = s.port.Close() })
	for {
		conn, err := s.port.Accept()
		switch {
		case err == nil:
			wg.Go(func() { s.route(ctx, tls.Server(&socket{Conn: conn}, s.tls)) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // out of descriptors, most likely
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// route hands a connection to the listener of the protocol that it negotiates.
func (s *Server) route(ctx context.Context, conn *tls.Conn) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if conn.HandshakeContext(ctx) == nil {
		if l := s.listenerFor(conn.ConnectionState()); l != nil {
			select {
			case l.conns <- conn:
				return
			case <-l.closed:
			case <-ctx.Done():
			}
		}
	}
	_ = conn.Close()
}

func (s *Server) listenerFor(state tls.ConnectionState) *subListener {
	switch role, isGRPC := identity.Of(state).Role, state.NegotiatedProtocol == grpcProtocol; {
	case role == identity.Node && isGRPC:
		return s.nodes.subListener
	case role == identity.Node:
		return s.protocols[state.NegotiatedProtocol]
	case !isGRPC:
		return nil
	case role == identity.Nobody:
		return s.strangers.subListener
	}
	return s.users.subListener
}

// serve runs a handler if its caller is admitted.
func (s *Server) serve(ctx context.Context, method string, handle func(context.Context) error) error {
	from, _ := peer.FromContext(ctx)
	ctx, caller := deputize(ctx, identity.Of(from.AuthInfo.(credentials.TLSInfo).State))
	by := s.Guard.Holder(caller)
	err := by.Err
	if need, known := s.roles[path.Dir(method)]; method == pb.Discovery_Role_FullMethodName && errs.Transient(err) {
		err = nil // a node that waits for a leader must be able to say so
	} else if err == nil && (!known || by.Role < need) {
		err = errs.New(errs.Denied, "%s needs the role %s and the caller has %s; use another credential", path.Base(method), need, by.Role)
	}
	if err == nil {
		err = handle(identity.With(ctx, by.Caller))
	}
	if err != nil {
		err = s.Guard.Refused(caller, from.Addr.String(), method, err)
	}
	return toStatus(err)
}

func (s *Server) unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (resp any, _ error) {
	err := s.serve(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		resp, err = handle(ctx, req)
		return err
	})
	return resp, err
}

func (s *Server) stream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return s.serve(stream.Context(), info.FullMethod, func(ctx context.Context) error { return handle(srv, admittedStream{stream, ctx}) })
}

type admittedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s admittedStream) Context() context.Context { return s.ctx }

// handshaken tells gRPC about a TLS handshake that route has already made.
type handshaken struct {
	credentials.TransportCredentials
}

func (handshaken) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return gather(conn), credentials.TLSInfo{State: conn.(*tls.Conn).ConnectionState()}, nil
}

type subListener struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *subListener) Addr() net.Addr { return l.addr }

func (l *subListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *subListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}
