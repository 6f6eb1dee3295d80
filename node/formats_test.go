package node_test

import (
	"archive/zip"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/internal/connect"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/rpc"
	"github.com/stoa-db/stoa/mapred"
	"github.com/stoa-db/stoa/node"
	"github.com/stoa-db/stoa/node/nodetest"
)

var newFixture = flag.String("fixture", "", "make testdata/NAME.zip and NAME.txt, for a format that has none")

// TestEveryFormatOpensWhole starts three nodes that were stopped as by a crash, and compares all that they hold with what they held.
func TestEveryFormatOpensWhole(t *testing.T) {
	if *newFixture != "" {
		makeFixture(t, filepath.Join("testdata", *newFixture))
	}
	fixtures := must(filepath.Glob("testdata/*.zip"))
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, name := range fixtures {
		dir, archive := t.TempDir(), must(zip.OpenReader(name))
		must(0, errors.Join(os.CopyFS(dir, archive), archive.Close()))
		c := &portable{T: t, dir: dir}
		c.start("", "n1", "n2", "n3")
		db, want := c.connect(), string(must(os.ReadFile(strings.TrimSuffix(name, "zip")+"txt")))
		if got := contents(t.Context(), db); got != want {
			t.Errorf("%s holds\n%s\nand not\n%s", name, got, want)
		}
		if sum := must(db.Table("shop:orders").Increment(t.Context(), []byte("counter"), "a", nil, 1)); sum != 8 {
			t.Errorf("%s: the counter goes on with %d", name, sum)
		}
		nodetest.Settle(t, db)
		if report := must(db.Admin().Check(t.Context())); len(report.Problems) > 0 {
			t.Errorf("%s: %q", name, report.Problems)
		}
		c.stop()
	}
}

// alias is the address by which a node is known. It is never dialled, so that the cluster can start again on any ports.
func alias(name string) string { return strings.Replace(name, "n", "127.0.0.1:", 1) }

// portable is a cluster of nodes with aliases.
type portable struct {
	*testing.T
	dir   string
	mu    sync.Mutex
	nodes []*node.Node
}

func (c *portable) dial(ctx context.Context, addr string) (net.Conn, error) {
	_, number, _ := strings.Cut(addr, ":")
	local, err := os.ReadFile(filepath.Join(c.dir, "n"+number, connect.AddressFile))
	if err != nil {
		return nil, err
	}
	return rpc.TCP(ctx, strings.TrimSpace(string(local)))
}

func (c *portable) start(token string, names ...string) {
	c.Cleanup(c.stop)
	var starting sync.WaitGroup
	for _, name := range names {
		cfg := node.Config{Dir: filepath.Join(c.dir, name), Listen: "127.0.0.1:0", Advertise: alias(name), AnyPorts: true, Memory: 256 << 20, Dial: c.dial, Token: token}
		if cfg.Logger = slog.New(slog.NewTextHandler(c.Output(), nil)); token != "" {
			cfg.Join = alias("n1")
		}
		starting.Go(func() {
			n, err := node.Start(c.Context(), cfg)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.nodes = append(c.nodes, must(n, err))
		})
	}
	starting.Wait()
}

func (c *portable) stop() {
	var stopping sync.WaitGroup
	for _, n := range c.nodes {
		stopping.Go(func() { must(0, n.Close()) })
	}
	stopping.Wait()
	c.nodes = nil
}

func (c *portable) connect() *client.Client {
	cred := must(identity.ParseCredential(must(os.ReadFile(filepath.Join(c.dir, "n1", connect.CredentialFile)))))
	db := client.Over(connect.NewLink(c.dial, cred, func() []string { return []string{alias("n1")} }))
	c.Cleanup(db.Close)
	return db
}

func makeFixture(t *testing.T, name string) {
	out := must(os.OpenFile(name+".zip", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)) // one that was released must never change
	c, ctx := &portable{T: t, dir: t.TempDir()}, t.Context()
	c.start("", "n1")
	db := c.connect()
	admin, files, table := db.Admin(), hdfs.Over(db.Link()), db.Table("shop:orders")
	c.start(must(admin.JoinToken(ctx)), "n2", "n3")
	nodetest.Settle(t, db)
	must(0, admin.CreateNamespace(ctx, client.Namespace{Name: "shop"}))
	families := []client.FamilySchema{{Name: "a", Versions: 3}, must(client.ParseFamily("b", map[string]string{"COMPRESSION": "ZSTD", "KEEP_DELETED_CELLS": "true"}))}
	must(0, admin.CreateTable(ctx, client.Schema{Name: table.Name(), Families: families}, []byte("row4")))
	write := func(stage string, at int64) {
		for i := range 8 {
			key, value := fmt.Append(nil, "row", i), fmt.Append(nil, stage, " \x00\xff ", i)
			must(0, table.Put(ctx, key, client.Cell{Family: "a", Qualifier: []byte("q"), Value: value, Timestamp: at}, client.Cell{Family: "b", Qualifier: []byte(stage), Value: value, TTL: 50 * 365 * 24 * time.Hour}))
		}
		marker := []client.Cell{client.DeleteRow(), client.DeleteFamily("b"), client.DeleteVersion("a", []byte("q"))}[at-1]
		must(table.Mutate(ctx, client.Mutation{Key: fmt.Append(nil, "row", at), Cells: []client.Cell{marker, client.Increment("a", []byte("n"), at)}}))
		must(table.Increment(ctx, []byte("counter"), "a", nil, 1<<(at-1)))
	}
	write("compacted", 1)
	must(0, errors.Join(admin.MajorCompact(ctx, table.Name()), admin.TakeSnapshot(ctx, table.Name(), "early"), admin.Split(ctx, table.Name(), []byte("row6"))))
	write("flushed", 2)
	must(0, admin.Flush(ctx, table.Name()))
	must(admin.IssueCertificate(ctx, "ada", 0))
	must(0, admin.Grant(ctx, "ada", must(client.ParseRights("RW")), client.Scope{Table: table.Name(), Family: "a"}))
	must(0, files.WriteFile(ctx, "/notes", []byte("a user's file")))
	job := must(mapred.RowCount(ctx, db, mapred.Table{Name: table.Name()}))
	must(job.Wait())
	job.Close()
	nodetest.Settle(t, db)
	write("logged", 3)
	held := contents(ctx, db)
	c.stop()
	for _, address := range must(filepath.Glob(filepath.Join(c.dir, "*", connect.AddressFile))) { // which nobody must dial again
		must(0, os.Remove(address))
	}
	archive := zip.NewWriter(out)
	must(0, errors.Join(archive.AddFS(os.DirFS(c.dir)), archive.Close(), out.Close(), os.WriteFile(name+".txt", []byte(held), 0o644)))
}

// contents flushes no table of the fixture, and leaves the cluster as it finds it.
func contents(ctx context.Context, db *client.Client) string {
	var text strings.Builder
	admin := db.Admin()
	must(0, admin.CloneSnapshot(ctx, "early", "clone"))
	for _, schema := range must(admin.Tables(ctx)) {
		for _, f := range schema.Families {
			fmt.Fprintln(&text, "family", schema.Name, f.Name, f.Versions, f.KeepDeletedCells, f.Get("COMPRESSION"))
		}
		for _, r := range must(admin.Regions(ctx, schema.Name)) {
			fmt.Fprintf(&text, "region %q %q\n", r.Start, r.End)
		}
		for row, err := range db.Table(schema.Name).Scan(ctx, client.Range{}, client.Versions(3)) {
			for _, c := range must(row, err).Cells {
				fmt.Fprintf(&text, "cell %s %s:%s %d %q\n", row.Key, c.Family, c.Qualifier, c.Timestamp, c.Value)
			}
		}
	}
	must(0, errors.Join(admin.DisableTable(ctx, "clone"), admin.DropTable(ctx, "clone")))
	for _, user := range must(admin.Users(ctx)) {
		for _, g := range user.Grants {
			fmt.Fprintln(&text, "grant", user.Name, len(user.Credentials), g.Rights, g.Table, g.Family)
		}
	}
	fmt.Fprintf(&text, "file %q\n", must(hdfs.Over(db.Link()).ReadFile(ctx, "/notes")))
	fmt.Fprintln(&text, "jobs", len(must(mapred.List(ctx, db))))
	return text.String()
}
