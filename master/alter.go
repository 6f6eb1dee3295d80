package master

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region/store"
)

// AlterTable implements tablepb.CatalogServer. Each region takes the change up by reopening.
func (m *Master) AlterTable(ctx context.Context, req *tablepb.AlterRequest) (*pb.Empty, error) {
	altered, err := m.alterTable(ctx, req)
	if err != nil {
		return nil, err
	}
	return &pb.Empty{}, m.awaitRegions(ctx, altered.Id, func(_ *tablepb.Table, r *tablepb.Region) bool { return r.Server == 0 || r.Epoch > altered.AlteredAt })
}

func (s *state) applyAlterTable(at consensus.Stamp, req *tablepb.AlterRequest) (*tablepb.Table, error) {
	old, err := s.tableNamed(req.Table)
	if err != nil {
		return nil, err
	}
	table := old.CloneVT()
	if err := alterFamilies(table, req); err != nil {
		return nil, err
	}
	table.Revision, table.AlteredAt = old.Revision+1, at.Index
	if table.Attributes = map[string]string{}; req.Mode != tablepb.AlterRequest_MODE_REPLACE {
		maps.Copy(table.Attributes, old.Attributes)
	}
	maps.Copy(table.Attributes, req.Attributes)
	maps.DeleteFunc(table.Attributes, func(_, value string) bool { return value == "" })
	if err := normalizeTable(table); err != nil {
		return nil, err
	}
	table.Replaced = append(s.stillNeeded(old), replacedSettings(at, old, table)...)
	// A region may add its part after it has taken this alter up, and the other parts can catch up.
	for _, snapshot := range s.unfinishedSnapshots(table.Id) {
		snapshot = snapshot.CloneVT()
		snapshot.Table = table
		s.snapshots.Set(snapshot.Name, snapshot)
	}
	s.putTable(at, table)
	return table, nil
}

func alterFamilies(table *tablepb.Table, req *tablepb.AlterRequest) error {
	take := func(name string) (old *tablepb.Family, missing error) {
		i := slices.IndexFunc(table.Families, func(f *tablepb.Family) bool { return f.Name == name })
		if i < 0 {
			return nil, errs.New(errs.UnknownFamily, "table %s has no family %q; check the name with `describe`", table.Name, name)
		}
		old = table.Families[i]
		table.Families = slices.Delete(table.Families, i, i+1)
		return old, nil
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(req.DropFamilies))) {
		if _, missing := take(name); missing != nil {
			return missing
		}
	}
	for _, f := range req.PutFamilies {
		old, missing := take(f.Name)
		if f.Id = old.GetId(); missing != nil && req.Mode == tablepb.AlterRequest_MODE_MODIFY {
			return missing
		} else if missing == nil && req.Mode == tablepb.AlterRequest_MODE_ADD {
			return errs.New(errs.Exists, "table %s already has the family %q; modify it instead", table.Name, f.Name)
		}
	}
	if req.Mode == tablepb.AlterRequest_MODE_REPLACE {
		table.Families = nil
	}
	table.Families = append(table.Families, req.PutFamilies...)
	return nil
}

// replacedSettings records an alter for the regions, which may be closed through several.
func replacedSettings(at consensus.Stamp, old, altered *tablepb.Table) (replaced []*tablepb.Replaced) {
	for _, f := range old.Families {
		was := store.Meaning(f)
		if slices.ContainsFunc(altered.Families, func(is *tablepb.Family) bool { return is.Id == f.Id && !proto.Equal(store.Meaning(is), was) }) {
			replaced = append(replaced, &tablepb.Replaced{Family: was, Revision: altered.Revision, UnixMilli: at.Time.UnixMilli()})
		}
	}
	return replaced
}

// stillNeeded returns the replaced settings that a region, or a part of an unfinished snapshot, may have missed.
func (s *state) stillNeeded(table *tablepb.Table) []*tablepb.Replaced {
	seenByAll := table.Revision
	for r := range s.regionsOf(table.Id) {
		seenByAll = min(seenByAll, s.progress.Get(key(r.Id)).GetRevision())
	}
	for _, snapshot := range s.unfinishedSnapshots(table.Id) {
		for _, part := range s.parts.Prefix(key(snapshot.Id)) {
			seenByAll = min(seenByAll, part.Progress.Revision)
		}
	}
	return slices.DeleteFunc(slices.Clone(table.Replaced), func(r *tablepb.Replaced) bool { return r.Revision <= seenByAll })
}

// noteLateUse is for a region whose owner has ended. If that had yet to take up an
// alter, it may have read by the old settings until now, and what they hid must stay hidden.
func (s *state) noteLateUse(at consensus.Stamp, r *tablepb.Region) {
	if r.Epoch < s.tables.Get(key(r.Table)).AlteredAt {
		progress := cmp.Or(s.progress.Get(key(r.Id)).CloneVT(), &tablepb.Progress{})
		progress.Clock = max(progress.Clock, at.Time.UnixMilli())
		s.progress.Set(key(r.Id), progress)
	}
}
