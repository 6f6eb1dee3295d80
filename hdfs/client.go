// Package hdfs is the client of Stoa's replicated filesystem. What Writer.Sync,
// Writer.Close or Log.Append has acknowledged is durable on every replica of its
// block, and no byte is returned from a read before its checksum is verified.
//
// Paths are absolute and separated by slashes. Errors match fs.ErrNotExist,
// fs.ErrExist, fs.ErrPermission, fs.ErrInvalid and this package's own. While too few data nodes are up,
// a write waits for as long as its context allows.
package hdfs

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/stoa-db/stoa/hdfs/datanode"
	"github.com/stoa-db/stoa/internal/connect"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
	"github.com/stoa-db/stoa/internal/retry"
	"github.com/stoa-db/stoa/internal/rpc"
)

// Config is what a Client needs.
type Config struct {
	Leader *rpc.Leader
	Pool   *rpc.Pool
	Local  *datanode.DataNode // nil outside a node; its replicas are reached by direct call
}

// Client is safe for concurrent use.
type Client struct {
	cfg      Config
	names    hdfspb.NamesClient
	shunned  *shunned
	claim    *hdfspb.Claim
	meter    *Meter
	readsOwn bool
	link     *connect.Link // if it made its own
}

// Errors to test for with errors.Is, beside those of io/fs.
var (
	ErrFull    error = errs.Full    // too few nodes have room
	ErrCorrupt error = errs.Corrupt // a block has no sound replica
	ErrFenced  error = errs.Fenced  // the file was taken from its writer
)

// Target names a cluster. Its zero value finds the one that the stoa command would.
type Target = connect.Target

// Connect fails at once if no node answers. Ctx governs only the connecting.
func Connect(ctx context.Context, target Target) (*Client, error) {
	link, err := connect.Open(ctx, target)
	if err != nil {
		return nil, err
	}
	c := Over(link)
	c.link = link
	return c, nil
}

// Over returns a client that shares connections, such as those of client.Client.Link.
func Over(link *connect.Link) *Client { return NewClient(Config{Leader: link.Leader, Pool: link.Pool}) }

// Close releases the connections that Connect made.
func (c *Client) Close() {
	if c.link != nil {
		c.link.Close()
	}
}

// NewClient returns a client that carries no claim. It is for Stoa's own packages.
func NewClient(cfg Config) *Client {
	return &Client{cfg: cfg, names: hdfspb.NewNamesClient(cfg.Leader), shunned: &shunned{}, meter: &Meter{}}
}

// Claim is the ownership of a directory. Changes under it must carry it, and
// once it has passed to another epoch, all that carry it fail with errs.Fenced.
type Claim struct {
	Dir   string
	Epoch uint64
}

// As returns a view of c whose changes carry claim.
func (c *Client) As(claim Claim) *Client {
	view := *c
	view.claim = &hdfspb.Claim{Dir: claim.Dir, Epoch: claim.Epoch}
	return &view
}

// ReadingOwn returns a view of c for files that only this node will read, unless it fails. The other nodes do not cache their replicas.
func (c *Client) ReadingOwn() *Client {
	view := *c
	view.readsOwn = true
	return &view
}

// Meter counts the bytes read from blocks, by where they came from.
type Meter struct{ Local, Remote atomic.Int64 }

// Metered returns a view of c that counts its reads in m.
func (c *Client) Metered(m *Meter) *Client {
	view := *c
	view.meter = m
	return &view
}

func (c *Client) isLocal(node *pb.Node) bool {
	return c.cfg.Local != nil && c.cfg.Local.ID() == node.Id
}

// CloneDir atomically makes dst, in a directory that exists, with a link to each
// closed file directly in src. The claim is checked against src alone. Only nodes may call it.
func (c *Client) CloneDir(ctx context.Context, src, dst string) error {
	_, err := c.names.CloneDir(ctx, &hdfspb.PairRequest{Claim: c.claim, From: src, To: dst})
	return err
}

// WriteInline atomically writes to a file that lives in the name node. Offset 0
// creates or replaces it, and makes its parents. Any other must equal its size.
// Only nodes may call it.
func (c *Client) WriteInline(ctx context.Context, path string, offset int64, data []byte) error {
	_, err := c.names.WriteInline(ctx, &hdfspb.InlineRequest{Claim: c.claim, Path: path, Offset: offset, Data: data})
	return err
}

// LocalBytes returns, by node id, how much each live node holds of the files directly in dir.
// Of a clone, it leaves out nodes that are about to lose theirs.
func (c *Client) LocalBytes(ctx context.Context, dir string) (map[string]int64, error) {
	resp, err := c.names.LocalBytes(ctx, &hdfspb.PathRequest{Path: dir})
	return resp.GetBytes(), err
}

// Seal takes a file from its writer and closes it, with all that the writer
// acknowledged and perhaps more. It does nothing to a closed file. While no
// replica can be reached, it waits. Only nodes may call it, and many at once.
func (c *Client) Seal(ctx context.Context, path string) error {
	_, err := persist(ctx, func() (*pb.Empty, error) {
		return hdfspb.NewStorageClient(c.cfg.Leader).Seal(ctx, &hdfspb.PathRequest{Path: path})
	})
	return err
}

// Report is the result of Check. Blocks and bytes that are linked count once.
type Report struct {
	Files, Blocks, Replicas int
	Bytes                   int64
	Problems                []string // empty if all is whole and fully replicated
}

// Check has every replica of every closed block read and verified. It is for administrators.
func (c *Client) Check(ctx context.Context) (Report, error) {
	r, err := hdfspb.NewAuditClient(c.cfg.Leader).Check(ctx, &pb.Empty{})
	if err != nil {
		return Report{}, err
	}
	return Report{Files: int(r.Files), Blocks: int(r.Blocks), Replicas: int(r.Replicas), Bytes: r.Bytes, Problems: r.Problems}, nil
}

// persist repeats a call for as long as the name node waits for data nodes.
func persist[T any](ctx context.Context, call func() (T, error)) (T, error) {
	pause := retry.Backoff{Min: 10 * time.Millisecond, Max: 250 * time.Millisecond}
	for {
		resp, err := call()
		if errs.KindOf(err) != errs.Busy {
			return resp, err
		}
		if waitErr := pause.Wait(ctx); waitErr != nil {
			return resp, errs.New(errs.Unavailable, "%s (%w)", err.Error(), waitErr)
		}
	}
}
