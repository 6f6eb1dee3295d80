package master

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region"
)

// reassigned returns r under a new epoch. Of its orders, only a user's split outlasts that.
func reassigned(at consensus.Stamp, r *tablepb.Region, server uint64) *tablepb.Region {
	r = r.CloneVT()
	if r.Epoch, r.Server, r.MoveTo = at.Index, server, 0; r.Order != tablepb.Order_ORDER_SPLIT_NOW || server == 0 {
		r.Order, r.SplitKey = tablepb.Order_ORDER_SERVE, nil
	}
	return r
}

// atRest reports whether r is closed, with all its rows in its own files.
func atRest(r *tablepb.Region) bool { return r.Server == 0 && len(r.Logs) == 0 && !r.Absorbing }

// withOrder returns r as its owner is to see it. What must happen to a region
// follows from the state, so it survives any change of owner or leader.
func withOrder(table *tablepb.Table, r *tablepb.Region) *tablepb.Region {
	if r.Order != tablepb.Order_ORDER_SPLIT_NOW && (table.Disabled || r.Epoch < table.AlteredAt || r.MergeWith != 0 || len(r.Snapshots) > 0) {
		r = r.CloneVT()
		r.Order = tablepb.Order_ORDER_RELEASE
	}
	return r
}

// owned returns a copy of a region, if it still has the epoch.
func (s *state) owned(id, epoch uint64) *tablepb.Region {
	if r := s.regions.Get(key(id)); r != nil && r.Epoch == epoch {
		return r.CloneVT()
	}
	return nil
}

// applyOrders gives the planner's orders, except where a region has changed or a user has spoken since.
func (s *state) applyOrders(at consensus.Stamp, req *tablepb.Orders) (*pb.Empty, error) {
	free := func(r *tablepb.Region) bool {
		return r != nil && r.Server != 0 && r.MergeWith == 0 && r.MoveTo == 0 && r.Order != tablepb.Order_ORDER_SPLIT_NOW
	}
	for _, o := range req.Orders {
		var err error
		switch r, partner := s.owned(o.Region, o.Epoch), s.regions.Get(key(o.MergeWith)); {
		case !free(r):
		case o.MergeWith == 0:
			r.Order, r.MoveTo = o.Order, o.MoveTo
			err = s.putRegion(at, r)
		case free(partner):
			err = s.pair(at, r, partner.CloneVT())
		}
		if err != nil {
			return nil, err
		}
	}
	return &pb.Empty{}, nil
}

// pair sets two neighbours, which the caller may change, to merge.
func (s *state) pair(at consensus.Stamp, a, b *tablepb.Region) error {
	a.MergeWith, b.MergeWith = b.Id, a.Id
	for _, r := range []*tablepb.Region{a, b} {
		r.Order, r.MoveTo, r.SplitKey = tablepb.Order_ORDER_SERVE, 0, nil
	}
	return cmp.Or(s.putRegion(at, a), s.putRegion(at, b))
}

// unpair calls off r's merge, if it has one. The caller may change r, and must store it.
func (s *state) unpair(at consensus.Stamp, r *tablepb.Region) error {
	partner := s.regions.Get(key(r.MergeWith)).CloneVT()
	if r.MergeWith = 0; partner == nil {
		return nil
	}
	partner.MergeWith = 0
	if err := s.putRegion(at, partner); err != nil {
		return err
	}
	return s.rehome(at, 0)
}

// RecordFlush implements tablepb.MasterServer.
func (m *Master) RecordFlush(ctx context.Context, req *tablepb.RecordFlushRequest) (*pb.Empty, error) {
	return m.recordFlush(ctx, req)
}

func (s *state) applyRecordFlush(at consensus.Stamp, req *tablepb.RecordFlushRequest) (*pb.Empty, error) {
	r := s.owned(req.Region, req.Epoch)
	if r == nil {
		return nil, errs.New(errs.Fenced, "region %d has a new owner", req.Region)
	}
	if req.Piece != 0 {
		r.Pieces = slices.DeleteFunc(r.Pieces, func(p *tablepb.Piece) bool { return p.Id == req.Piece })
		if err := s.putRegion(at, r.CloneVT()); err != nil {
			return nil, err
		}
	}
	return &pb.Empty{}, s.noteFlushed(at, r, req.Progress)
}

// noteFlushed also lets r's old logs and its donor go, since an owner flushes only after taking them in.
func (s *state) noteFlushed(at consensus.Stamp, r *tablepb.Region, progress *tablepb.Progress) error {
	if progress.GetFlushed() >= s.progress.Get(key(r.Id)).GetFlushed() { // else it was delayed
		s.progress.Set(key(r.Id), progress)
	}
	if len(r.Logs) == 0 && !r.Absorbing {
		return nil
	}
	r.Logs, r.Absorbing = nil, false
	return cmp.Or(s.files.RemoveAll(region.DonorDir(s.dirOf(r))), s.putRegion(at, r.CloneVT()))
}

// Release implements tablepb.MasterServer.
func (m *Master) Release(ctx context.Context, req *tablepb.ReleaseRequest) (*pb.Empty, error) {
	return m.release(ctx, req)
}

// applyRelease does all that was waiting for a region to close. With an old
// epoch it does nothing: either it has been applied already, or the server has
// ended and its log is out of its reach.
func (s *state) applyRelease(at consensus.Stamp, req *tablepb.ReleaseRequest) (*pb.Empty, error) {
	r := s.owned(req.Region, req.Epoch)
	if r == nil {
		return &pb.Empty{}, nil
	}
	// The region has closed already, so refusing a split would leave it to a failover.
	if len(req.SplitKey) > 0 && (req.Progress == nil || !inside(r, req.SplitKey)) {
		req.SplitKey, req.Unsplittable = nil, true
	}
	if err := s.closed(at, r, req); err != nil {
		return nil, err
	}
	server := r.Server
	if s.tables.Get(key(r.Table)).Disabled && len(r.Snapshots) == 0 || r.MergeWith != 0 {
		server = 0
	} else if s.inService(r.MoveTo) {
		server = r.MoveTo
	}
	if len(req.SplitKey) > 0 {
		return &pb.Empty{}, s.split(at, r, req.SplitKey, server)
	}
	if partner := s.regions.Get(key(r.MergeWith)); partner != nil && atRest(partner) {
		return &pb.Empty{}, s.merge(at, r, partner)
	}
	if req.Unsplittable {
		r.Order = tablepb.Order_ORDER_SERVE
	}
	return &pb.Empty{}, s.putRegion(at, reassigned(at, r, server))
}

// closed gives r's files to the snapshots that wait for them, and for no earlier
// load. If r could not be opened, they and any merge fail instead.
func (s *state) closed(at consensus.Stamp, r *tablepb.Region, req *tablepb.ReleaseRequest) (err error) {
	if req.Progress != nil {
		err = s.noteFlushed(at, r, req.Progress)
	}
	var waiting []uint64
	for _, id := range r.Snapshots {
		switch {
		case req.Progress == nil:
			err = cmp.Or(err, s.removeSnapshot(s.snapshotWithID(id)))
		case len(region.PiecesBefore(r, id)) > 0:
			waiting, req.SplitKey = append(waiting, id), nil
		default:
			err = cmp.Or(err, s.addPart(at, id, r))
		}
	}
	if r.Snapshots = waiting; req.Progress == nil || len(req.SplitKey) > 0 || waiting != nil {
		err = cmp.Or(err, s.unpair(at, r))
	}
	return err
}

// split gives each child links to all the parent's files, and its sequence and
// write ids. A child cuts its sibling's rows away when it opens.
func (s *state) split(at consensus.Stamp, parent *tablepb.Region, splitKey []byte, server uint64) error {
	progress := s.progress.Get(key(parent.Id)).CloneVT()
	progress.Load /= 2
	for _, child := range []*tablepb.Region{
		{Start: parent.Start, End: splitKey, FixedStart: parent.FixedStart},
		{Start: splitKey, End: parent.End, FixedStart: parent.Order == tablepb.Order_ORDER_SPLIT_NOW},
	} {
		child.Id, child.Table, child.Server = s.newID(), parent.Table, server
		child.Pieces = s.piecesWithin(child, parent.Pieces)
		if err := s.addRegion(at, child, s.dirOf(parent), progress); err != nil {
			return err
		}
	}
	return s.removeRegion(at, parent)
}

// merge makes a region of the larger's files, which copies the smaller's rows in when it opens.
func (s *state) merge(at consensus.Stamp, left, right *tablepb.Region) error {
	if bytes.Compare(left.Start, right.Start) > 0 {
		left, right = right, left
	}
	larger, smaller := left, right
	a, b := s.progress.Get(key(left.Id)), s.progress.Get(key(right.Id))
	if a.GetBytes() < b.GetBytes() {
		larger, smaller = right, left
	}
	progress := &tablepb.Progress{
		Flushed: max(a.GetFlushed(), b.GetFlushed()), Clock: max(a.GetClock(), b.GetClock()),
		Sessions: slices.Concat(a.GetSessions(), b.GetSessions()), Nonces: slices.Concat(a.GetNonces(), b.GetNonces()), Load: a.GetLoad() + b.GetLoad(),
		Revision: min(a.GetRevision(), b.GetRevision()),
	}
	if a.GetSweepDue() != 0 || b.GetSweepDue() != 0 {
		progress.SweepDue = at.Time.UnixMilli()
	}
	merged := &tablepb.Region{Id: s.newID(), Table: left.Table, Start: left.Start, End: right.End, FixedStart: left.FixedStart, Absorbing: true}
	merged.Pieces = slices.Concat(left.Pieces, right.Pieces)
	merged.Server = s.load().place(merged.Table, s.files.Home(s.dirOf(larger)))
	if err := s.addRegion(at, merged, s.dirOf(larger), progress); err != nil {
		return err
	}
	return cmp.Or(s.files.CloneDir(at, s.dirOf(smaller), region.DonorDir(s.dirOf(merged))), s.removeRegion(at, left), s.removeRegion(at, right))
}
