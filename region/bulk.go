package region

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/golang/snappy"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region/store"
)

// pieceVersion is the first byte of the file of a piece. The rest is a block of rows, compressed.
const pieceVersion = 1

// EncodePiece returns the file for a block of distinct rows in key order. It reuses buf.
func EncodePiece(buf, rows []byte) []byte {
	buf = slices.Grow(append(buf[:0], pieceVersion), snappy.MaxEncodedLen(len(rows)))
	return buf[:1+len(snappy.Encode(buf[1:cap(buf)], rows))]
}

func (r *region) readPiece(p *tablepb.Piece) (b store.Bulk, size int, _ error) {
	data, err := r.inc.cfg.Files.ReadFile(r.inc.ctx, p.File)
	if err != nil {
		return b, 0, err
	} else if len(data) == 0 || data[0] != pieceVersion {
		return b, 0, errs.New(errs.Corrupt, "%s has a format that this build does not know; upgrade this node", p.File)
	}
	if data, err = snappy.Decode(nil, data[1:]); err == nil {
		b, err = r.store.Select(data, p.Start, p.End)
	}
	return b, len(data), err
}

// PiecesBefore returns r's pieces of the loads that were committed before a snapshot was asked
// for. It takes in those and no others first, so a snapshot has each load wholly or not at all.
func PiecesBefore(r *tablepb.Region, snapshot uint64) []*tablepb.Piece {
	return slices.DeleteFunc(slices.Clone(r.Pieces), func(p *tablepb.Piece) bool { return p.Load > snapshot })
}

func (r *region) lacks(p *tablepb.Piece) bool { return !r.taken[p.Id] }

// takePiece takes in the first of the pieces that is not in yet. It fails only if that ends the incarnation.
func (r *region) takePiece(pieces []*tablepb.Piece) error {
	i := slices.IndexFunc(pieces, r.lacks)
	if i < 0 || time.Now().Before(r.restTill) {
		return nil
	}
	select {
	case r.inc.ingesting <- struct{}{}:
		defer func() { <-r.inc.ingesting }()
	case <-r.wake: // an order must not wait for other regions' pieces
		signal(r.wake)
		return nil
	case <-r.inc.ctx.Done():
		return nil
	}
	began := time.Now()
	bulk, size, failure := r.readPiece(pieces[i])
	if failure == nil {
		var fatal error
		if failure, fatal = r.ingest(pieces[i].Id, bulk); fatal != nil {
			return fatal
		}
	}
	for i := range r.turns { // so that a write which read its row before the ingest is refused
		r.turns[i].Lock()
		defer r.turns[i].Unlock()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var rest time.Duration
	if !r.taken[pieces[i].Id] {
		r.inc.cfg.Logger.Warn("cannot take in part of a bulk load yet", "table", r.table.Name, "region", r.Id, "err", failure)
		rest = 2 * time.Second
	} else if r.written += int64(size); r.heldBack { // writers get as long as they had to wait
		rest = time.Since(began)
	}
	r.loading, r.heldBack, r.restTill = false, false, time.Now().Add(rest)
	time.AfterFunc(rest, func() { signal(r.wake) })
	return nil
}

// ingest leaves writes held back. Raft first learns the numbers that the cells
// will have, so that whoever owns the region next can tell whether they are in.
func (r *region) ingest(piece uint64, bulk store.Bulk) (failure, fatal error) {
	r.mu.Lock()
	r.loading = true
	r.mu.Unlock()
	if err := r.drain(); err != nil {
		return nil, err
	}
	r.flushing.Lock() // so that no sweep takes those numbers for past
	defer r.flushing.Unlock()
	now := r.tick(r.inc.cfg.Now().UnixMilli())
	progress, _, err := r.flushStore()
	if err != nil {
		return nil, err
	}
	progress.Ingest = &tablepb.Ingest{Piece: piece, Seq: progress.Flushed + 1, Row: bulk.Witness}
	if progress.Flushed += bulk.Numbers; bulk.Witness != nil {
		if err := r.recordFlush(progress, 0); err != nil {
			return nil, err
		}
		failure = r.store.Ingest(r.fs.Context(), bulk, progress.Ingest.Seq, now)
		r.mu.Lock()
		r.logged, r.applied = progress.Flushed, progress.Flushed
		r.mu.Unlock()
	}
	return failure, r.settleIngest(progress.Ingest)
}

// settleIngest needs flushing held, and no write since the ingest began. It tells Raft whether that took effect.
func (r *region) settleIngest(ingest *tablepb.Ingest) error {
	err := r.store.CheckUnchanged(ingest.Row, ingest.Seq)
	taken := len(ingest.Row) == 0 || errors.Is(err, errs.RowInterrupted)
	if !taken && err != nil {
		return err
	}
	progress, _, err := r.flushStore()
	if err := cmp.Or(r.fs.Err(), err); err != nil {
		return err
	} else if !taken {
		return r.recordFlush(progress, 0)
	}
	err = r.recordFlush(progress, ingest.Piece)
	r.taken[ingest.Piece] = err == nil
	return err
}
