//go:build compat

package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/stoa-db/stoa/test/peer"
)

// measure names a figure. More is better of a rate, whose unit ends in "/s", and less of anything else.
type measure struct {
	Name   string  `json:"name"`
	Title  string  `json:"title,omitempty"` // none if it is a column of another's row
	Unit   string  `json:"unit"`
	Target float64 `json:"target,omitempty"` // for the ratio
}

func (m measure) cpu() measure     { return measure{Name: m.Name + "-cpu", Unit: "server µs/op"} }
func (m measure) ceiling() measure { return measure{Name: m.Name + "-ceiling", Unit: m.Unit} }

// taken is the measures so far in order, and runs their values.
var (
	taken []measure
	runs  = map[measure]map[peer.Side][]float64{}
)

func (m measure) record(side peer.Side, values ...float64) {
	if runs[m] == nil {
		taken, runs[m] = append(taken, m), map[peer.Side][]float64{}
	}
	runs[m][side] = append(runs[m][side], values...)
	fmt.Fprintf(os.Stderr, "%s %s: %.2f %s\n", side, m.Name, values, m.Unit)
}

func (m measure) values(side peer.Side) []float64 { return runs[m][side] }

// figure is a measure's result.
type figure struct {
	measure
	Stoa     float64   `json:"stoa"` // the medians
	Peer     float64   `json:"peer"`
	Ratio    float64   `json:"ratio"` // above 1 is in Stoa's favour; 0 if a side did not run
	StoaRuns []float64 `json:"stoa_runs"`
	PeerRuns []float64 `json:"peer_runs"`
}

func (m measure) figure() figure {
	f := figure{measure: m, StoaRuns: rounded(m.values(peer.StoaSide)...), PeerRuns: rounded(m.values(peer.HBaseSide)...)}
	if f.Stoa, f.Peer = median(f.StoaRuns), median(f.PeerRuns); f.Stoa > 0 && f.Peer > 0 {
		if f.Ratio = rounded(f.Peer / f.Stoa)[0]; strings.HasSuffix(m.Unit, "/s") {
			f.Ratio = rounded(f.Stoa / f.Peer)[0]
		}
	}
	return f
}

// rounded keeps four digits.
func rounded(values ...float64) []float64 {
	short := make([]float64, len(values))
	for i, v := range values {
		_, _ = fmt.Sscan(fmt.Sprintf("%.4g", v), &short[i]) // it reads what was just printed
	}
	return short
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
