package hbase

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/clusterpb"
	"github.com/stoa-db/stoa/internal/pb/hbasepb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region"
)

// compactionPatience is how long a call waits for its compaction, which then goes on without it.
const compactionPatience = time.Second

func (s *Server) hosted(by identity.Caller, spec *hbasepb.RegionSpecifier) (region.Hosted, error) {
	for _, r := range s.cfg.Regions.Hosted(by) {
		if s.names(spec, r.Table.Name, r.Id, r.Start) {
			return r, nil
		}
	}
	return region.Hosted{}, s.errNotHere(spec)
}

func (c *call) getRegionInfo(ctx context.Context, req *hbasepb.RegionRequest) (*hbasepb.RegionDetails, error) {
	if isMeta(req.Region) {
		return &hbasepb.RegionDetails{Region: metaInfo, Compaction: hbasepb.Compaction_NONE.Enum()}, nil
	}
	r, err := c.findRegion(ctx, req.Region)
	if err != nil {
		return nil, err
	}
	return &hbasepb.RegionDetails{Region: c.regionInfo(r.Table, r.Id, r.Start, r.End), Compaction: c.compactions.state(r.Id).Enum()}, nil
}

// findRegion also finds one that is reopening or has moved, as regions do unasked.
// Told that it is not here, Java would skip its compaction in silence, or fail in a poll of it.
func (c *call) findRegion(ctx context.Context, spec *hbasepb.RegionSpecifier) (*clusterpb.RegionStatus, error) {
	if r, err := c.hosted(c.peer.Caller, spec); err == nil {
		return &clusterpb.RegionStatus{Table: r.Table.Name, Id: r.Id, Start: r.Start, End: r.End}, nil
	}
	status, err := c.monitor.Status(ctx, &pb.Empty{})
	if err != nil {
		return nil, err
	}
	return c.regionIn(status, spec)
}

func (c *call) getOnlineRegions(context.Context, *hbasepb.Empty) (*hbasepb.RegionInfos, error) {
	list := new(hbasepb.RegionInfos)
	for _, r := range c.cfg.Regions.Hosted(c.peer.Caller) {
		list.Regions = append(list.Regions, c.regionInfo(r.Table.Name, r.Id, r.Start, r.End))
	}
	return list, nil
}

func (c *call) getRegionLoads(_ context.Context, req *hbasepb.TableRequest) (*hbasepb.RegionLoads, error) {
	list := new(hbasepb.RegionLoads)
	for _, r := range c.cfg.Regions.Hosted(c.peer.Caller) {
		if req.Table == nil || tableNameOf(req.Table) == r.Table.Name {
			load := c.regionLoad(r.Table.Name, r.Id, r.Start, r.Stored)
			load.Families, load.MemoryMegabytes = uint32(len(r.Table.Families)), megabytes(r.Unflushed)
			list.Loads = append(list.Loads, load)
		}
	}
	return list, nil
}

func (n naming) regionLoad(table string, id uint64, start []byte, stored int64) *hbasepb.RegionLoad {
	name := &hbasepb.RegionSpecifier{Type: hbasepb.RegionSpecifier_NAME, Value: n.RegionName(table, id, start)}
	return &hbasepb.RegionLoad{Region: name, FileMegabytes: megabytes(stored)}
}

// megabytes rounds up, since Spark passes over a region of size zero.
func megabytes(bytes int64) uint32 { return uint32((bytes + 1<<20 - 1) >> 20) }

func (c *call) getServerInfo(context.Context, *hbasepb.Empty) (*hbasepb.ServerInfoResponse, error) {
	return &hbasepb.ServerInfoResponse{Info: &hbasepb.Servers{Servers: []*hbasepb.ServerName{c.self}}}, nil
}

func (c *call) flushRegion(_ context.Context, req *hbasepb.RegionRequest) (*hbasepb.FlushResponse, error) {
	id, err := c.localRegion(req.Region)
	if isMeta(req.Region) {
		err = nil
	} else if err == nil {
		err = c.cfg.Regions.Upkeep(c.peer.Caller, &tablepb.Call{Region: id, Upkeep: tablepb.Upkeep_UPKEEP_FLUSH})
	}
	if errors.Is(err, errs.NotServing) { // the client would not retry, and a region is flushed as it moves
		err = nil
	}
	return &hbasepb.FlushResponse{UnixMilli: new(c.cfg.Now().UnixMilli()), Flushed: true}, err
}

func (c *call) compactRegion(ctx context.Context, req *hbasepb.CompactRequest) (*hbasepb.Empty, error) {
	if isMeta(req.Region) {
		return new(hbasepb.Empty), nil
	}
	r, err := c.findRegion(ctx, req.Region)
	if err != nil {
		return nil, err
	}
	state := hbasepb.Compaction_MINOR
	if req.Major { // the part that changes results is over when the call returns
		var families []string
		if state = hbasepb.Compaction_MAJOR; len(req.Family) > 0 {
			families = []string{string(req.Family)}
		}
		if err := c.cfg.Client.Admin().EndGrace(ctx, r.Table, client.Range{Start: r.Start, End: r.End}, families...); err != nil {
			return nil, err
		}
	}
	select {
	case err = <-c.compactions.start(r.Id, state, func() error { return c.compact(r.Id, req.Major) }):
	case <-time.After(compactionPatience):
	case <-ctx.Done():
	}
	return new(hbasepb.Empty), err
}

// compact waits a little for a region that has just closed to end a grace. If it has gone, its next owner sweeps it.
func (c *call) compact(id uint64, reopening bool) error {
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if err := c.cfg.Regions.Upkeep(c.peer.Caller, &tablepb.Call{Region: id, Upkeep: tablepb.Upkeep_UPKEEP_COMPACT}); !reopening || !errs.Transient(err) {
			return err
		} else if time.Since(began) > compactionPatience {
			return nil
		}
	}
}

// compactions is those that clients have asked for and may poll. They end when their region closes. Its zero value is ready.
type compactions struct {
	mu      sync.Mutex
	running map[uint64]hbasepb.Compaction // by region
	workers sync.WaitGroup
}

// start does nothing if the region is being compacted already.
func (all *compactions) start(region uint64, state hbasepb.Compaction, compact func() error) <-chan error {
	all.mu.Lock()
	defer all.mu.Unlock()
	done := make(chan error, 1)
	if all.running[region] != hbasepb.Compaction_NONE {
		close(done)
		return done
	}
	if all.running == nil {
		all.running = map[uint64]hbasepb.Compaction{}
	}
	all.running[region] = state
	all.workers.Go(func() {
		err := compact()
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.running, region)
		done <- err
	})
	return done
}

func (all *compactions) state(region uint64) hbasepb.Compaction {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.running[region]
}

func (all *compactions) wait() { all.workers.Wait() }
