package master

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region"
)

func servers(n int) (all []*tablepb.Server) {
	for id := range uint64(n) {
		all = append(all, &tablepb.Server{Id: id + 1, Node: &pb.Node{Id: fmt.Sprint("n", id+1)}})
	}
	return all
}

func nowhere(*tablepb.Region) []string { return nil }

func serving(table, id, server, bytes uint64) regionView {
	return regionView{Region: &tablepb.Region{Id: id, Table: table, Server: server}, report: &tablepb.RegionReport{Serving: true, Splittable: true, StoredBytes: bytes}}
}

func TestMovesEndWithEveryTableEvenlySpread(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := view{homes: nowhere, balancing: true, coldAfter: time.Hour, servers: servers(rapid.IntRange(1, 7).Draw(t, "servers"))}
		for table, owners := range rapid.SliceOfN(rapid.SliceOfN(rapid.Uint64Range(1, uint64(len(v.servers))), 1, 20), 1, 6).Draw(t, "owners") {
			var regions []regionView
			for i, owner := range owners {
				regions = append(regions, serving(uint64(table), uint64(100*table+i), owner, 1))
			}
			v.tables = append(v.tables, regions)
		}
		for round, orders := 0, plan(v); len(orders) > 0; round, orders = round+1, plan(v) {
			if round > 200 || len(orders) > maxMoves {
				t.Fatalf("round %d still gives %d orders", round, len(orders))
			}
			for _, o := range orders {
				v.tables[o.Region/100][o.Region%100] = serving(o.Region/100, o.Region, o.MoveTo, 1)
			}
		}
		totals := make([]int, len(v.servers))
		for _, regions := range v.tables {
			counts := make([]int, len(v.servers))
			for _, r := range regions {
				counts[r.Server-1]++
				totals[r.Server-1]++
			}
			if slices.Max(counts)-slices.Min(counts) > 1 {
				t.Fatalf("a table is spread as %v", counts)
			}
		}
		if slices.Max(totals)-slices.Min(totals) > 1 {
			t.Fatalf("all regions are spread as %v", totals)
		}
	})
}

func TestATableSplitsEarlyOnlyUntilItHasSpread(t *testing.T) {
	for _, c := range []struct {
		servers int
		sizes   []uint64
		want    int
	}{
		{3, []uint64{earlySplitBytes}, 0},
		{3, []uint64{earlySplitBytes + 1}, 1},
		{3, []uint64{earlySplitBytes + 1, earlySplitBytes + 1}, 1},
		{3, []uint64{baseSplitBytes, baseSplitBytes, baseSplitBytes}, 0},
		{1, []uint64{4 * baseSplitBytes, 4*baseSplitBytes + 1}, 1},
	} {
		var regions []regionView
		for i, size := range c.sizes {
			regions = append(regions, serving(1, uint64(i), uint64(i%c.servers+1), size))
		}
		if orders := plan(view{homes: nowhere, servers: servers(c.servers), tables: [][]regionView{regions}}); len(orders) != c.want {
			t.Errorf("%d servers, sizes %v: got %v, want %d splits", c.servers, c.sizes, orders, c.want)
		}
	}
}

func TestFailoverPrefersTheNodesThatHoldTheBlocks(t *testing.T) {
	l := load{servers(5), newCounts()}
	var got []uint64
	for range 4 {
		got = append(got, l.place(1, []string{"dead", "n4", "n2"}))
		l.add(got[len(got)-1], 1, 1)
	}
	if got = append(got, l.place(1, []string{"n4", "n2"})); !slices.Equal(got, []uint64{2, 4, 2, 4, 4}) {
		t.Errorf("placed on %v", got)
	}
}

func TestANewLeaderWaitsOutLeasesThatItNeverGranted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := leases{servers: map[uint64]*contact{}}
		for range 2 {
			if l.lapsed(1) {
				t.Fatal("lapsed at once")
			}
			if time.Sleep(region.LeaseTerm); l.lapsed(1) {
				t.Fatal("lapsed with no allowance for drift")
			}
			if time.Sleep(region.LeaseTerm); !l.lapsed(1) {
				t.Fatal("never lapsed")
			}
			l.heard(&tablepb.RenewRequest{Server: 1})
		}
	})
}

func TestLoadAndColdDecideTheRest(t *testing.T) {
	type spec struct {
		server, load uint64
		cold, fixed  bool
	}
	for name, c := range map[string]struct {
		regions []spec
		want    string
	}{
		"a hot region splits":          {[]spec{{server: 1, load: 900}, {server: 2, load: 100}}, "0 ORDER_SPLIT_LOAD"},
		"an even load stays":           {[]spec{{server: 1, load: 9000}, {server: 2, load: 8000}}, ""},
		"a light load stays":           {[]spec{{server: 1, load: 400}, {server: 2}}, ""},
		"two hot regions part":         {[]spec{{server: 1, load: 800}, {server: 1, load: 900}, {server: 2}, {server: 2}}, "0 to 2, 2 to 1"},
		"only a cold one goes back":    {[]spec{{server: 1, load: 800}, {server: 2, load: 900}, {server: 2}, {server: 2}}, "2 to 1"},
		"cold neighbours merge":        {[]spec{{server: 1}, {server: 2, cold: true}, {server: 1, cold: true}}, "1 with 2"},
		"a user's boundary stays":      {[]spec{{server: 1}, {server: 2, cold: true}, {server: 1, cold: true, fixed: true}}, ""},
		"each server keeps one region": {[]spec{{server: 1, cold: true}, {server: 2, cold: true}}, ""},
	} {
		var regions []regionView
		for i, s := range c.regions {
			r := serving(1, uint64(i), s.server, 1)
			r.FixedStart, r.report.Load, r.report.LoadSplittable, r.report.OpenMillis = s.fixed, uint32(s.load), true, 1e6
			if s.cold {
				r.report.ColdMillis = 1e6
			}
			regions = append(regions, r)
		}
		var got []string
		for _, o := range plan(view{homes: nowhere, servers: servers(2), tables: [][]regionView{regions}, balancing: true, coldAfter: time.Minute}) {
			switch {
			case o.MergeWith != 0:
				got = append(got, fmt.Sprint(o.Region, " with ", o.MergeWith))
			case o.MoveTo != 0:
				got = append(got, fmt.Sprint(o.Region, " to ", o.MoveTo))
			default:
				got = append(got, fmt.Sprint(o.Region, " ", o.Order))
			}
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyALargeClustersRenewalsWaitAndNeverLong(t *testing.T) {
	for servers, want := range map[int]time.Duration{99: 0, 1000: 10 * time.Millisecond, 1e6: 20 * time.Millisecond} {
		if got := renewalPause(servers); got != want {
			t.Errorf("%d servers wait %v, want %v", servers, got, want)
		}
	}
}
