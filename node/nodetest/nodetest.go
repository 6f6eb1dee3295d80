// Package nodetest runs a cluster inside a test's own process.
package nodetest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/gateway/door"
	"github.com/stoa-db/stoa/internal/connect"
	"github.com/stoa-db/stoa/internal/disk"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/rpc"
	"github.com/stoa-db/stoa/node"
)

const patience = time.Minute

// Option changes the configuration of node i each time that it starts.
type Option func(i int, cfg *node.Config)

// Cluster is nodes named n1, n2 and so on, numbered here from zero. It stops when the test ends.
type Cluster struct {
	t      testing.TB
	dir    string
	opts   []Option
	nodes  []*node.Node // nil while stopped
	addrs  []string
	client *client.Client
}

// Start returns a cluster once it is waiting for nothing.
func Start(t testing.TB, nodes int, opts ...Option) *Cluster {
	t.Helper()
	c := &Cluster{t: t, dir: t.TempDir(), opts: opts, nodes: make([]*node.Node, 1)}
	t.Cleanup(func() {
		for i := range c.nodes {
			c.Stop(i)
		}
	})
	c.start([]int{0}, "", "")
	c.addrs = []string{c.nodes[0].Addr()}
	c.client = c.Connect(rpc.TCP)
	c.check(c.client.Admin().Grant(t.Context(), door.DevUser, door.DevRights, client.Scope{}))
	c.Grow(nodes - 1)
	return c
}

// Client returns a client, with an administrator's credential.
func (c *Cluster) Client() *client.Client { return c.client }

// Connect returns another client, which dials through dial.
func (c *Cluster) Connect(dial rpc.Dialer) *client.Client {
	c.t.Helper()
	cfg := c.config(0)
	data, err := disk.ReadFile(cfg.Disk, filepath.Join(cfg.Dir, connect.CredentialFile))
	c.check(err)
	cred, err := identity.ParseCredential(data)
	c.check(err)
	addrs := c.addrs
	db := client.Over(connect.NewLink(dial, cred, func() []string { return addrs }))
	c.t.Cleanup(db.Close)
	return db
}

// Dir returns the directory of the nodes' directories, for client.Config or --dir.
func (c *Cluster) Dir() string { return c.dir }

// Addr returns the address of node i.
func (c *Cluster) Addr(i int) string { return c.addrs[i] }

// Gateways returns where other systems' clients reach node i, which must be running. They trust loopback.
func (c *Cluster) Gateways(i int) client.Gateways { return c.nodes[i].Gateways() }

// Grow adds nodes, and waits for the cluster to settle.
func (c *Cluster) Grow(nodes int) {
	c.t.Helper()
	token, err := c.client.Admin().JoinToken(c.t.Context())
	c.check(err)
	var added []int
	for range nodes {
		added, c.nodes = append(added, len(c.nodes)), append(c.nodes, nil)
	}
	c.start(added, c.addrs[0], token)
	for _, i := range added {
		c.addrs = append(c.addrs, c.nodes[i].Addr())
	}
	c.Settle()
}

// Settle waits until the cluster's status says that it is waiting for nothing.
func (c *Cluster) Settle() client.Status {
	c.t.Helper()
	return Settle(c.t, c.client)
}

// Settle waits until db's cluster is waiting for nothing. A call that fails ends the test.
func Settle(t testing.TB, db *client.Client) (status client.Status) {
	t.Helper()
	Eventually(t, func() (err error) {
		if status, err = db.Admin().Status(t.Context()); err != nil {
			t.Fatal(err)
		} else if len(status.Waiting) > 0 {
			return fmt.Errorf("the cluster is still waiting: %q", status.Waiting)
		}
		return nil
	})
	return status
}

// Eventually repeats attempt until it succeeds, and ends the test if that takes over a minute.
func Eventually(t testing.TB, attempt func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := attempt(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
	}
}

// Stop stops node i, if it is running. To the others it has crashed.
func (c *Cluster) Stop(i int) {
	if n := c.nodes[i]; n != nil {
		c.nodes[i] = nil
		if err := n.Close(); err != nil {
			c.t.Errorf("stop %s: %v", n.Name(), err)
		}
	}
}

// Restart stops the given nodes, if they are running, and starts them together.
func (c *Cluster) Restart(nodes ...int) {
	c.t.Helper()
	for _, i := range nodes {
		c.Stop(i)
	}
	c.start(nodes, "", "")
}

func (c *Cluster) start(nodes []int, join, token string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	failures := make([]error, len(nodes))
	var starting sync.WaitGroup
	for j, i := range nodes {
		cfg := c.config(i)
		cfg.Join, cfg.Token = join, token
		starting.Go(func() { c.nodes[i], failures[j] = node.Start(ctx, cfg) })
	}
	starting.Wait()
	c.check(errors.Join(failures...))
}

func (c *Cluster) config(i int) node.Config {
	name := fmt.Sprint("n", i+1)
	logger := slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("on", name)
	cfg := node.Config{Dir: filepath.Join(c.dir, name), AnyPorts: true, Trust: door.Loopback(), Memory: 1 << 30, Disk: vfs.Default, Logger: logger}
	for _, opt := range c.opts {
		opt(i, &cfg)
	}
	return cfg
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
