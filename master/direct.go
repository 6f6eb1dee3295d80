package master

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/internal/retry"
)

const (
	pinFor = 5 * time.Minute
	// balancePatience ends a Balance that a changing load keeps busy.
	balancePatience = time.Minute
)

func errNoRegion(id uint64) error {
	return errs.New(errs.NotFound, "there is no region %d, or it has just split or merged; list the table's regions again", id)
}

// directable returns a copy of a region that a user may give an order.
func (s *state) directable(at consensus.Stamp, id uint64) (*tablepb.Region, error) {
	r := s.regions.Get(key(id)).CloneVT()
	if r == nil {
		return nil, errNoRegion(id)
	}
	if table := s.tables.Get(key(r.Table)); table.Disabled {
		return nil, errs.New(errs.Disabled, "the table %s is disabled; enable it first", table.Name)
	}
	if r.MergeWith == 0 {
		return r, nil
	}
	if err := cmp.Or(s.unpair(at, r), s.putRegion(at, r), s.rehome(at, 0)); err != nil {
		return nil, err
	}
	return s.regions.Get(key(id)).CloneVT(), nil
}

// applyDirect gives a user's order, in place of any other. It returns the region, or of two to merge the second.
func (s *state) applyDirect(at consensus.Stamp, o *tablepb.RegionOrder) (*tablepb.Region, error) {
	if o.MergeWith != 0 && !s.isOn(tablepb.Switch_KIND_MERGES) || o.Order == tablepb.Order_ORDER_SPLIT_NOW && !s.isOn(tablepb.Switch_KIND_SPLITS) {
		return nil, errs.New(errs.Invalid, "that kind of change is switched off; turn it on with `splitormerge_switch`")
	}
	r, err := s.directable(at, o.Region)
	if err != nil {
		return nil, err
	}
	if o.MergeWith != 0 {
		other, err := s.directable(at, o.MergeWith)
		if err != nil {
			return nil, err
		}
		if bytes.Compare(r.Start, other.Start) > 0 {
			r, other = other, r
		}
		if r.Table != other.Table || len(r.End) == 0 || !bytes.Equal(r.End, other.Start) {
			return nil, errs.New(errs.Invalid, "regions %d and %d are not neighbours; merge only two that meet", o.Region, o.MergeWith)
		}
		return other, s.pair(at, r, other)
	}
	if len(o.SplitKey) > 0 && !inside(r, o.SplitKey) {
		return nil, errs.New(errs.Invalid, "region %d runs from %q to %q, so it cannot split at %q; give a key inside it", r.Id, r.Start, r.End, o.SplitKey)
	}
	if r.Order, r.MoveTo, r.SplitKey = o.Order, o.MoveTo, o.SplitKey; o.MoveTo != 0 {
		r.PinnedUntil = at.Time.Add(pinFor).UnixMilli()
	}
	return r, s.putRegion(at, r)
}

// carryOut gives an order, waits while pending holds of the region, and returns what verdict makes of it then.
// The region is nil once it has split or merged.
func (m *Master) carryOut(ctx context.Context, o *tablepb.RegionOrder, pending func(*tablepb.Region) bool, verdict func(was, is *tablepb.Region) error) (*pb.Empty, error) {
	was, err := m.direct(ctx, o)
	if err != nil {
		return nil, err
	}
	waited := m.cfg.Log.Await(ctx, func() bool {
		is := m.regions.Get(key(was.Id))
		err = verdict(was, is)
		return is == nil || !pending(is)
	})
	return &pb.Empty{}, cmp.Or(waited, err)
}

func (s *state) hasBoundary(table uint64, row []byte) bool {
	return s.ranges.Get(key(table)+string(row)) != nil
}

// SplitRegion implements tablepb.CatalogServer.
func (m *Master) SplitRegion(ctx context.Context, req *tablepb.SplitRequest) (*pb.Empty, error) {
	if len(req.Key) > cell.MaxRowKey {
		return nil, cell.CheckKey(req.Key)
	}
	return m.carryOut(ctx, &tablepb.RegionOrder{Region: req.Region, Order: tablepb.Order_ORDER_SPLIT_NOW, SplitKey: req.Key},
		func(r *tablepb.Region) bool { return r.Order == tablepb.Order_ORDER_SPLIT_NOW },
		func(was, is *tablepb.Region) error {
			if is != nil {
				return errs.New(errs.Invalid, "region %d did not split: it has fewer than two rows, or is closed; give a key, or see `stoa status`", was.Id)
			} else if len(req.Key) > 0 && !m.hasBoundary(was.Table, req.Key) {
				return errNoRegion(was.Id)
			}
			return nil
		})
}

// MergeRegions implements tablepb.CatalogServer.
func (m *Master) MergeRegions(ctx context.Context, req *tablepb.MergeRequest) (*pb.Empty, error) {
	if req.Second == 0 {
		return nil, errNoRegion(0)
	}
	return m.carryOut(ctx, &tablepb.RegionOrder{Region: req.First, MergeWith: req.Second},
		func(r *tablepb.Region) bool { return r.MergeWith != 0 },
		func(second, _ *tablepb.Region) error {
			if m.hasBoundary(second.Table, second.Start) {
				return errs.New(errs.NotFound, "regions %d and %d did not merge, as one has split or cannot be opened; list the table's regions again", req.First, req.Second)
			}
			return nil
		})
}

// MoveRegion implements tablepb.CatalogServer.
func (m *Master) MoveRegion(ctx context.Context, req *tablepb.MoveRequest) (*pb.Empty, error) {
	var target uint64
	err := m.cfg.Log.Read(ctx, func() error {
		r, load := m.regions.Get(key(req.Region)), m.load()
		if r == nil {
			return errNoRegion(req.Region)
		}
		load.servers = slices.DeleteFunc(load.servers, func(s *tablepb.Server) bool {
			return req.Node == "" && s.Id == r.Server || req.Node != "" && req.Node != s.Node.Name && req.Node != s.Node.Addr
		})
		if target = load.place(r.Table, nil); target == 0 && req.Node == "" {
			target = r.Server // a lone node can only open it anew
		} else if target == 0 {
			return errs.New(errs.NotFound, "no live node is called %.300q; `stoa status` lists them", req.Node)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return m.carryOut(ctx, &tablepb.RegionOrder{Region: req.Region, Order: tablepb.Order_ORDER_RELEASE, MoveTo: target},
		func(r *tablepb.Region) bool { return r.MoveTo != 0 },
		func(was, is *tablepb.Region) error {
			if is == nil {
				return errNoRegion(was.Id)
			} else if req.Node != "" && is.Server != target {
				return errs.New(errs.NotFound, "region %d did not reach %s, as a node has failed or another order came; try again", was.Id, req.Node)
			}
			return nil
		})
}

// Balance implements tablepb.CatalogServer.
func (m *Master) Balance(ctx context.Context, req *pb.Empty) (*pb.Empty, error) {
	if _, err := m.unpin(ctx, req); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(balancePatience); time.Now().Before(deadline); {
		t := m.term.Load()
		if t == nil {
			return nil, errNotLeader
		}
		v := m.view(t)
		if !slices.ContainsFunc(slices.Concat(v.tables...), func(r regionView) bool { return r.Server != 0 && !r.idle() }) && len(plan(v)) == 0 {
			break
		}
		if err := retry.Sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
	return &pb.Empty{}, nil
}

func (s *state) applyUnpin(at consensus.Stamp, _ *pb.Empty) (*pb.Empty, error) {
	if !s.isOn(tablepb.Switch_KIND_BALANCER) {
		return nil, errs.New(errs.Invalid, "the balancer is off; turn it on with `balance_switch true`")
	}
	for _, r := range s.regions.Values("") {
		if r.PinnedUntil != 0 {
			r = r.CloneVT()
			r.PinnedUntil = 0
			if err := s.putRegion(at, r); err != nil {
				return nil, err
			}
		}
	}
	return &pb.Empty{}, nil
}
