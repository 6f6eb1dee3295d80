package hbase_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/internal/pb/hbasepb"
	"github.com/stoa-db/stoa/node/nodetest"
)

// Java takes "not serving" from a compaction for success, and fails on it from a poll.
func TestAMajorCompactionFollowsARegionThatHasLeft(t *testing.T) {
	c, ctx := nodetest.Start(t, 3), t.Context()
	admin, table := c.Client().Admin(), c.Client().Table("t")
	check(t, admin.CreateTable(ctx, client.Schema{Name: "t", Families: []client.FamilySchema{{Name: "f"}}}, []byte("m")))
	c.Settle()
	regions, err := admin.Regions(ctx, "t")
	check(t, err)
	check(t, admin.MoveRegion(ctx, regions[1].ID, c.Addr(1)))
	rows := []string{"a", "z"}
	for _, row := range rows {
		check(t, table.Delete(ctx, []byte(row), client.DeleteFamily("f").At(time.Now().Add(time.Hour).UnixMilli())))
	}

	region, elsewhere := dialRows(t, c).locate("z"), dial(t, c.Gateways(0).HBase, &hbasepb.ConnectionHeader{Service: "AdminService"})
	check(t, elsewhere.try("CompactRegion", &hbasepb.CompactRequest{Region: region, Major: true}, new(hbasepb.Empty)))
	var details hbasepb.RegionDetails
	check(t, elsewhere.try("GetRegionInfo", &hbasepb.RegionRequest{Region: region}, &details))
	if string(details.Region.Start) != "m" {
		t.Errorf("the poll gave %v", &details)
	}

	var shown []string
	for _, row := range rows {
		check(t, table.Put(ctx, []byte(row), client.Cell{Family: "f", Value: []byte("v")}))
		got, err := table.Get(ctx, []byte(row))
		if check(t, err); got.Exists() {
			shown = append(shown, row)
		}
	}
	if !slices.Equal(shown, []string{"z"}) {
		t.Errorf("puts show in the rows %q, want only in the compacted region's", shown)
	}

	check(t, admin.SplitRegion(ctx, regions[1].ID, []byte("t")))
	err = elsewhere.try("CompactRegion", &hbasepb.CompactRequest{Region: region, Major: true}, new(hbasepb.Empty))
	wantError(t, err, "UnknownRegionException", "list the table's regions again")
}
