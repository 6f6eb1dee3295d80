package hbase

import (
	"bytes"
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stoa-db/stoa/gateway/internal/idiom"
	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb/hbasepb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region"
)

const (
	defaultPageBytes = 2 << 20
	// A scan that finds nothing answers after this long, so that it shares the region server's goroutines.
	heartbeatAfter = 250 * time.Millisecond
)

// source is the rest of a scan in one region.
type source interface {
	// page is region.Server.Scan, and moves on past what it returns.
	page(ctx context.Context, dst []byte, maxRows uint64, maxBytes uint32) (*tablepb.Reply, error)
}

func boundsOf(scan *hbasepb.Scan) idiom.Bounds {
	b := idiom.Bounds{
		Start: bytes.Clone(scan.Start), Stop: bytes.Clone(scan.Stop), Reversed: scan.Reversed,
		IncludeStart: scan.IncludeStart == nil || *scan.IncludeStart, IncludeStop: scan.GetIncludeStop(),
	}
	if scan.IncludeStop == nil && bytes.Equal(b.Start, b.Stop) { // an old way to write a get
		b.IncludeStop = true
	}
	return b
}

// regionScan holds nothing of its region between pages, unless one ends inside a row.
type regionScan struct {
	regions *region.Server
	call    *tablepb.Call
}

func (c *call) newRegionScan(spec *hbasepb.RegionSpecifier, scan *hbasepb.Scan, query *tablepb.Query) (source, error) {
	b := boundsOf(scan)
	keys := b.Range()
	rest := &tablepb.Scan{Start: keys.Start, End: keys.End, Reversed: b.Reversed}
	// A client that has shown pieces of a row opens the scan again at that row, and joins on what follows.
	if scan.ReadPoint != 0 && b.IncludeStart && (scan.ShowsPartials || scan.Batch > 0) {
		rest.BegunRow, rest.ReadPoint = b.Start, scan.ReadPoint
	}
	id, err := c.localRegion(spec)
	return &regionScan{c.cfg.Regions, &tablepb.Call{Region: id, Scan: rest, Query: query}}, err
}

func (r *regionScan) page(ctx context.Context, dst []byte, maxRows uint64, maxBytes uint32) (*tablepb.Reply, error) {
	rest := r.call.Scan
	start, end := rest.Start, rest.End
	rest.MaxRows, rest.MaxBytes = maxRows, maxBytes
	reply, err := r.regions.Scan(identity.From(ctx), dst, r.call)
	if err != nil {
		return nil, err
	}
	if rest.Start, rest.End = reply.Resume, end; rest.Reversed {
		rest.Start, rest.End = start, reply.Resume
	}
	rest.FilterState, rest.RowCursor, rest.BegunRow = reply.FilterState, reply.RowCursor, nil
	return reply, nil
}

func (c *call) scan(req *hbasepb.ScanRequest) error {
	if err := c.unsent.CheckRoom(); err != nil {
		return err
	}
	s, err := c.scannerFor(req)
	switch {
	case err != nil:
		return err
	case s == nil:
		c.replyAtOnce(new(hbasepb.ScanResponse), nil)
	case s.ofMeta:
		c.workers.Go(func() {
			ctx, cancel := c.deadline()
			defer cancel()
			c.advance(ctx, s, req)
		})
	default:
		c.later(func() { c.advance(c.ctx, s, req) })
	}
	return nil
}

// scannerFor takes a scanner out of use by other calls, or opens one. It returns none if there is nothing to read.
func (c *call) scannerFor(req *hbasepb.ScanRequest) (*scanner, error) {
	if req.Scanner == nil {
		return c.openScanner(req)
	}
	s := c.scanners.take(*req.Scanner, c.peer.Caller)
	switch {
	case req.Close && req.GetRows() == 0:
		return nil, nil
	case s == nil:
		return nil, throw(classUnknownScanner, errs.New(errs.NotFound, "the scanner has ended or was idle too long; open the scan again"))
	case req.Seq != nil && *req.Seq != s.seq:
		return nil, throw(classOutOfOrder, errs.New(errs.Invalid, "the scanner expected call %d and got %d; open the scan again", s.seq, *req.Seq))
	case req.Seq != nil:
		s.seq++
	}
	if req.Renew {
		c.scanners.put(s)
		return nil, nil
	}
	return s, nil
}

func (c *call) openScanner(req *hbasepb.ScanRequest) (*scanner, error) {
	scan := req.Scan
	if scan == nil {
		return nil, errMalformed
	}
	query, err := c.query(scan, scan.FamilyLimit)
	if err != nil {
		return nil, err
	}
	query.Raw = slices.ContainsFunc(scan.Attributes, func(a *hbasepb.Pair) bool { return idiom.AsksRaw(a.Name, a.Value) })
	s := &scanner{owner: c.peer.Caller, id: rand.Uint64() >> 1, ofMeta: isMeta(req.Region), batch: int(scan.Batch), wantsCursor: scan.WantsCursor, pageBytes: defaultPageBytes}
	if s.weight = 2 * len(c.param); scan.MaxBytes > 0 {
		s.pageBytes = uint32(min(scan.MaxBytes, region.MaxPageBytes))
	}
	if s.ofMeta {
		s.weight += metaScanBytes
		s.source, err = c.newMetaScan(boundsOf(scan), query)
	} else {
		s.source, err = c.newRegionScan(req.Region, scan, query)
	}
	return s, err
}

// advance answers with the scanner's next rows, and keeps it if more may be asked for.
func (c *call) advance(ctx context.Context, s *scanner, req *hbasepb.ScanRequest) {
	response := &hbasepb.ScanResponse{Scanner: &s.id, LeaseMillis: uint32(scannerLease.Milliseconds()), More: yes, MoreInRegion: yes}
	rows := uint64(req.GetRows())
	if req.Rows == nil && !req.Close {
		rows = 1
	}
	if rows = min(rows, cmp.Or(uint64(req.Limit), rows)); rows > 0 {
		if err := c.fill(ctx, s, req, rows, response); err != nil {
			if req.Scanner != nil && (errs.Transient(err) || errs.KindOf(err) == errs.Internal || errs.KindOf(err) == errs.RowInterrupted) {
				err = throwIf(throw(classScannerReset, err), errs.NotServing, classNotServing)
			}
			c.reply(nil, err)
			return
		}
	}
	if *response.More && *response.MoreInRegion && !req.Close {
		// Many clients stop after a first page, and one with a limit asks for fewer rows each time.
		if req.Scanner != nil && req.Limit == 0 && !s.ofMeta && len(c.cells) >= worthReadingAhead && c.scanners.hasRoom() {
			defer s.planAhead(ctx, &c.scanners, rows)()
		}
		c.scanners.put(s)
	}
	c.reply(response, nil)
}

// fill reads until it has something to say: with no rows and no heartbeat, a client would take the region to be finished.
func (c *call) fill(ctx context.Context, s *scanner, req *hbasepb.ScanRequest, maxRows uint64, response *hbasepb.ScanResponse) error {
	for began, cut := time.Now(), false; ctx.Err() == nil; {
		page, buffer, err := s.nextPage(ctx, maxRows)
		if err == nil {
			response.ReadPoint, err = cmp.Or(response.ReadPoint, page.ReadPoint), c.addResults(response, page, s.batch, cut)
		}
		if recycle(buffer, page.GetBlock()); err != nil {
			return throwIf(err, errs.TooLarge, classRowTooBig)
		}
		switch cut = page.RowCursor != 0 && !req.HandlesPartials; {
		case len(page.Resume) == 0 || req.Limit > 0 && page.Rows >= uint64(req.Limit):
			response.More, response.MoreInRegion = no, new(len(page.Resume) > 0 && !page.LeavesRegion)
			return nil
		case page.LeavesRegion:
			response.MoreInRegion = no
			return nil
		case cut:
		case len(page.Block) > 0:
			return nil
		case req.HandlesHeartbeats && time.Since(began) > min(heartbeatAfter, cmp.Or(c.timeout, defaultTimeout)/2):
			if response.Heartbeat = true; s.wantsCursor {
				response.Cursor = &hbasepb.ScanResponse_Cursor{Row: page.Resume}
			}
			return nil
		}
	}
	return ctx.Err()
}

// addResults makes a result of each row of a page, or of each batch of its cells. With join, the first continues the last so far.
func (c *call) addResults(response *hbasepb.ScanResponse, page *tablepb.Reply, batch int, join bool) error {
	for rows := page.Block; len(rows) > 0; join = false {
		key, cells, rest, err := cell.NextSection(rows)
		if err != nil {
			return err
		}
		count, messages, err := c.emit(key, cells)
		if rows = rest; err != nil {
			return err
		} else if c.owed.Load() > maxReplyBytes {
			return errRowTooBig
		}
		if last := len(response.CellCounts) - 1; join && c.hasBlocks {
			count += int(response.CellCounts[last])
			response.CellCounts, response.Partial = response.CellCounts[:last], response.Partial[:last]
		} else if last := len(response.Results) - 1; join {
			messages = append(response.Results[last].Cells, messages...)
			count, response.Results = len(messages), response.Results[:last]
		}
		for count > 0 {
			n := min(count, cmp.Or(batch, count))
			count -= n
			if partial := count > 0 || page.RowCursor != 0; c.hasBlocks {
				response.CellCounts, response.Partial = append(response.CellCounts, uint32(n)), append(response.Partial, partial)
			} else {
				response.Results, messages = append(response.Results, &hbasepb.Result{Cells: messages[:n:n], Partial: partial}), messages[n:]
			}
		}
	}
	return nil
}
