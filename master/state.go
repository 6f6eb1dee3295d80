package master

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/stoa-db/stoa/hdfs/namenode"
	"github.com/stoa-db/stoa/internal/access"
	"github.com/stoa-db/stoa/internal/access/users"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region"
	"github.com/stoa-db/stoa/wal"
)

type index = consensus.Table[tablepb.ID, *tablepb.ID]

// state is the master's part of the replicated state.
type state struct {
	files *namenode.Namespace
	users *users.Registry

	tables   *consensus.Table[tablepb.Table, *tablepb.Table]       // by id
	regions  *consensus.Table[tablepb.Region, *tablepb.Region]     // by id
	progress *consensus.Table[tablepb.Progress, *tablepb.Progress] // by region id
	servers  *consensus.Table[tablepb.Server, *tablepb.Server]     // by id; only those not ended

	namespaces *consensus.Table[tablepb.Namespace, *tablepb.Namespace]       // by name; "default" only once altered
	snapshots  *consensus.Table[tablepb.Snapshot, *tablepb.Snapshot]         // by name
	parts      *consensus.Table[tablepb.SnapshotPart, *tablepb.SnapshotPart] // by snapshot id + start key
	switches   *consensus.Table[tablepb.Switch, *tablepb.Switch]             // by kind

	counter  *index // one row: the last id given out
	names    *index // table name: its id
	ranges   *index // table id + start key: region id
	hosted   *index // server id + region id: region id; server 0 has those with no owner
	replayer *index // ended server id + region id: region id, while it needs that server's log
	loaders  *index // bulk load id + region id: region id, while it has a piece of that load to take in

	// These follow from regions, and are not stored.
	counts  counts
	inOrder *btree.BTreeG[*tablepb.Region]
}

func newState(log *consensus.Log, files *namenode.Namespace, users *users.Registry) *state {
	s := &state{
		users:      users,
		files:      files,
		tables:     consensus.NewTable[tablepb.Table](log, "master.tables"),
		regions:    consensus.NewTable[tablepb.Region](log, "master.regions"),
		progress:   consensus.NewTable[tablepb.Progress](log, "master.progress"),
		servers:    consensus.NewTable[tablepb.Server](log, "master.servers"),
		namespaces: consensus.NewTable[tablepb.Namespace](log, "master.namespaces"),
		snapshots:  consensus.NewTable[tablepb.Snapshot](log, "master.snapshots"),
		parts:      consensus.NewTable[tablepb.SnapshotPart](log, "master.snapshot-parts"),
		switches:   consensus.NewTable[tablepb.Switch](log, "master.switches"),
		counter:    consensus.NewTable[tablepb.ID](log, "master.counter"),
		names:      consensus.NewTable[tablepb.ID](log, "master.names"),
		ranges:     consensus.NewTable[tablepb.ID](log, "master.ranges"),
		hosted:     consensus.NewTable[tablepb.ID](log, "master.hosted"),
		replayer:   consensus.NewTable[tablepb.ID](log, "master.replayers"),
		loaders:    consensus.NewTable[tablepb.ID](log, "master.loaders"),
		counts:     newCounts(),
		inOrder:    btree.NewG(32, precedes),
	}
	s.regions.Derive(func(r *tablepb.Region, sign int) {
		if s.counts.add(r.Server, r.Table, sign); sign > 0 {
			s.inOrder.ReplaceOrInsert(r)
		} else {
			s.inOrder.Delete(r)
		}
	})
	return s
}

// precedes ends with ids, since a region and its successor start alike while a command replaces it.
func precedes(a, b *tablepb.Region) bool {
	return cmp.Or(cmp.Compare(a.Table, b.Table), bytes.Compare(a.Start, b.Start), cmp.Compare(a.Id, b.Id)) < 0
}

// regionsOf yields a table's regions in key order. None may change meanwhile.
func (s *state) regionsOf(table uint64) iter.Seq[*tablepb.Region] {
	return func(yield func(*tablepb.Region) bool) {
		s.inOrder.AscendRange(&tablepb.Region{Table: table}, &tablepb.Region{Table: table + 1}, yield)
	}
}

func (s *state) newID() uint64 {
	id := s.counter.Get("").GetId() + 1
	s.counter.Set("", &tablepb.ID{Id: id})
	return id
}

// listed returns the regions that an index lists under id.
func (s *state) listed(in *index, id uint64) []*tablepb.Region {
	var regions []*tablepb.Region
	for _, r := range in.Prefix(key(id)) {
		regions = append(regions, s.regions.Get(key(r.Id)))
	}
	return regions
}

func (s *state) dirOf(r *tablepb.Region) string {
	return region.Dir(s.tables.Get(key(r.Table)).Name, r.Id)
}

// putRegion stores a new or changed region, with all that follows from it. A
// new epoch takes the region's directory from its last owner.
func (s *state) putRegion(at consensus.Stamp, r *tablepb.Region) error {
	old := s.regions.Get(key(r.Id))
	if old != nil {
		if err := s.unlist(at, old, r); err != nil {
			return err
		}
	}
	id := &tablepb.ID{Id: r.Id}
	s.regions.Set(key(r.Id), r)
	s.ranges.Set(key(r.Table)+string(r.Start), id)
	s.hosted.Set(key(r.Server)+key(r.Id), id)
	for _, log := range r.Logs {
		s.replayer.Set(key(log)+key(r.Id), id)
	}
	for _, p := range r.Pieces {
		s.loaders.Set(key(p.Load)+key(r.Id), id)
	}
	s.touch(at, r.Server)
	if old.GetEpoch() == r.Epoch {
		return nil
	}
	return s.files.Claim(at, s.dirOf(r), r.Epoch, s.servers.Get(key(r.Server)).GetNode().GetId())
}

// removeRegion removes a region and its files.
func (s *state) removeRegion(at consensus.Stamp, r *tablepb.Region) error {
	s.regions.Delete(key(r.Id))
	s.progress.Delete(key(r.Id))
	return cmp.Or(s.unlist(at, r, nil), s.files.RemoveAll(s.dirOf(r)))
}

// addRegion stores a new region, with links to the files in the directory from, if any.
func (s *state) addRegion(at consensus.Stamp, r *tablepb.Region, from string, progress *tablepb.Progress) error {
	if progress != nil {
		s.progress.Set(key(r.Id), progress)
	}
	if from != "" {
		if err := s.files.CloneDir(at, from, s.dirOf(r)); err != nil {
			return err
		}
	}
	r.Epoch = at.Index
	return s.putRegion(at, r)
}

// putTable stores a changed table, and tells the servers of its regions.
func (s *state) putTable(at consensus.Stamp, table *tablepb.Table) {
	for _, old := range s.tables.Get(key(table.Id)).GetFamilies() {
		if !slices.ContainsFunc(table.Families, func(f *tablepb.Family) bool { return f.Name == old.Name && f.Id == old.Id }) {
			s.users.Dropped(access.Table(table.Name).Of(old.Name))
		}
	}
	s.tables.Set(key(table.Id), table)
	for r := range s.regionsOf(table.Id) {
		s.touch(at, r.Server)
	}
}

// unlist takes a region out of the indexes, but for the logs and loads that it still needs as next, if that is not nil.
func (s *state) unlist(at consensus.Stamp, r, next *tablepb.Region) error {
	if place := key(r.Table) + string(r.Start); s.ranges.Get(place).GetId() == r.Id { // else its successor is there
		s.ranges.Delete(place)
	}
	s.hosted.Delete(key(r.Server) + key(r.Id))
	s.touch(at, r.Server)
	for _, log := range r.Logs {
		if !slices.Contains(next.GetLogs(), log) {
			s.replayer.Delete(key(log) + key(r.Id))
			if err := s.collectLog(log); err != nil {
				return err
			}
		}
	}
	return s.collectLoads(r, next)
}

// collectLog removes an ended server's log, unless a region needs it.
func (s *state) collectLog(server uint64) error {
	if lists(s.replayer, server) {
		return nil
	}
	return s.files.RemoveAll(wal.Dir(server))
}

func lists(in *index, id uint64) bool {
	for range in.Prefix(key(id)) {
		return true
	}
	return false
}

// touch tells a server that its regions have changed.
func (s *state) touch(at consensus.Stamp, id uint64) {
	if server := s.servers.Get(key(id)); server != nil && server.Revision != at.Index {
		server = server.CloneVT()
		server.Revision = at.Index
		s.servers.Set(key(id), server)
	}
}
