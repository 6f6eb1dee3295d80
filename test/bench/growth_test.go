//go:build compat

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/test/peer"
)

// cost is one that should not grow with the size of a cluster.
type cost struct {
	what  string
	value float64
}

// growth prints Stoa's costs at some size and at ten times that, each on a new cluster.
func growth(b *testing.B) {
	if !peer.StoaSide.Wanted(b) {
		return
	}
	table := "| Growing | From | Cost | Then | At ten times that |\n|---|---|---|---|---|\n"
	for _, g := range []struct {
		name  string
		size  int
		costs func(s *system, size int) []cost
	}{{"Rows", 100_000, growRows}, {"Regions", 100, growRegions}, {"Clients", 100, growClients}} {
		var costs [2][]cost
		for i, size := range []int{g.size, 10 * g.size} {
			b.Run(fmt.Sprint(g.name, size), func(b *testing.B) {
				stoa := peer.StartStoa(b, "--memory", nodeMemory)
				costs[i] = g.costs(&system{b: b, servers: stoa, stoa: stoa}, size)
			})
		}
		for i, large := range costs[1][:min(len(costs[0]), len(costs[1]))] {
			table += fmt.Sprintf("| %s | %s | %s | %s | %s |\n", g.name, spell(float64(g.size)), large.what, spell(costs[0][i].value), spell(large.value))
		}
	}
	fmt.Print(table)
}

func growRows(s *system, rows int) (costs []cost) {
	for _, w := range []struct{ name, what string }{{"load", "µs to load a row"}, {"c", "µs for a get"}, {"scan", "µs to scan a row"}, {"put", "µs for a put"}} {
		run := func() benchResult {
			return s.stoaBench("--table", "t", "--keep", "--rows", fmt.Sprint(rows), "--splits", "5", "--batch", "100", "--workloads", w.name)[0]
		}
		if w.name == "c" { // it fills the caches
			run()
		}
		before := s.CPU()
		operations := run().Operations
		costs = append(costs, cost{w.what, (s.CPU() - before).Seconds() * 1e6 / operations})
	}
	return costs
}

func (s *system) createTable(regions int) *client.Table {
	schema := client.Schema{Name: "t", Families: []client.FamilySchema{{Name: "d"}}}
	check(s.b, s.stoa.DB.Admin().CreateTable(s.b.Context(), schema, client.HexSplits(regions)...))
	s.stoa.Settle()
	return s.stoa.DB.Table(schema.Name)
}

// perCall returns the servers' µs of CPU for each of some calls.
func (s *system) perCall(calls []func(int64) error) float64 {
	before := s.CPU()
	w := repeat(s.b, *runTime, calls)
	return (s.CPU() - before).Seconds() * 1e6 / w.operations
}

func growRegions(s *system, regions int) []cost {
	memory, began := s.Resident(), time.Now()
	table := s.createTable(regions)
	costs := []cost{{"ms to open one", time.Since(began).Seconds() * 1e3 / float64(regions)}, {"kB for each", float64(s.Resident()-memory) / 1e3 / float64(regions)}}
	var calls []func(int64) error
	for range 64 {
		calls = append(calls, func(n int64) error {
			return table.Put(s.b.Context(), []byte(rowKey(int(n))), client.Cell{Family: "d", Value: []byte(newValue)})
		})
	}
	return append(costs, cost{"µs for a put", s.perCall(calls)})
}

func growClients(s *system, clients int) []cost {
	s.createTable(6)
	memory := s.Resident()
	var calls []func(int64) error
	for range clients {
		s.stoa.Connect()
		table := s.stoa.DB.Table("t")
		calls = append(calls, func(n int64) error {
			_, err := table.Get(s.b.Context(), []byte(rowKey(int(n%1000))))
			return err
		})
	}
	s.perCall(calls) // each connects to every node
	return []cost{{"µs for a get", s.perCall(calls)}, {"kB for each", float64(s.Resident()-memory) / 1e3 / float64(clients)}}
}
