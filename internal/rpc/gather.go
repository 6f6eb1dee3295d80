package rpc

import (
	"context"
	"crypto/tls"
	"net"
	"sync"

	"google.golang.org/grpc/credentials"
)

const tlsRecord = 16 << 10

// socket lies under TLS, which would make a system call for each record.
type socket struct {
	net.Conn

	mu   sync.Mutex
	held *[]byte // the records of the write in progress, if that is a large one
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		return s.Conn.Write(p)
	}
	*s.held = append(*s.held, p...)
	return len(p), nil
}

// gathering is a TLS connection that sends each write in one piece. It has one writer.
type gathering struct {
	net.Conn
	socket *socket
}

// gather takes a TLS connection over a socket.
func gather(conn net.Conn) gathering { return gathering{conn, conn.(*tls.Conn).NetConn().(*socket)} }

func (c gathering) Write(p []byte) (int, error) {
	if len(p) <= tlsRecord {
		return c.Conn.Write(p)
	}
	s, records := c.socket, buffers.Get(len(p)+len(p)/64)
	defer buffers.Put(records)
	s.mu.Lock()
	*records, s.held = (*records)[:0], records
	s.mu.Unlock()
	n, err := c.Conn.Write(p)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held = nil; err == nil {
		_, err = s.Conn.Write(*records)
	}
	return n, err
}

type gatheringCredentials struct {
	credentials.TransportCredentials
}

func (c gatheringCredentials) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	s := &socket{Conn: raw}
	conn, info, err := c.TransportCredentials.ClientHandshake(ctx, authority, s)
	if err != nil {
		return nil, nil, err
	}
	return gathering{conn, s}, info, nil
}
