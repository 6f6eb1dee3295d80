package master

import (
	"cmp"
	"context"
	"slices"

	"github.com/stoa-db/stoa/internal/access"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region"
)

// CreateTable implements tablepb.CatalogServer.
func (m *Master) CreateTable(ctx context.Context, req *tablepb.CreateTableRequest) (*tablepb.Table, error) {
	if err := normalizeSplits(req); err != nil {
		return nil, err
	}
	return m.createTable(ctx, req)
}

func (s *state) applyCreateTable(at consensus.Stamp, req *tablepb.CreateTableRequest) (*tablepb.Table, error) {
	table := &tablepb.Table{Name: req.Table.GetName(), Families: req.Table.GetFamilies(), Attributes: req.Table.GetAttributes()}
	for _, f := range table.Families {
		f.Id = 0
	}
	if err := s.addTable(at, table, req.Creator); err != nil {
		return nil, err
	}
	return table, s.addEmptyRegions(at, table, req.Splits)
}

// checkNewTable also fills in its defaults.
func (s *state) checkNewTable(table *tablepb.Table) (err error) {
	var namespace string
	if table.Name, namespace, err = parseTableName(table.Name); err != nil {
		return err
	}
	if err := cmp.Or(normalizeTable(table), s.checkNamespaceExists(namespace)); err != nil {
		return err
	}
	if s.names.Get(table.Name) != nil {
		return errs.New(errs.Exists, "the table %s already exists; choose another name or drop it first", table.Name)
	}
	return nil
}

// addTable checks and stores a table that has yet to get its id and regions.
func (s *state) addTable(at consensus.Stamp, table *tablepb.Table, creator string) error {
	if err := s.checkNewTable(table); err != nil {
		return err
	}
	table.Id = s.newID()
	s.tables.Set(key(table.Id), table)
	s.names.Set(table.Name, &tablepb.ID{Id: table.Id})
	return s.users.Created(at, table.Name, creator)
}

func (s *state) addEmptyRegions(at consensus.Stamp, table *tablepb.Table, splits [][]byte) error {
	load := s.load()
	bounds := slices.Concat([][]byte{nil}, splits, [][]byte{nil})
	for i, start := range bounds[:len(bounds)-1] {
		r := &tablepb.Region{Id: s.newID(), Table: table.Id, Start: start, End: bounds[i+1], FixedStart: true, Server: load.place(table.Id, nil)}
		if err := s.addRegion(at, r, "", nil); err != nil {
			return err
		}
	}
	return nil
}

// awaitRegions waits until all of a table's regions pass a test, or the table is gone.
func (m *Master) awaitRegions(ctx context.Context, id uint64, done func(*tablepb.Table, *tablepb.Region) bool) error {
	return m.cfg.Log.Await(ctx, func() bool {
		table := m.tables.Get(key(id))
		for r := range m.regionsOf(id) {
			if !done(table, r) {
				return false
			}
		}
		return true
	})
}

// DisableTable implements tablepb.CatalogServer. It waits for the owners to let
// go, or a client with an old location could still have a write acknowledged.
func (m *Master) DisableTable(ctx context.Context, req *tablepb.TableName) (*pb.Empty, error) {
	id, err := m.disableTable(ctx, req)
	if err != nil {
		return nil, err
	}
	return &pb.Empty{}, m.awaitRegions(ctx, id.Id, func(t *tablepb.Table, r *tablepb.Region) bool { return r.Server == 0 || !t.Disabled })
}

func (s *state) applyDisableTable(at consensus.Stamp, req *tablepb.TableName) (*tablepb.ID, error) {
	table, err := s.tableNamed(req.Name)
	if err != nil {
		return nil, err
	} else if req.Strict && table.Disabled {
		return nil, errs.New(errs.Disabled, "the table %s is disabled already", table.Name)
	}
	s.setDisabled(at, table, true)
	return &tablepb.ID{Id: table.Id}, nil
}

func (s *state) setDisabled(at consensus.Stamp, table *tablepb.Table, disabled bool) {
	table = table.CloneVT()
	table.Disabled = disabled
	s.putTable(at, table)
}

// EnableTable implements tablepb.CatalogServer.
func (m *Master) EnableTable(ctx context.Context, req *tablepb.TableName) (*pb.Empty, error) {
	return m.enableTable(ctx, req)
}

func (s *state) applyEnableTable(at consensus.Stamp, req *tablepb.TableName) (*pb.Empty, error) {
	table, err := s.tableNamed(req.Name)
	if err != nil {
		return nil, err
	} else if req.Strict && !table.Disabled {
		return nil, errs.New(errs.Enabled, "the table %s is enabled already", table.Name)
	}
	s.setDisabled(at, table, false)
	return &pb.Empty{}, s.rehome(at, 0)
}

// emptyTable removes all of a disabled table's regions, and returns the table and
// their boundaries. A snapshot that waits for one of them fails.
func (s *state) emptyTable(at consensus.Stamp, name string) (table *tablepb.Table, splits [][]byte, err error) {
	if table, err = s.tableNamed(name); err != nil {
		return nil, nil, err
	}
	for _, r := range s.listed(s.ranges, table.Id) {
		if !table.Disabled || r.Server != 0 {
			return nil, nil, errs.New(errs.Enabled, "the table %s is enabled; disable it first", table.Name)
		}
		if err := s.removeRegion(at, r); err != nil {
			return nil, nil, err
		}
		splits = append(splits, r.Start)
	}
	for _, snapshot := range s.unfinishedSnapshots(table.Id) {
		if err := s.removeSnapshot(snapshot); err != nil {
			return nil, nil, err
		}
	}
	return table, splits[1:], nil
}

// TruncateTable implements tablepb.CatalogServer.
func (m *Master) TruncateTable(ctx context.Context, req *tablepb.TruncateRequest) (*pb.Empty, error) {
	if !req.Strict {
		if _, err := m.DisableTable(ctx, &tablepb.TableName{Name: req.Table}); err != nil {
			return nil, err
		}
	}
	return m.truncateTable(ctx, req)
}

func (s *state) applyTruncateTable(at consensus.Stamp, req *tablepb.TruncateRequest) (*pb.Empty, error) {
	table, splits, err := s.emptyTable(at, req.Table)
	if err != nil {
		return nil, err
	}
	if s.setDisabled(at, table, false); !req.KeepSplits {
		splits = nil
	}
	return &pb.Empty{}, s.addEmptyRegions(at, table, splits)
}

// DropTable implements tablepb.CatalogServer.
func (m *Master) DropTable(ctx context.Context, req *tablepb.TableName) (*pb.Empty, error) {
	if !req.Strict {
		if _, err := m.DisableTable(ctx, req); err != nil {
			return nil, err
		}
	}
	return m.dropTable(ctx, req)
}

func (s *state) applyDropTable(at consensus.Stamp, req *tablepb.TableName) (*pb.Empty, error) {
	table, _, err := s.emptyTable(at, req.Name)
	if err != nil {
		return nil, err
	}
	s.tables.Delete(key(table.Id))
	s.names.Delete(table.Name)
	s.users.Dropped(access.Table(table.Name))
	return &pb.Empty{}, s.files.RemoveAll(region.TableDir(table.Name))
}
