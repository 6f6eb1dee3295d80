package namenode

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
	"github.com/stoa-db/stoa/internal/rpc"
)

// The handlers here prepare a command only if it looks likely to succeed, but
// propose it either way: it then fails with the right error or, if this is the
// retry of a call that did succeed, answers as it did then.

func (s service) Create(ctx context.Context, req *hdfspb.CreateRequest) (*hdfspb.Created, error) {
	req.Actor, req.Replication = actorOf(ctx), cmp.Or(req.Replication, block.DefaultReplication)
	err := cmp.Or(admit(ctx, &req.Path), block.CheckReplication(req.Path, int(req.Replication)))
	if req.Log {
		err = cmp.Or(err, onlyNodes(ctx))
	} else if !req.Append {
		err = cmp.Or(err, block.CheckSize(req.Path, req.BlockSize), s.checkRoom(req.Path))
	}
	var file *hdfspb.Entry
	var refusal error
	if err == nil {
		err = s.peek(ctx, func() { file, refusal = s.ns.creating(req) })
	}
	if req.Replicas = nil; err == nil && refusal == nil {
		req.Replicas, err = s.allocate(ctx, req.Path, demand{log: req.Log, avoid: req.Avoid, replication: cmp.Or(file.GetReplication(), req.Replication)})
	}
	if err != nil {
		return nil, err
	}
	created, err := s.propose.create(ctx, req)
	s.granted(ctx, created.GetFirst())
	return created, err
}

// entryBytes is the memory that a name or a block takes on a master, with its replicas, rounded up.
const entryBytes = 400

// checkRoom keeps users' files from taking the masters' memory.
func (n *NameNode) checkRoom(path string) (err error) {
	n.cfg.Log.Peek(func() {
		if count := n.ns.entries.Len() + n.ns.blocks.Len(); n.cfg.Memory > 0 && int64(count)*entryBytes > n.cfg.Memory && !within(path, systemDir) {
			err = errs.New(errs.Full, "no room for %s: the masters hold %d names and blocks; delete some files, or raise their --memory", path, count)
		}
	})
	return err
}

func (s service) EndBlock(ctx context.Context, req *hdfspb.BlockRequest) (*hdfspb.Located, error) {
	if err := s.admitWriter(ctx, req); err != nil {
		return nil, err
	}
	var f openFile
	var fenced error
	err := s.peek(ctx, func() { f, fenced = s.ns.writing(req) })
	if req.Replicas = nil; err == nil && fenced == nil {
		err = s.prepareEnd(ctx, f, req)
	}
	if err != nil {
		return nil, err
	}
	next, err := s.propose.endBlock(ctx, req)
	return s.granted(ctx, next), err
}

func (n *NameNode) prepareEnd(ctx context.Context, f openFile, req *hdfspb.BlockRequest) (err error) {
	e := req.Extent
	if e.Length < 0 || e.Stored < e.Length || e.Stored < block.StoredSize(e.Length) || e.Uniform && e.Stored != block.StoredSize(e.Length) {
		return errs.New(errs.Invalid, "%d bytes of %s cannot be stored in %d", e.Length, f.path, e.Stored)
	}
	req.Holders = slices.DeleteFunc(slices.Clone(f.block.Replicas), func(id string) bool { return !slices.Contains(req.Holders, id) })
	if e.Length > 0 {
		if req.Holders, err = n.secure(ctx, f, e, req.Holders, req.Avoid, 0); err != nil {
			return err
		}
	}
	if !req.Close {
		req.Replicas, err = n.allocate(ctx, f.path, demand{log: f.block.Log, avoid: req.Avoid, replication: f.entry.Replication})
	}
	return err
}

func (s service) Ready(ctx context.Context, req *hdfspb.BlockRequest) (*pb.Empty, error) {
	if err := s.admitWriter(ctx, req); err != nil {
		return nil, err
	}
	return s.propose.ready(ctx, req)
}

func (s service) Discard(ctx context.Context, req *hdfspb.BlockRequest) (*pb.Empty, error) {
	if err := s.admitWriter(ctx, req); err != nil {
		return nil, err
	}
	return s.propose.discard(ctx, req)
}

func (n *NameNode) admitWriter(ctx context.Context, req *hdfspb.BlockRequest) error {
	return n.tokenKey().Check(ctx, &hdfspb.Extent{Id: req.Extent.GetId()}, req.Token)
}

// granted lets the caller write a new block, if there is one.
func (n *NameNode) granted(ctx context.Context, next *hdfspb.Located) *hdfspb.Located {
	if next.GetExtent() != nil {
		next.Token = n.tokenKey().Grant(ctx, next.Extent)
	}
	return next
}

// allocate chooses the nodes for a new block of the file at path.
func (n *NameNode) allocate(ctx context.Context, path string, d demand) ([]string, error) {
	c, err := n.gathered(ctx)
	if err != nil {
		return nil, err
	}
	d.writer, d.system = rpc.CallingNode(ctx), within(path, systemDir)
	look := func() { d.claimed, d.minimum = n.ns.claimOver(path).GetNodes(), n.ns.minimum(d.replication) }
	n.cfg.Log.Peek(look)
	if len(d.claimed) > 0 && len(d.claimed) < min(block.DefaultReplication, c.count((*peer).accepts)) {
		err := n.changeCompanions(ctx, func() []*hdfspb.Claim { return []*hdfspb.Claim{n.ns.claimOver(path)} }, (*cluster).mendCompanions)
		if err != nil {
			return nil, err
		}
		n.cfg.Log.Peek(look)
	}
	chosen := c.place(d, rand.Uint64())
	if len(chosen) < d.minimum && c.live() >= d.minimum {
		return nil, errs.New(errs.Full, "no room for %s: it needs %d nodes with free disk space and there are %d; delete some data, or add disks or nodes", path, d.minimum, len(chosen))
	} else if len(chosen) < d.minimum {
		return nil, errs.New(errs.Busy, "%s needs %d data nodes and %d are up; start another", path, d.minimum, len(chosen))
	}
	return idsOf(chosen), nil
}

// secure has extent copied from its holders until it has the minimum of
// replicas, and the number wished for if that can be done. Nodes in doubt are
// tried last. It returns all the holders.
func (n *NameNode) secure(ctx context.Context, f openFile, extent *hdfspb.Extent, holders, doubted []string, wish int) ([]string, error) {
	var minimum int
	n.cfg.Log.Peek(func() { minimum = n.ns.minimum(f.entry.Replication) })
	c := n.cluster()
	var held []*peer
	for _, id := range holders {
		held = append(held, c.peer(id))
	}
	source := &hdfspb.Located{Extent: extent, Nodes: nodesOf(held)}
	targets := c.extend(held, len(c.peers), extent.Id, func(p *peer) int {
		if p.state != live {
			return unfit
		}
		return int(2*flag(!p.accepts()) + flag(!slices.Contains(f.block.Replicas, p.Id)))
	})[len(held):]
	slices.SortStableFunc(targets, lastIf(func(p *peer) bool { return slices.Contains(doubted, p.Id) }))
	failure := errs.New(errs.Unavailable, "no other data node is up")
	for _, target := range targets {
		if len(holders) >= max(minimum, wish) {
			break
		}
		if failure = n.copyTo(ctx, target, source); failure == nil {
			holders = append(holders, target.Id)
		}
	}
	if len(holders) < minimum {
		return nil, errs.New(errs.Busy, "%s needs %d replicas of its last block and has %d: %w", f.path, minimum, len(holders), failure)
	}
	return holders, nil
}

func (n *NameNode) copyTo(ctx context.Context, target *peer, source *hdfspb.Located) error {
	ctx, cancel := context.WithTimeout(ctx, transferTime(source.Extent))
	defer cancel()
	_, err := n.replicas(target).Copy(ctx, &hdfspb.CopyRequest{NodeId: target.Id, Block: source})
	return err
}

func (n *NameNode) replicas(p *peer) hdfspb.ReplicasClient {
	return hdfspb.NewReplicasClient(n.cfg.Pool.Conn(p.Addr))
}
