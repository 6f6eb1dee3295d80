package master

import (
	"context"
	"slices"

	"github.com/stoa-db/stoa/hdfs/namenode"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/wal"
)

func errEnded(server uint64) error {
	return errs.New(errs.Fenced, "server %d missed its lease renewals, and its regions have gone to others", server)
}

// Register implements tablepb.MasterServer.
func (m *Master) Register(ctx context.Context, node *pb.Node) (*tablepb.Server, error) {
	return m.register(ctx, node)
}

// applyRegister need not wait out the lease of the node's last incarnation: a
// node holds a lock on its directory, and stops serving before it registers again.
func (s *state) applyRegister(at consensus.Stamp, node *pb.Node) (*tablepb.Server, error) {
	if s.files.Retired(node.Id) {
		return nil, namenode.ErrRetired
	}
	earlier := s.servers.Values("")
	server := &tablepb.Server{Id: s.newID(), Node: node, Revision: at.Index}
	s.servers.Set(key(server.Id), server)
	if err := s.files.Claim(at, wal.Dir(server.Id), server.Id, ""); err != nil {
		return nil, err
	}
	for _, old := range earlier {
		if old.Node.Id == node.Id {
			if _, err := s.applyEndServer(at, &tablepb.ID{Id: old.Id}); err != nil {
				return nil, err
			}
		}
	}
	return server, s.rehome(at, 0)
}

// applyRenew returns the servers that it refuses. That it committed is all that the rest need.
func (s *state) applyRenew(_ consensus.Stamp, req *tablepb.IDs) (*tablepb.IDs, error) {
	refused := &tablepb.IDs{}
	for _, id := range req.Ids {
		if !s.inService(id) {
			refused.Ids = append(refused.Ids, id)
		}
	}
	return refused, nil
}

func (s *state) inService(id uint64) bool {
	server := s.servers.Get(key(id))
	return server != nil && !server.Revoked
}

func (s *state) applyRevoke(_ consensus.Stamp, req *tablepb.ID) (*pb.Empty, error) {
	s.revokeServer(req.Id)
	return &pb.Empty{}, nil
}

func (s *state) revokeServer(id uint64) {
	if server := s.servers.Get(key(id)).CloneVT(); server != nil {
		server.Revoked = true
		s.servers.Set(key(id), server)
	}
}

// applyEndServer fixes the set of the server's segments, and gives its regions
// new epochs and owners, who seal and replay those segments before they serve.
func (s *state) applyEndServer(at consensus.Stamp, req *tablepb.ID) (*pb.Empty, error) {
	if s.servers.Get(key(req.Id)) == nil {
		return &pb.Empty{}, nil
	}
	s.servers.Delete(key(req.Id))
	if err := s.files.Claim(at, wal.Dir(req.Id), s.newID(), ""); err != nil {
		return nil, err
	}
	if err := s.rehome(at, req.Id); err != nil {
		return nil, err
	}
	return &pb.Empty{}, s.collectLog(req.Id)
}

// rehome finds owners for the regions of an ended server, or for zero those that wait for one.
func (s *state) rehome(at consensus.Stamp, from uint64) error {
	load, regions := s.load(), s.listed(s.hosted, from)
	if from == 0 {
		regions = slices.DeleteFunc(regions, s.staysClosed)
	}
	for _, r := range regions {
		next := reassigned(at, r, load.place(r.Table, s.files.Home(s.dirOf(r))))
		if from != 0 {
			next.Logs = append(next.Logs, from)
			s.noteLateUse(at, r)
		}
		if err := s.putRegion(at, next); err != nil {
			return err
		}
	}
	return nil
}

// staysClosed reports whether a region with no server needs none. A merge or a
// snapshot goes on only when an owner releases a region, so it must have one to wait for.
func (s *state) staysClosed(r *tablepb.Region) bool {
	if partner := s.regions.Get(key(r.MergeWith)); partner != nil {
		return atRest(r) && partner.Server != 0
	}
	return s.tables.Get(key(r.Table)).Disabled && len(r.Snapshots) == 0
}

// Watch implements tablepb.MasterServer.
func (m *Master) Watch(ctx context.Context, req *tablepb.WatchRequest) (*tablepb.Assignments, error) {
	var assigned *tablepb.Assignments
	err := m.servers.Await(ctx, key(req.Server), func() bool {
		server := m.servers.Get(key(req.Server))
		if server.GetRevision() > req.Revision {
			assigned = m.assignmentsOf(server, req.Revision)
		}
		// A deposed leader may not know a new server yet; it will stop leading soon.
		return assigned != nil || server == nil && req.Server <= m.counter.Get("").GetId()
	})
	if err == nil && assigned == nil {
		err = errEnded(req.Server)
	}
	return assigned, err
}

func (s *state) assignmentsOf(server *tablepb.Server, known uint64) *tablepb.Assignments {
	assigned := &tablepb.Assignments{Revision: server.Revision}
	seen := map[uint64]bool{}
	for _, r := range s.listed(s.hosted, server.Id) {
		table := s.tables.Get(key(r.Table))
		a := &tablepb.Assignment{Region: withOrder(table, r)}
		if assigned.Regions = append(assigned.Regions, a); r.Epoch > known {
			a.Progress = s.progress.Get(key(r.Id))
		}
		if !seen[r.Table] {
			seen[r.Table] = true
			assigned.Tables = append(assigned.Tables, table)
		}
	}
	return assigned
}
