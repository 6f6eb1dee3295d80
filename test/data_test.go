package test

import (
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/mapred"
	"github.com/stoa-db/stoa/test/peer"
)

var loadRows = flag.Int("rows", 300_000, "rows of 1 KB for TestALoadedTableSpreadsAndIsScannedLocally")

func TestWeatherFromImportToJob(t *testing.T) {
	p := startProcesses(t, "n1", "n2", "n3")
	t.Run("sample", func(t *testing.T) { tryWeather(t, p, "sample", p.Stoa("", "sample"), 0) })
	t.Run("observations", func(t *testing.T) {
		data, err := os.ReadFile("../../shared/data/weather.csv")
		if err != nil {
			t.Skipf("NOAA's observations are not beside the checkout: %v", err)
		}
		tryWeather(t, p, "weather", string(data), 2922)
	})
}

// tryWeather compares what Stoa makes of a file with what the file says. WantRows may be zero for any number.
func tryWeather(t *testing.T, p *peer.Stoa, table, file string, wantRows int) {
	records, err := csv.NewReader(strings.NewReader(file)).ReadAll()
	check(t, err)
	header, records := records[0], records[1:]
	if wantRows != 0 && len(records) != wantRows {
		t.Fatalf("the file has %d rows, want %d", len(records), wantRows)
	}
	field := func(record []string, name string) string { return record[slices.Index(header, name)] }
	p.Stoa(file, "import", table, "-", "--key", "location,date", "--create")

	if got := p.Stoa("", "job", "run", "rowcount", table); got != fmt.Sprintln(len(records)) {
		t.Errorf("rowcount printed %q for %d rows", got, len(records))
	}
	scanned := map[string]bool{}
	for line := range strings.Lines(p.Stoa(fmt.Sprintf("scan '%s'\n", table), "shell", "-n")) {
		if cell, rest, ok := strings.Cut(line, ", timestamp="); ok {
			_, value, _ := strings.Cut(rest, ", value=")
			scanned[strings.Join(strings.Fields(cell+" "+value), " ")] = true
		}
	}
	hottest := map[string]float64{}
	for _, record := range records {
		for i, name := range header {
			if cell := fmt.Sprintf("%s|%s column=d:%s %s", field(record, "location"), field(record, "date"), name, record[i]); !scanned[cell] {
				t.Fatalf("the shell did not print %s", cell)
			}
		}
		temp, err := strconv.ParseFloat(field(record, "temp_max"), 64)
		check(t, err)
		year := field(record, "date")[:4]
		if best, seen := hottest[year]; !seen || temp > best {
			hottest[year] = temp
		}
	}
	if len(scanned) != len(records)*len(header) {
		t.Errorf("the shell printed %d cells, want %d", len(scanned), len(records)*len(header))
	}
	want := ""
	for _, year := range slices.Sorted(maps.Keys(hottest)) {
		want += fmt.Sprintf("%s\t%.1f\n", year, hottest[year])
	}
	if got, stderr, err := p.Run("", "mapred/examples/maxtemp", table); got != want {
		t.Errorf("maxtemp printed\n%swant\n%s%v %s", got, want, err, stderr)
	}
}

func TestALoadedTableSpreadsAndIsScannedLocally(t *testing.T) {
	for _, names := range [][]string{{"n1", "n2", "n3"}, {"n1", "n2", "n3", "n4", "n5", "n6"}} {
		t.Run(fmt.Sprint(len(names), " nodes"), func(t *testing.T) {
			p := startProcesses(t, names[0], names[1:]...)
			// The bench fails on any client error, and creates its table with one region.
			t.Log(p.Stoa("", "bench", "--workloads", "load", "--rows", fmt.Sprint(*loadRows), "--batch", "100", "--callers", "8", "--table", "big", "--keep"))
			status := p.Settle()
			regions := map[string]int{}
			for _, r := range status.Regions {
				regions[r.Node]++
			}
			if t.Logf("regions by node: %v; blocks: %+v", regions, status.Blocks); len(regions) != len(names) {
				t.Errorf("the table is on %d of %d nodes", len(regions), len(names))
			}
			expectLocal(t, p, "at first")
			if len(names) == 6 {
				tryLocality(t, p)
			}
			p.AwaitCleanFsck()
			report, err := p.DB.Admin().Check(t.Context())
			if check(t, err); report.Replicas < 3*report.Blocks {
				t.Errorf("%d blocks have %d replicas", report.Blocks, report.Replicas)
			}
		})
	}
}

func countBig(t *testing.T, p *peer.Stoa, when string, opts ...mapred.Option) (remoteShare float64) {
	t.Helper()
	e, err := mapred.RowCount(t.Context(), p.DB, mapred.Table{Name: "big"}, opts...)
	check(t, err)
	defer e.Close()
	job, err := e.Wait()
	if check(t, err); int(job.InputRecords) != *loadRows || job.LocalBytes+job.RemoteBytes < int64(*loadRows)*1000 {
		t.Errorf("%s, rowcount found %d of %d rows", when, job.InputRecords, *loadRows)
	}
	t.Logf("%s, rowcount read %d MB locally and %d MB over the network", when, job.LocalBytes>>20, job.RemoteBytes>>20)
	return job.RemoteShare()
}

func expectLocal(t *testing.T, p *peer.Stoa, when string) {
	t.Helper()
	if share := countBig(t, p, when); share >= 0.05 {
		t.Errorf("%s, %.1f%% of the input was remote", when, 100*share)
	}
}

// tryLocality does not wait for blocks to follow their regions.
func tryLocality(t *testing.T, p *peer.Stoa) {
	table := p.DB.Table("big")
	for _, key := range []string{"user25", "user45", "user65", "user85"} {
		check(t, p.DB.Admin().Split(t.Context(), "big", []byte(key)))
		moveRegionAt(t, p.DB, table, []byte(key))
	}
	// A task may lose its replicas while it reads, as the last block reaches the region's new node.
	countBig(t, p, "while blocks follow")
	peer.Eventually(t, func() error {
		before := p.Settle()
		time.Sleep(3 * time.Second) // in which a copy to a companion would end
		now := p.Settle()
		if slices.ContainsFunc(now.Regions, func(r client.RegionStatus) bool { return r.Locality < 1 }) ||
			!slices.EqualFunc(before.Nodes, now.Nodes, func(a, b client.NodeStatus) bool { return a.Replicas == b.Replicas }) {
			return errors.New("blocks have not followed their regions")
		}
		return nil
	})
	expectLocal(t, p, "after splits and moves")
	most := 0.0
	for try := 0; try < 5 && most < 0.05; try++ { // chance may be kind once
		most = countBig(t, p, "placed anywhere", mapred.Anywhere())
	}
	if most < 0.05 {
		t.Error("the check passes wherever tasks run")
	}
	p.Kill("n4")
	expectLocal(t, p, "after a failover")
	p.Restart("n4")
}
