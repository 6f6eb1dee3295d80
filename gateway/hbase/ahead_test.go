package hbase_test

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/internal/pb/hbasepb"
)

// reading is a scanner on a connection with cell blocks, as only those read ahead.
type reading struct {
	*peer
	id   *uint64
	seq  uint64
	rows []string
}

func startReading(t *testing.T, rows, valueBytes int) (p *peer, region *hbasepb.RegionSpecifier, keys []string) {
	c, plain := start(t)
	for i := range rows {
		keys = append(keys, fmt.Sprintf("%03d", i))
		check(t, c.Client().Table("t").Put(t.Context(), []byte(keys[i]), client.Cell{Family: "f", Value: make([]byte, valueBytes)}))
	}
	return dial(t, c.Gateways(0).HBase, &hbasepb.ConnectionHeader{Service: "ClientService", Codec: keyValueCodec}), plain.locate(""), keys
}

func (r *reading) ask(request *hbasepb.ScanRequest) (more bool, err error) {
	r.t.Helper()
	if request.Scan == nil {
		request.Scanner, request.Seq = r.id, new(r.seq)
		r.seq++
	}
	var response hbasepb.ScanResponse
	if err := r.call("Scan", request, &response); err != nil {
		return false, err
	} else if request.Scan != nil {
		r.id = response.Scanner
	}
	for block := r.block; len(block) > 0; block = block[4+binary.BigEndian.Uint32(block):] {
		r.rows = append(r.rows, string(block[14:][:binary.BigEndian.Uint16(block[12:])]))
	}
	return response.GetMore(), nil
}

func (r *reading) must(request *hbasepb.ScanRequest) bool {
	r.t.Helper()
	more, err := r.ask(request)
	check(r.t, err)
	return more
}

func TestReadingAheadSkipsAndRepeatsNoRow(t *testing.T) {
	p, region, keys := startReading(t, 50, 40<<10)
	for _, reversed := range []bool{false, true} {
		r := &reading{peer: p}
		more := r.must(&hbasepb.ScanRequest{Region: region, Scan: &hbasepb.Scan{Reversed: reversed}, Rows: new(uint32(3))})
		for i := uint32(0); more; i++ {
			r.must(&hbasepb.ScanRequest{Rows: new(uint32(0)), Renew: i%2 == 0})
			more = r.must(&hbasepb.ScanRequest{Rows: new(3 + i/3)})
		}
		if reversed {
			slices.Reverse(r.rows)
		}
		if !slices.Equal(r.rows, keys) {
			t.Errorf("reversed %t: got %q", reversed, r.rows)
		}
	}

	for _, last := range []*hbasepb.ScanRequest{{Rows: new(uint32(2))}, {Rows: new(uint32(3)), Limit: 1}, {Close: true}} {
		r := &reading{peer: p}
		r.must(&hbasepb.ScanRequest{Region: region, Scan: &hbasepb.Scan{}, Rows: new(uint32(3))})
		r.must(&hbasepb.ScanRequest{Rows: new(uint32(3))})
		if _, err := r.ask(last); last.Close {
			check(t, err)
		} else {
			wantError(t, err, "ScannerReset", "open the scan again")
		}
		_, err := r.ask(&hbasepb.ScanRequest{Rows: new(uint32(3))})
		if wantError(t, err, "UnknownScanner", ""); !slices.Equal(r.rows, keys[:6]) {
			t.Errorf("with %v: got %q", last, r.rows)
		}
	}
}

func TestPagesReadAheadAreBoundedThoughRowsExceedThem(t *testing.T) {
	p, region, _ := startReading(t, 4, 900<<10)
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	before := heap()
	for range 150 {
		r := &reading{peer: p}
		r.must(&hbasepb.ScanRequest{Region: region, Scan: &hbasepb.Scan{MaxBytes: 1 << 10}})
		r.must(&hbasepb.ScanRequest{})
	}
	if grown := heap() - before; grown > 64<<20 {
		t.Errorf("idle scanners hold %d MB", grown>>20)
	}
}
