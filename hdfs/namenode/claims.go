package namenode

import (
	"path"
	"slices"
	"strings"

	"github.com/stoa-db/stoa/hdfs/internal/block"
	"github.com/stoa-db/stoa/internal/consensus"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

// Claim gives dir, made if missing, to the owner of epoch: from now on only
// requests that carry that claim may change it. The last owner's open files are
// removed, except logs, which wait to be sealed.
//
// Unless home is empty, dir's blocks are kept on that node and two companions.
func (ns *Namespace) Claim(at consensus.Stamp, dir string, epoch uint64, home string) error {
	dir, err := cleanPath(dir)
	if err != nil {
		return err
	}
	made, err := ns.mkdirAll(maker{Stamp: at}, dir, dirMode)
	if err != nil {
		return err
	}
	old := ns.claims.Get(dir)
	previous := old.GetNodes()
	if len(previous) == 0 {
		previous = ns.dirs.Get(idKey(made.Dir)).GetSourceNodes()
	}
	claim := &hdfspb.Claim{Dir: dir, Epoch: epoch, Nodes: ns.rehome(previous, home)}
	ns.setClaim(claim)
	if old == nil || old.Epoch != epoch {
		for _, b := range ns.open.Values("") {
			if !b.Log && ns.claimOver(ns.dirPath(b.Dir)) == claim {
				ns.drop(slot{b.Dir, b.Name})
			}
		}
	}
	return nil
}

func (ns *Namespace) setClaim(claim *hdfspb.Claim) {
	ns.claims.Set(claim.Dir, claim)
	ns.version.Add(1)
}

// rehome puts home before the previous nodes. If one of those must go, it is the
// one with most claims, unless the rest would then share a rack.
func (ns *Namespace) rehome(previous []string, home string) []string {
	if home == "" {
		return nil
	}
	nodes := append([]string{home}, without(ns.staying(previous), home)...)
	if len(nodes) <= block.DefaultReplication {
		return nodes
	}
	load := ns.claimsPerNode
	leavers := slices.Clone(nodes[1:])
	slices.SortStableFunc(leavers, func(a, b string) int { return load[b] - load[a] })
	offRack := func(id string) bool { return ns.nodes.Get(id).GetRack() != ns.nodes.Get(home).GetRack() }
	for _, leaver := range leavers {
		if rest := without(nodes, leaver); slices.ContainsFunc(rest, offRack) {
			return rest
		}
	}
	return without(nodes, leavers[0])
}

func without(ids []string, id string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(other string) bool { return other == id })
}

func (ns *Namespace) countClaim(claim *hdfspb.Claim, sign int) {
	for _, id := range claim.Nodes {
		if ns.claimsPerNode[id] += sign; ns.claimsPerNode[id] == 0 {
			delete(ns.claimsPerNode, id)
		}
	}
}

func (ns *Namespace) allClaims() []*hdfspb.Claim { return ns.claims.Values("") }

// Home returns the ids of the nodes that are meant to hold a claimed
// directory's blocks, its home first.
func (ns *Namespace) Home(dir string) []string {
	return slices.Clone(ns.claims.Get(path.Clean(dir)).GetNodes())
}

// claimOver returns the innermost claim at or above p, or nil.
func (ns *Namespace) claimOver(p string) *hdfspb.Claim {
	for ; ; p = path.Dir(p) {
		if claim := ns.claims.Get(p); claim != nil || p == "/" {
			return claim
		}
	}
}

// claimsWithin returns the claims at and under p.
func (ns *Namespace) claimsWithin(p string) []*hdfspb.Claim {
	claims := ns.claims.Values(strings.TrimSuffix(p, "/") + "/")
	if claim := ns.claims.Get(p); claim != nil {
		claims = append(claims, claim)
	}
	return claims
}

// fence fails unless a request that carries a claim, or nil, may change paths.
func (ns *Namespace) fence(carried *hdfspb.Claim, paths ...string) error {
	var held *hdfspb.Claim
	if carried != nil {
		if held = ns.claims.Get(path.Clean(carried.Dir)); held == nil || held.Epoch != carried.Epoch {
			return errs.New(errs.Fenced, "the claim on %s at epoch %d has ended", carried.Dir, carried.Epoch)
		}
	}
	for _, p := range paths {
		if claim := ns.claimOver(p); claim != nil && claim != held {
			return errs.New(errs.Fenced, "%s belongs to the owner of %s at epoch %d", p, claim.Dir, claim.Epoch)
		}
	}
	return nil
}

func (ns *Namespace) applyCompanions(_ consensus.Stamp, cmd *hdfspb.CompanionsCommand) error {
	for _, claim := range cmd.Claims {
		if old := ns.claims.Get(claim.Dir); len(old.GetNodes()) > 0 && old.Epoch == claim.Epoch && old.Nodes[0] == claim.Nodes[0] {
			ns.setClaim(claim)
		}
	}
	return nil
}
