package namenode

import (
	"context"
	"maps"
	"slices"

	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

func (s service) Summarize(ctx context.Context, req *hdfspb.PathRequest) (*hdfspb.Summary, error) {
	sum, actor := &hdfspb.Summary{}, actorOf(ctx)
	var add func(*hdfspb.Entry) error
	add = func(entry *hdfspb.Entry) error {
		if entry.Dir == 0 {
			sum.Files, sum.Bytes, sum.ReplicatedBytes = sum.Files+1, sum.Bytes+entry.Size, sum.ReplicatedBytes+entry.Size*int64(entry.Replication)
			return nil
		} else if sum.Dirs++; !may(actor, entry, mayRead|mayEnter) {
			return errDenied(actor, "read", s.ns.dirPath(entry.Dir), entry)
		}
		for name, child := range s.ns.children(entry.Dir, "") {
			if !hidden(ctx, entry.Dir, name) {
				if err := add(child); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return sum, s.read(ctx, &req.Path, 0, func() error {
		_, entry, err := s.ns.find(req.Path)
		if err != nil {
			return err
		}
		return add(entry)
	})
}

// hidden reports whether a name is the cluster's own directory, and the caller is no node.
func hidden(ctx context.Context, dir uint64, name string) bool {
	return dir == rootDir && name == systemDir[1:] && identity.From(ctx).Role < identity.Node
}

func (s service) Space(ctx context.Context, _ *pb.Empty) (*hdfspb.Capacity, error) {
	if err := s.peek(ctx, func() {}); err != nil {
		return nil, err
	}
	c, err := s.gathered(ctx)
	if err != nil {
		return nil, err
	}
	sum := &hdfspb.Capacity{Nodes: uint32(c.live())}
	for _, p := range c.peers {
		if p.state == live {
			sum.Total, sum.Used, sum.Free = sum.Total+p.Total, sum.Used+p.Used, sum.Free+p.Free
		}
	}
	return sum, nil
}

// Capacity returns what a node last reported.
func (n *NameNode) Capacity(nodeID string) *hdfspb.Capacity {
	n.tracker.mu.Lock()
	defer n.tracker.mu.Unlock()
	if node := n.tracker.nodes[nodeID]; node != nil {
		return node.capacity
	}
	return nil
}

func (s service) LocalBytes(ctx context.Context, req *hdfspb.PathRequest) (*hdfspb.NodeBytes, error) {
	c, err := s.gathered(ctx)
	if err != nil {
		return nil, err
	}
	bytes := map[string]int64{}
	return &hdfspb.NodeBytes{Bytes: bytes}, s.read(ctx, &req.Path, mayRead, func() error {
		dir, err := s.ns.findDir(req.Path)
		s.eachBlock(dir, func(length int64, h holdings) {
			for _, p := range c.those(live, h.sound, h.expected) {
				bytes[p.Id] += length
			}
		})
		if len(s.ns.Home(req.Path)) == 0 { // a checkpoint, whose blocks go where its source's do
			dropLeavers(bytes, s.ns.dirs.Get(idKey(dir)).GetSourceNodes())
		}
		return err
	})
}

// dropLeavers leaves out the nodes that blocks are moving off, unless they hold more than any that keeps them.
// A task that was sent to one would lose its replicas while it read them.
func dropLeavers(bytes map[string]int64, keepers []string) {
	var most int64
	for _, id := range keepers {
		most = max(most, bytes[id])
	}
	maps.DeleteFunc(bytes, func(id string, held int64) bool { return held <= most && !slices.Contains(keepers, id) })
}

// Locality returns the share that a node holds of the blocks directly in dir, which is 1 if there are none.
func (n *NameNode) Locality(dir, nodeID string) float64 {
	var all, elsewhere int64
	n.cfg.Log.Peek(func() {
		_, entry := n.ns.lookup(dir)
		n.eachBlock(entry.GetDir(), func(length int64, h holdings) {
			if all += length; !h.holds(nodeID) {
				elsewhere += length
			}
		})
	})
	return 1 - float64(elsewhere)/float64(max(all, 1))
}

func (n *NameNode) eachBlock(dir uint64, visit func(length int64, h holdings)) {
	for _, entry := range n.ns.children(dir, "") {
		for _, id := range entry.Blocks {
			b := n.ns.blocks.Get(idKey(id))
			visit(b.Length, n.tracker.holdings(id, b.Stored))
		}
	}
}
