package hbase_test

import (
	"bytes"
	"slices"
	"strconv"
	"testing"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/internal/pb/hbasepb"
)

func appends(region *hbasepb.RegionSpecifier, count int, row func(int) string) *hbasepb.MultiRequest {
	actions := make([]*hbasepb.Action, count)
	for i := range actions {
		actions[i] = &hbasepb.Action{Index: uint32(i), Mutation: mutation(hbasepb.Mutation_APPEND, row(i), "", []byte("x"))}
		actions[i].Mutation.Nonce = uint64(i + 1)
	}
	return &hbasepb.MultiRequest{NonceGroup: 9, Regions: []*hbasepb.RegionAction{{Region: region, Actions: actions}}}
}

func TestARepeatedBatchAppliesOnceHoweverLargeItsResults(t *testing.T) {
	c, p := start(t)
	const rows, size = 90, 100_000
	table := c.Client().Table("t")
	for i := range rows {
		check(t, table.Put(t.Context(), []byte(strconv.Itoa(i)), client.Cell{Family: "f", Value: make([]byte, size)}))
	}
	batch := appends(p.locate("0"), rows, strconv.Itoa)
	for left := &batch.Regions[0].Actions; len(*left) > 0; {
		var response hbasepb.MultiResponse
		check(t, p.call("Multi", batch, new(hbasepb.MultiResponse))) // whose reply is lost
		check(t, p.call("Multi", batch, &response))
		*left = slices.DeleteFunc(*left, func(a *hbasepb.Action) bool {
			return slices.ContainsFunc(response.Regions[0].Results, func(r *hbasepb.ActionResult) bool { return r.GetIndex() == a.Index && r.Exception == nil })
		})
	}
	for row, err := range table.Scan(t.Context(), client.Range{}) {
		if check(t, err); len(row.Cells[0].Value) != size+1 {
			t.Fatalf("row %s has %d bytes", row.Key, len(row.Cells[0].Value))
		}
	}
}

func TestTheResultsOfAppendsAreBounded(t *testing.T) {
	c, p := start(t)
	check(t, c.Client().Table("t").Put(t.Context(), []byte("r"), client.Cell{Family: "f", Value: make([]byte, 1<<20)}))
	batch := appends(p.locate("r"), 100, func(int) string { return "r" })
	all := batch.Regions[0]
	batch.Regions = nil
	for action := range slices.Chunk(all.Actions, 1) {
		batch.Regions = append(batch.Regions, &hbasepb.RegionAction{Region: all.Region, Atomic: true, Actions: action})
	}
	var response hbasepb.MultiResponse
	if check(t, p.call("Multi", batch, &response)); response.SizeVT() > 18<<20 || response.Regions[0].Exception != nil {
		t.Errorf("the reply has %d bytes, and begins with %v", response.SizeVT(), response.Regions[0].Exception)
	}
}

func TestClientsThatDoNotReadShareOneBound(t *testing.T) {
	c, p := start(t)
	check(t, c.Client().Table("t").Put(t.Context(), []byte("r"), client.Cell{Family: "f", Value: make([]byte, 1<<20)}))
	get := &hbasepb.GetRequest{Region: p.locate("r"), Get: &hbasepb.Get{Row: []byte("r")}}
	const gets = 50 // which is within the bound of one connection
	var stuck []*peer
	for i := range 6 {
		stuck = append(stuck, dialRows(t, c))
		last := &hbasepb.GetRequest{Region: get.Region, Get: &hbasepb.Get{Row: []byte(strconv.Itoa(i))}}
		stuck[i].send(bytes.Repeat(frameOf(1, "Get", encode(get), nil), gets))
		stuck[i].send(frameOf(2, "Mutate", encode(&hbasepb.MutateRequest{Region: get.Region, Mutation: mutation(hbasepb.Mutation_PUT, strconv.Itoa(i), "", nil)}), nil))
		for got := new(hbasepb.RowResponse); len(got.GetResult().GetCells()) == 0; {
			check(t, p.call("Get", last, got))
		}
	}
	check(t, p.call("Get", get, new(hbasepb.RowResponse)))
	answered := 0
	for _, q := range stuck {
		for range gets + 1 {
			if q.receive(new(hbasepb.RowResponse)) == nil {
				answered++
			}
		}
	}
	if answered == len(stuck)*(gets+1) {
		t.Error("all the replies were held in memory")
	}
}

func TestAClientIsNotRefusedForRepliesThatWereNeverSent(t *testing.T) {
	c, p := start(t)
	check(t, c.Client().Table("t").Put(t.Context(), []byte("r"), client.Cell{Family: "f", Value: make([]byte, 580<<10)}))
	get := &hbasepb.GetRequest{Region: p.locate("r"), Get: &hbasepb.Get{Row: []byte("r")}}
	for range 3 { // it is cached after two
		check(t, p.call("Get", get, new(hbasepb.RowResponse)))
	}
	const gets = 32 // together more than a connection may have waiting
	p.send(bytes.Repeat(frameOf(1, "Get", encode(get), nil), gets))
	for range gets {
		check(t, p.receive(new(hbasepb.RowResponse)))
	}
}
