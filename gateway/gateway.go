// Package gateway puts together the servers of other systems' protocols. They
// share one door and one client, which has the node's own credential. The door makes
// each call count as its caller's, so no gateway decides what anyone may do.
package gateway

import (
	"context"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/gateway/console"
	"github.com/stoa-db/stoa/gateway/door"
	"github.com/stoa-db/stoa/gateway/hbase"
	"github.com/stoa-db/stoa/gateway/internal/backend"
	"github.com/stoa-db/stoa/gateway/internal/cursor"
	"github.com/stoa-db/stoa/gateway/internal/idiom"
	"github.com/stoa-db/stoa/gateway/rest"
	"github.com/stoa-db/stoa/gateway/thrift"
	"github.com/stoa-db/stoa/gateway/webhdfs"
	"github.com/stoa-db/stoa/gateway/zookeeper"
	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/internal/access"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/rpc"
	"github.com/stoa-db/stoa/region"
)

// Config is what the gateways of one node need.
type Config struct {
	Self    *pb.Node
	Cluster string // the fingerprint of its root certificate
	Door    *door.Door
	Regions *region.Server
	Client  *client.Client
	Files   *hdfs.Client
	Guard   *access.Guard
	Metrics prometheus.Gatherer
	Ready   func() error
	Replies *rpc.Backlog
	Now     func() time.Time

	ScannerMemory int64 // bytes that scanners may hold between requests
}

// Ports are the gateways' listeners. One that is nil is not served.
type Ports struct{ HBase, HBaseMaster, ZooKeeper, Thrift, REST, WebHDFS, Console net.Listener }

// Serve answers on the ports until ctx ends.
func Serve(ctx context.Context, cfg Config, ports Ports) error {
	g, ctx := errgroup.WithContext(ctx)
	serveOn := func(port net.Listener, serve func(context.Context, net.Listener) error) {
		if port != nil {
			g.Go(func() error { return serve(ctx, port) })
		}
	}
	naming, cursors := idiom.NamingFor(cfg.Cluster), cursor.NewTable(cfg.ScannerMemory)
	g.Go(func() error { return cursors.Run(ctx) })

	java := hbase.New(hbase.Config{Self: cfg.Self, Naming: naming, Door: cfg.Door, Regions: cfg.Regions, Client: cfg.Client, Now: cfg.Now, Replies: cfg.Replies})
	serveOn(ports.HBase, java.Serve)
	serveOn(ports.HBaseMaster, java.Serve)
	serveOn(ports.ZooKeeper, zookeeper.New(zookeeper.Config{Door: cfg.Door, Znodes: java.Znodes}).Serve)
	tables := backend.Backend{Client: cfg.Client, Admin: cfg.Client.Admin(), Door: cfg.Door, Naming: naming, Cursors: cursors}
	serveOn(ports.Thrift, thrift.New(tables).Serve)
	serveOn(ports.REST, rest.New(tables).Serve)
	serveOn(ports.WebHDFS, webhdfs.New(webhdfs.Config{Files: cfg.Files, Door: cfg.Door}).Serve)
	serveOn(ports.Console, console.New(console.Config{Self: cfg.Self, Door: cfg.Door, Guard: cfg.Guard, Client: cfg.Client, Metrics: cfg.Metrics, Ready: cfg.Ready}).Serve)
	return g.Wait()
}
