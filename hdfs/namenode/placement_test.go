package namenode

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

// clusterOf takes ids in order, each starting with its rack. A node is live
// unless its id is followed by :silent, :lost, :unheard, :full, :leaving or :stale (it still
// obeys an earlier leader).
func clusterOf(nodes string) *cluster {
	c := &cluster{}
	for node := range strings.FieldsSeq(nodes) {
		id, state, _ := strings.Cut(node, ":")
		c.peers = append(c.peers, &peer{
			Node:     &pb.Node{Id: id, Rack: id[:1]},
			Capacity: &hdfspb.Capacity{Total: 1 << 40, Free: int64(flag(state != "full")) << 40},
			leaving:  state == "leaving",
			state:    map[string]liveness{"": live, "stale": live, "full": live, "leaving": live, "silent": silent, "unheard": silent}[state],
			heard:    state != "unheard",
			obeys:    state != "stale",
		})
	}
	c.summarize()
	return c
}

func TestPlacementIsWriterThenItsRackThenAnother(t *testing.T) {
	c := clusterOf("a1 a2 a3 a4:silent b1 b2 c1 c2:lost")
	used := map[string]int{}
	for seed := range uint64(300) {
		got := idsOf(c.place(demand{writer: "a1", replication: 3, minimum: 2}, seed))
		if len(got) != 3 || got[0] != "a1" || got[1][0] != 'a' || got[2][0] == 'a' {
			t.Fatalf("got %v", got)
		}
		used[got[1]]++
		used[got[2]]++
	}
	if len(used) != 5 || min(used["a2"], used["a3"], used["b1"], used["b2"], used["c1"]) < 60 {
		t.Fatalf("300 blocks were spread as %v", used)
	}
}

func TestCompanionsAreSpreadEvenly(t *testing.T) {
	c := clusterOf("a1 a2 a3 a4 a5 a6")
	for i := range 60 {
		home := c.peers[i%6]
		home.claims++
		claim := c.companions(&hdfspb.Claim{Dir: fmt.Sprint("/", i), Nodes: []string{home.Id}})
		if again := c.companions(claim); len(claim.Nodes) != 3 || again != nil {
			t.Fatalf("got %v, and then %v", claim, again)
		}
	}
	for _, p := range c.peers {
		if p.claims < 28 || p.claims > 32 {
			t.Errorf("%s has %d of 180 places", p.Id, p.claims)
		}
	}
}

func TestVerdicts(t *testing.T) {
	for _, tc := range []struct{ name, nodes, claims, sound, expected, unsound, from, to, copyTo, deleteFrom string }{
		{name: "whole", nodes: "a1 a2 a3 a4", sound: "a1 a2 a3"},
		{name: "just ended", nodes: "a1 a2 a3 a4", sound: "a1", expected: "a2 a3"},
		{name: "within the grace", nodes: "a1 a2 a3:silent a4", sound: "a1 a2 a3"},
		{name: "past the grace", nodes: "a1 a2 a3:lost a4", sound: "a1 a2 a3", copyTo: "a4"},
		{name: "no source", nodes: "a1:lost a2 a3", sound: "a1", unsound: "a2"},
		{name: "corrupt, replaced in place", nodes: "a1 a2 a3", sound: "a1 a2", unsound: "a3", copyTo: "a3"},
		{name: "corrupt, replaced elsewhere", nodes: "a1 a2 a3 a4", sound: "a1 a2 a4", unsound: "a3", deleteFrom: "a3"},
		{name: "one rack", nodes: "a1 a2 a3 b1", sound: "a1 a2 a3", copyTo: "b1"},
		{name: "the third may be unheard", nodes: "a1 a2 a3:unheard a4", sound: "a1 a2"},
		{name: "a last copy waits for no one", nodes: "a1 a2 a3:unheard", sound: "a1", copyTo: "a2"},
		{name: "new home", nodes: "a1 a2 a3 a4", claims: "a4 a1 a2", sound: "a1 a2 a3", copyTo: "a4"},
		{name: "moved", nodes: "a1 a2 a3 a4", claims: "a4 a1 a2", sound: "a1 a2 a3 a4", deleteFrom: "a3"},
		{name: "moved, on the writer's word", nodes: "a1 a2 a3 a4", claims: "a4 a1 a2", sound: "a1 a2 a3", expected: "a4"},
		{name: "moved to a silent node", nodes: "a1 a2 a3 a4:silent", claims: "a4 a1 a2", sound: "a1 a2 a3 a4"},
		{name: "an old leader may yet delete a keeper", nodes: "a1:stale a2 a3 a4", claims: "a4 a1 a2", sound: "a1 a2 a3 a4"},
		{name: "incomplete view", nodes: "a1 a2 a3 a4 a5:unheard", claims: "a4 a1 a2", sound: "a1 a2 a3 a4"},
		{name: "leaving", nodes: "a1 a2 a3:leaving a4", sound: "a1 a2 a3", copyTo: "a4"},
		{name: "left", nodes: "a1 a2 a3:leaving a4", sound: "a1 a2 a3 a4"},
		{name: "a full node keeps what it has", nodes: "a1 a2 a3:full a4", sound: "a1 a2 a3"},
		{name: "a full node gets nothing", nodes: "a1 a2 a3:full", sound: "a1 a2"},
		{name: "moving for balance", nodes: "a1 a2 a3 a4 a5", sound: "a1 a2 a3", from: "a2", to: "a5", copyTo: "a5"},
		{name: "moved for balance", nodes: "a1 a2 a3 a4 a5", sound: "a1 a2 a3 a5", from: "a2", to: "a5", deleteFrom: "a2"},
		{name: "its target has gone", nodes: "a1 a2 a3 a4 a5:silent", sound: "a1 a2 a3", from: "a2", to: "a5"},
		{name: "four homes", nodes: "a1 a2 a3 a4", claims: "a1,a2,a3,a4", sound: "a1 a2 a3", copyTo: "a4"},
	} {
		var claims []*hdfspb.Claim
		for claim := range strings.FieldsFuncSeq(tc.claims, func(r rune) bool { return r == ',' }) {
			claims = append(claims, &hdfspb.Claim{Nodes: strings.Fields(claim)})
		}
		h := holdings{strings.Fields(tc.sound), strings.Fields(tc.expected), strings.Fields(tc.unsound)}
		v := clusterOf(tc.nodes).judge(1, 3, claims, h, move{tc.from, tc.to})
		if strings.Join(v.copyTo, " ") != tc.copyTo || strings.Join(v.deleteFrom, " ") != tc.deleteFrom {
			t.Errorf("%s: got %+v, want copies to %q and deletes from %q", tc.name, v, tc.copyTo, tc.deleteFrom)
		}
	}
}

func TestMostEndangeredBlocksAreCopiedFirst(t *testing.T) {
	var census tally
	for block, replicas := range []int{3, 2, 1, 2} {
		census.plan(uint64(block), verdict{copyTo: []string{"a1"}}, replicas)
	}
	tr := newTracker()
	tr.setWork(census.work(clusterOf("a1")))
	if got := tr.nextWork("a1", 3, 0).copies; !slices.Equal(got, []uint64{2, 1, 3}) {
		t.Fatalf("got %v", got)
	}
	tr.dropCopies("a1", 3, []uint64{1})
	if got := tr.nextWork("a1", 9, 0).copies; !slices.Equal(got, []uint64{2, 3, 0}) {
		t.Fatalf("after one was done, got %v", got)
	}
}

func TestAGapInReportsNeedsAFullOne(t *testing.T) {
	tr := newTracker()
	for _, step := range []struct {
		id, previous, block uint64
		taken               bool
		want                []uint64
	}{
		{id: 1, previous: 9, block: 1},
		{id: 2, block: 2, taken: true, want: []uint64{2}},
		{id: 3, previous: 2, block: 3, taken: true, want: []uint64{2, 3}},
		{id: 5, previous: 4, block: 5, want: []uint64{2, 3}},
		{id: 6, block: 6, taken: true, want: []uint64{6}},
	} {
		taken := tr.record("a1", &hdfspb.BlockReport{Id: step.id, Previous: step.previous, Replicas: []*hdfspb.Replica{{Block: step.block}}}, time.Now())
		if got := slices.Sorted(slices.Values(tr.reported())); taken != step.taken || !slices.Equal(got, step.want) {
			t.Fatalf("step %+v: taken is %v, and the blocks are %v", step, taken, got)
		}
	}
}

func TestFavouringNodesChangesNoChoice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := clusterOf(rapid.SampledFrom([]string{"a1 a2 a3 a4 a5", "a1 a2 a3 a4 b1", "a1 a2 b1 b2 c1 c2"}).Draw(t, "nodes"))
		ranks, favoured := map[*peer]int{}, []string{}
		for _, p := range c.peers {
			if ranks[p] = rapid.IntRange(unfit, 3).Draw(t, "rank"); ranks[p] < 2 {
				favoured = append(favoured, p.Id)
			}
		}
		rank := func(p *peer) int { return ranks[p] }
		count, seed := rapid.IntRange(1, 4).Draw(t, "count"), rapid.Uint64().Draw(t, "seed")
		if got, want := c.extend(nil, count, seed, rank, favoured...), c.extend(nil, count, seed, rank); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", idsOf(got), idsOf(want))
		}
	})
}

func TestOldReplicasStayUntilTheHomeHasEveryBlock(t *testing.T) {
	c, claim := clusterOf("a1 a2 a3 a4"), &hdfspb.Claim{Dir: "/r", Nodes: []string{"a4", "a2", "a3"}}
	deletes := func(holders ...string) []uint64 {
		census := tally{arriving: map[string]bool{}}
		for id, nodes := range holders {
			v := c.judge(uint64(id), 3, []*hdfspb.Claim{claim}, holdings{sound: strings.Fields(nodes)}, move{})
			v.claims = []*hdfspb.Claim{claim}
			census.plan(uint64(id), v, 3)
		}
		return census.work(c)["a1"].deletes
	}
	if got := deletes("a1 a2 a3 a4", "a1 a2 a3"); len(got) > 0 {
		t.Errorf("with a block still to come, the old node loses %v", got)
	}
	if got := deletes("a1 a2 a3 a4", "a1 a2 a3 a4"); len(got) != 2 {
		t.Errorf("with both blocks at home, the old node loses %v", got)
	}
}
