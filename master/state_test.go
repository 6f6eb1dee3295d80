package master

import (
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stoa-db/stoa/hdfs/namenode"
	"github.com/stoa-db/stoa/internal/access/users"
	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/internal/rpc"
)

// rig applies commands straight to a state. It starts with a server, and a table "t" split at "m".
type rig struct {
	*testing.T
	*state
	index  uint64
	server uint64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T) *rig {
	port := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = port.Close() })
	server := rpc.NewServer(port, must(must(identity.NewAuthority()).Issue(identity.Caller{Name: "n", Role: identity.Node})))
	log := consensus.New(consensus.Config{Server: server})
	r := &rig{T: t, state: newState(log, namenode.New(namenode.Config{Log: log, Server: server}).Namespace(), users.NewRegistry(log))}
	r.startServer()
	table := &tablepb.Table{Name: "t", Families: []*tablepb.Family{{Name: "f"}}}
	must(r.applyCreateTable(r.next(), &tablepb.CreateTableRequest{Table: table, Splits: [][]byte{[]byte("m")}}))
	return r
}

// next stamps each command a second after the last.
func (r *rig) next() consensus.Stamp {
	r.index++
	return consensus.Stamp{Index: r.index, Time: time.Unix(int64(r.index), 0)}
}

func (r *rig) startServer() { r.server = must(r.applyRegister(r.next(), &pb.Node{Id: "n"})).Id }
func (r *rig) loseServer()  { must(r.applyEndServer(r.next(), &tablepb.ID{Id: r.server})) }

func (r *rig) table() *tablepb.Table     { return must(r.tableNamed("t")) }
func (r *rig) layout() []*tablepb.Region { return r.listed(r.ranges, r.table().Id) }

func (r *rig) release(region *tablepb.Region, splitKey string) {
	must(r.applyRelease(r.next(), &tablepb.ReleaseRequest{Region: region.Id, Epoch: region.Epoch, Progress: &tablepb.Progress{}, SplitKey: []byte(splitKey)}))
}

// obey releases the regions that the server is told to.
func (r *rig) obey() {
	for _, a := range r.assignmentsOf(r.servers.Get(key(r.server)), 0).Regions {
		if a.Region.Order == tablepb.Order_ORDER_RELEASE {
			r.release(a.Region, "")
		}
	}
}

func (r *rig) mergeAll() {
	must(r.applyDirect(r.next(), &tablepb.RegionOrder{Region: r.layout()[0].Id, MergeWith: r.layout()[1].Id}))
}

func (r *rig) takeSnapshot(name string) {
	must(r.applyTakeSnapshot(r.next(), &tablepb.SnapshotRequest{Table: "t", Snapshot: name}))
}

func (r *rig) disable() { must(r.applyDisableTable(r.next(), &tablepb.TableName{Name: "t"})) }

func TestABadSplitKeyOnlyReopensTheRegion(t *testing.T) {
	r := newRig(t)
	for _, splitKey := range []string{"a", "m", strings.Repeat("x", cell.MaxRowKey+1)} {
		was := r.layout()[1]
		r.release(was, splitKey)
		if is := r.layout()[1]; is.Id != was.Id || is.Epoch <= was.Epoch || is.Server != r.server || is.Order != tablepb.Order_ORDER_SERVE {
			t.Errorf("split at %.9q: %v became %v", splitKey, was, is)
		}
	}
}

func TestAMergeOutlastsATimeWithNoServer(t *testing.T) {
	for name, before := range map[string]func(*rig){
		"both have logs": func(r *rig) { r.mergeAll(); r.loseServer() },
		"one has closed": func(r *rig) { r.mergeAll(); r.release(r.layout()[0], ""); r.loseServer() },
		"both are at rest": func(r *rig) {
			r.disable()
			r.obey()
			r.loseServer()
			must(r.applyEnableTable(r.next(), &tablepb.TableName{Name: "t"}))
			r.mergeAll()
		},
	} {
		r := newRig(t)
		before(r)
		r.startServer()
		if r.obey(); len(r.layout()) != 1 || r.layout()[0].Server != r.server {
			t.Errorf("%s: the regions are %v", name, r.layout())
		}
	}
}

func TestASnapshotNeverWaitsForARegionThatWillNotOpen(t *testing.T) {
	for name, c := range map[string]struct {
		then  func(*rig)
		whole bool
	}{
		"disable":  {func(r *rig) { r.startServer(); r.obey() }, true},
		"drop":     {func(r *rig) { must(r.applyDropTable(r.next(), &tablepb.TableName{Name: "t"})) }, false},
		"truncate": {func(r *rig) { must(r.applyTruncateTable(r.next(), &tablepb.TruncateRequest{Table: "t"})) }, false},
		"restore":  {func(r *rig) { must(r.applyRestoreSnapshot(r.next(), &tablepb.SnapshotRequest{Snapshot: "old"})) }, false},
	} {
		r := newRig(t)
		r.takeSnapshot("old")
		r.obey()
		r.loseServer()
		r.takeSnapshot("new")
		r.disable()
		c.then(r)
		if s := r.snapshots.Get("new"); s.GetRegionsOwed() > 0 || (s != nil) != c.whole || r.snapshots.Get("old") == nil {
			t.Errorf("after a %s the snapshots are %v", name, r.snapshots.Values(""))
		}
	}
}

func TestCountsAndOrderFollowEveryChangeOfLayout(t *testing.T) {
	r := newRig(t)
	id := r.table().Id
	for step, change := range []func(){
		func() { r.release(r.layout()[0], "c") },
		func() { r.mergeAll(); r.obey() },
		r.loseServer,
		r.startServer,
		func() { r.disable(); r.obey() },
		func() { must(r.applyDropTable(r.next(), &tablepb.TableName{Name: "t"})) },
	} {
		change()
		stored, counted := r.listed(r.ranges, id), newCounts()
		for _, region := range stored {
			counted.add(region.Server, id, 1)
		}
		if got := slices.Collect(r.regionsOf(id)); !slices.Equal(got, stored) || !reflect.DeepEqual(r.counts, counted) {
			t.Fatalf("step %d: got %v and %v, want %v and %v", step, got, r.counts, stored, counted)
		}
	}
}
