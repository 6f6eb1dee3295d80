package client

import (
	"context"
	"errors"
	"slices"

	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// Region is a range of a table's rows, and where it is served.
type Region struct {
	ID uint64
	Range
	Node, Addr string // the node's name and address; empty while it has none
}

// Regions returns a table's regions in key order. They cover every key once.
func (a Admin) Regions(ctx context.Context, table string) ([]Region, error) {
	var regions []Region
	for key := []byte(nil); len(regions) == 0 || len(key) > 0; {
		resp, err := a.client.catalog.Locate(ctx, &tablepb.LocateRequest{Table: table, Key: key})
		if err != nil {
			return nil, err
		}
		for _, r := range resp.Regions {
			regions = append(regions, Region{r.Region, Range{key, r.End}, r.Node.GetName(), r.Node.GetAddr()})
			key = r.End
		}
	}
	return regions, nil
}

// Flush writes a table's recent changes from memory to its files. They are durable without it.
func (a Admin) Flush(ctx context.Context, table string) error {
	return a.upkeep(ctx, table, Range{}, "flush", tablepb.Upkeep_UPKEEP_FLUSH)
}

// Compact removes a table's hidden cells and rewrites its files, now rather than
// when that would happen by itself. It changes no result.
func (a Admin) Compact(ctx context.Context, table string) error {
	return a.upkeep(ctx, table, Range{}, "compact", tablepb.Upkeep_UPKEEP_COMPACT)
}

// EndGrace stops the delete markers so far from hiding older puts that arrive later:
// in every region that has part of r, and in the families named or in all.
func (a Admin) EndGrace(ctx context.Context, table string, r Range, families ...string) error {
	return a.upkeep(ctx, table, r, "compact", tablepb.Upkeep_UPKEEP_END_GRACE, families...)
}

// MajorCompact is EndGrace for the whole table, and then Compact.
func (a Admin) MajorCompact(ctx context.Context, table string, families ...string) error {
	if err := a.EndGrace(ctx, table, Range{}, families...); err != nil {
		return err
	}
	return a.Compact(ctx, table)
}

func (a Admin) upkeep(ctx context.Context, table string, r Range, verb string, work tablepb.Upkeep, families ...string) error {
	t := a.client.Table(table)
	return failure(0, t.eachRegion(ctx, r, func(ctx context.Context, part Range) error {
		for more := true; more; more = len(part.Start) > 0 && before(part.Start, part.End) { // it may have split
			start := func() attempt {
				return t.start(ctx, place{key: part.Start}, &tablepb.Call{Upkeep: work, Families: families})
			}
			reply, err := t.finish(ctx, start(), start)
			if err != nil {
				return err
			}
			part.Start = reply.Resume
		}
		return nil
	}))(verb + " " + table)
}

// SplitRegion splits a region at key or, with none, in the middle of its bytes.
func (a Admin) SplitRegion(ctx context.Context, region uint64, key []byte) error {
	return failure(a.client.catalog.SplitRegion(ctx, &tablepb.SplitRequest{Region: region, Key: key}))("split")
}

// Split gives a table a region boundary at key or, with none, splits in the
// middle each region that has two rows or more.
func (a Admin) Split(ctx context.Context, table string, key []byte) error {
	regions, err := a.Regions(ctx, table)
	if len(key) == 0 {
		for _, r := range regions {
			if err := a.SplitRegion(ctx, r.ID, nil); err != nil && !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrNotFound) {
				return err
			}
		}
		return err
	}
	for ; err == nil; regions, err = a.Regions(ctx, table) {
		r := regions[slices.IndexFunc(regions, func(r Region) bool { return before(key, r.End) })]
		if slices.Equal(r.Start, key) {
			return nil
		}
		if err := a.SplitRegion(ctx, r.ID, key); !errors.Is(err, ErrNotFound) { // else it has just split or merged by itself
			return err
		}
	}
	return err
}

// MergeRegions makes one region of two neighbours. Both pause while the smaller is copied.
func (a Admin) MergeRegions(ctx context.Context, first, second uint64) error {
	return failure(a.client.catalog.MergeRegions(ctx, &tablepb.MergeRequest{First: first, Second: second}))("merge")
}

// MoveRegion moves a region to the node with that name or address or, with none,
// to another. The balancer leaves it there for five minutes.
func (a Admin) MoveRegion(ctx context.Context, region uint64, node string) error {
	return failure(a.client.catalog.MoveRegion(ctx, &tablepb.MoveRequest{Region: region, Node: node}))("move")
}

// Balance returns once the balancer, which always runs, has no more moves to
// make. It frees the regions that were moved by hand.
func (a Admin) Balance(ctx context.Context) error {
	return failure(a.client.catalog.Balance(ctx, &pb.Empty{}))("balance")
}

// Switch names something that the cluster does unless told not to.
type Switch int32

// The switches. The last two also cover what is asked for by hand.
const (
	Balancer = Switch(tablepb.Switch_KIND_BALANCER) // automatic moves and merges
	Splits   = Switch(tablepb.Switch_KIND_SPLITS)
	Merges   = Switch(tablepb.Switch_KIND_MERGES)
)

// SetSwitch returns the setting as it was.
func (a Admin) SetSwitch(ctx context.Context, which Switch, on bool) (was bool, err error) {
	resp, err := a.client.catalog.SetSwitch(ctx, &tablepb.Switch{Kind: tablepb.Switch_Kind(which), On: &on})
	return resp.GetOn(), failure(resp, err)("set a switch")
}

// IsOn returns the setting of a switch.
func (a Admin) IsOn(ctx context.Context, which Switch) (bool, error) {
	resp, err := a.client.catalog.SetSwitch(ctx, &tablepb.Switch{Kind: tablepb.Switch_Kind(which)})
	return resp.GetOn(), failure(resp, err)("read a switch")
}
