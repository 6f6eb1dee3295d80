package region

import (
	"bytes"
	"encoding/binary"

	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/region/store"
	"github.com/stoa-db/stoa/wal"
)

// loggedEdit is the data of a WAL record. The segment's header has its version.
type loggedEdit struct {
	id writeID
	store.Edit
	outcome *tablepb.Outcome // for its retries; nil unless it has increments or appends
}

// appendFront appends all but the cells, which come last.
func (w loggedEdit) appendFront(dst []byte) []byte {
	for _, field := range [...]uint64{w.id.session, w.id.id, w.id.lowestUnanswered, uint64(w.Time), w.Count} {
		dst = binary.AppendUvarint(dst, field)
	}
	return cell.AppendBytes(cell.AppendBytes(dst, w.outcome.GetCells()), w.Row)
}

func parseLoggedEdit(record wal.Record) (w loggedEdit, err error) {
	var millis uint64
	var sums []byte
	rest, ok := record.Data, true
	for _, field := range [...]*uint64{&w.id.session, &w.id.id, &w.id.lowestUnanswered, &millis, &w.Count} {
		if ok {
			*field, rest, ok = cell.CutUvarint(rest)
		}
	}
	for _, field := range [...]*[]byte{&sums, &w.Row} {
		if ok {
			*field, rest, ok = cell.CutBytes(rest)
		}
	}
	if w.Seq, w.Time, w.Cells = record.Seq, int64(millis), rest; !ok || w.Count == 0 {
		return w, errs.New(errs.Corrupt, "write %d of region %d is malformed", record.Seq, record.Region)
	}
	if len(sums) > 0 {
		w.outcome = &tablepb.Outcome{Cells: bytes.Clone(sums)}
	}
	return w, nil
}
