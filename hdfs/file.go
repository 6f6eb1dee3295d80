package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
	"github.com/stoa-db/stoa/internal/retry"
)

const (
	// A replica gets this long to answer, and twice as long in each further round.
	readPatience = time.Second
	// A read fails once no replica has served it for this long.
	readDeadline = 10 * time.Second
	shunFor      = 5 * time.Second
)

// File reads a file as it was when opened, for as long as any link to its blocks
// lives. ReadAt is safe for concurrent use. Read, Seek and WriteTo are not.
type File struct {
	client *Client
	ctx    context.Context
	path   string
	size   int64
	inline []byte
	blocks []fileBlock
	closed atomic.Bool

	entry  Entry
	stream stream
}

type fileBlock struct {
	start   int64
	located atomic.Pointer[hdfspb.Located]
}

// Open opens a file. Of one that is being written, it gives the blocks that have
// ended. Ctx governs all its reads.
func (c *Client) Open(ctx context.Context, path string) (*File, error) {
	content, err := c.names.Open(ctx, &hdfspb.PathRequest{Path: path})
	if err != nil {
		return nil, err
	}
	f := &File{client: c, ctx: ctx, path: path, inline: slices.Concat(content.Inline...), blocks: make([]fileBlock, len(content.Blocks))}
	f.stream.file = f
	f.entry, f.size = entryOf(path, content.Status), int64(len(f.inline))
	for i, b := range content.Blocks {
		f.blocks[i].start = f.size
		f.blocks[i].located.Store(b)
		f.size += b.Extent.Length
	}
	return f, nil
}

// ReadFile returns a whole file.
func (c *Client) ReadFile(ctx context.Context, path string) ([]byte, error) {
	f, err := c.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	data := make([]byte, f.size)
	if _, err := f.ReadAt(data, 0); err != nil {
		return nil, err
	}
	return data, nil
}

// Size returns the file's length.
func (f *File) Size() int64 { return f.size }

// Stat implements fs.File.
func (f *File) Stat() (fs.FileInfo, error) { return f.entry.Info() }

// Block is a part of a file, and where it was when the file was opened.
type Block struct {
	Offset, Length int64
	Nodes          []Node
}

// Node is a data node.
type Node struct{ ID, Name, Addr, Rack string }

// Blocks returns the file's blocks in order.
func (f *File) Blocks() []Block {
	blocks := make([]Block, len(f.blocks))
	for i := range f.blocks {
		b := f.blocks[i].located.Load()
		blocks[i] = Block{Offset: f.blocks[i].start, Length: b.Extent.Length}
		for _, n := range b.Nodes {
			blocks[i].Nodes = append(blocks[i].Nodes, Node{n.Id, n.Name, n.Addr, n.Rack})
		}
	}
	return blocks
}

// Identity is the same for links to one file, and within a cluster differs wherever the content does.
func (f *File) Identity() string {
	identity := fmt.Sprintf("%q", f.inline)
	for i := range f.blocks {
		extent := f.blocks[i].located.Load().Extent
		identity += fmt.Sprint(" ", extent.Id, extent.Length, f.entry.ModTime.UnixMilli())
	}
	return identity
}

// Close makes further reads fail.
func (f *File) Close() error {
	f.closed.Store(true)
	return nil
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	switch {
	case f.closed.Load():
		err = fs.ErrClosed
	case offset < 0:
		err = errs.New(errs.Invalid, "the offset %d is negative", offset)
	default:
		err = f.ctx.Err()
	}
	for err == nil && n < len(p) {
		at := offset + int64(n)
		if at >= f.size {
			return n, io.EOF
		}
		var more int
		if len(f.blocks) == 0 {
			more = copy(p[n:], f.inline[at:])
		} else {
			b := &f.blocks[sort.Search(len(f.blocks), func(i int) bool { return f.blocks[i].start > at })-1]
			more, err = f.readBlock(b, p[n:], at-b.start)
		}
		n += more
	}
	if err != nil {
		return n, fmt.Errorf("read %s: %w", f.path, err)
	}
	return n, nil
}

// readBlock reads at least one byte, from the local replica if there is one now.
func (f *File) readBlock(b *fileBlock, p []byte, offset int64) (int, error) {
	c, located := f.client, b.located.Load()
	p = p[:min(int64(len(p)), located.Extent.Length-offset)]
	var start time.Time
	pause := retry.Backoff{Min: 10 * time.Millisecond, Max: 500 * time.Millisecond}
	for round := 0; ; round++ {
		if c.cfg.Local != nil {
			if n, err := c.cfg.Local.ReadAt(located.Extent, p, offset); err == nil {
				c.meter.Local.Add(int64(n))
				return n, nil
			}
		}
		if round == 0 {
			start = time.Now()
		}
		n, err := f.readRemote(located, p, offset, readPatience<<min(round, 3))
		if err == nil {
			c.meter.Remote.Add(int64(n))
			return n, nil
		}
		if round > 0 {
			if errors.Is(err, errs.Corrupt) || time.Since(start) > readDeadline {
				return 0, err
			}
			if err := pause.Wait(f.ctx); err != nil {
				return 0, err
			}
		}
		if located, err = c.names.Locate(f.ctx, &hdfspb.Located{Extent: located.Extent, Token: located.Token}); err != nil {
			return 0, err
		}
		b.located.Store(located)
	}
}

// readRemote tries each replica once. It fails with errs.Corrupt if all of them
// are, and else with errs.Unavailable.
func (f *File) readRemote(b *hdfspb.Located, p []byte, offset int64, patience time.Duration) (n int, err error) {
	c := f.client
	reason, corrupt := "no node reports one", 0
	for _, node := range c.shunned.last(b.Nodes) {
		err = block.Fetch(f.ctx, c.cfg.Pool, node, b, offset, int64(len(p)), patience, func(run block.Run) error {
			more, err := run.CopyTo(p[n:], offset+int64(n))
			n += more
			return err
		})
		if n > 0 {
			return n, nil
		}
		if f.ctx.Err() != nil {
			return 0, f.ctx.Err()
		}
		c.shunned.add(node.Id)
		reason = fmt.Sprintf("%s: %v", node.Name, err)
		if errors.Is(err, errs.Corrupt) {
			corrupt++
		}
	}
	if corrupt > 0 && corrupt == len(b.Nodes) {
		return 0, errs.New(errs.Corrupt, "every replica of block %d is damaged (%s); restore the file from a backup", b.Extent.Id, reason)
	}
	return 0, errs.New(errs.Unavailable, "no replica of block %d can be read (%s); start a node that holds one", b.Extent.Id, reason)
}

// shunned is the nodes that lately failed a read, so that a frozen one does not delay every read.
type shunned struct {
	mu    sync.Mutex
	until map[string]time.Time
}

func (s *shunned) add(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.until == nil {
		s.until = map[string]time.Time{}
	}
	s.until[id] = time.Now().Add(shunFor)
}

// last returns nodes with the shunned ones at the end.
func (s *shunned) last(nodes []*pb.Node) []*pb.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	var first, last []*pb.Node
	now := time.Now()
	for _, node := range nodes {
		if now.Before(s.until[node.Id]) {
			last = append(last, node)
		} else {
			first = append(first, node)
		}
	}
	return append(first, last...)
}
