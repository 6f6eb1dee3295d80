package rest

import (
	"cmp"
	"encoding/base64"
	"errors"
	"math"
	"net/http"
	"strconv"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/gateway/internal/cursor"
	"github.com/stoa-db/stoa/gateway/internal/idiom"
)

// scannerModel is the body that opens a scanner.
type scannerModel struct {
	StartRow, EndRow                []byte
	IncludeStartRow, IncludeStopRow lenient[bool]
	Column                          [][]byte
	StartTime, EndTime              lenient[int64]
	MaxVersions                     lenient[int64]
	Batch                           lenient[int64] // cells in each answer
	Limit                           lenient[int64] // rows in all
	Filter                          string         // a filterModel

	Labels      []string
	Caching     lenient[int64] // without effect
	CacheBlocks lenient[bool]  // likewise
}

func (c *call) openScanner() error {
	var model scannerModel
	if err := c.decode(&model, maxModelBody); err != nil {
		return err
	}
	options, err := c.scannerOptions(model)
	if err != nil {
		return err
	}
	bounds := idiom.Bounds{Start: model.StartRow, Stop: model.EndRow, IncludeStart: model.IncludeStartRow.or(true), IncludeStop: model.IncludeStopRow.value}
	s := cursor.New(c.ctx, c.table(), bounds.Range(), options...)
	s.Batch = max(model.Batch.or(math.MaxInt64), 1)
	id, err := c.Cursors.Add(c.ctx, s)
	if err != nil {
		return err
	}
	return c.created(c.name, "scanner", strconv.Itoa(int(id)))
}

// scannerID returns zero, which no scanner has, for a path that names none.
func (c *call) scannerID() int32 {
	id, _ := strconv.ParseInt(c.rest, 10, 32)
	return int32(id)
}

func (c *call) scannerOptions(model scannerModel) (options []client.ReadOption, err error) {
	if len(model.Labels) > 0 {
		return nil, bad("visibility labels are not supported; remove them")
	}
	chosen := idiom.Selection{From: model.StartTime.value, To: model.EndTime.or(math.MaxInt64), Versions: model.MaxVersions.or(math.MaxInt32)}
	for _, column := range model.Column {
		chosen.Columns = append(chosen.Columns, string(column))
	}
	if model.Filter != "" {
		var f filterModel
		if err = c.unmarshal([]byte(model.Filter), &f); err == nil {
			chosen.Filter, err = f.build()
		}
	}
	options = chosen.Options()
	if model.Limit.value > 0 {
		options = append(options, client.Limit(int(model.Limit.value)))
	}
	return options, cmp.Or(err, chosen.Check())
}

func (c *call) readScanner() error {
	format, err := c.accept(jsonType, rawType)
	var rows, cells int64
	if err := cmp.Or(err, c.number("n", &rows), c.number("c", &cells)); err != nil {
		return err
	}
	err = c.Cursors.Use(c.ctx, c.scannerID(), func(s *cursor.Cursor) error {
		if c.r.Method == http.MethodHead {
			return nil
		} else if format == rawType {
			return c.nextValue(s)
		}
		return c.nextCells(s, rows, cmp.Or(max(cells, 0), s.Batch))
	})
	if errors.Is(err, client.ErrTableDisabled) || errors.Is(err, client.ErrRowInterrupted) {
		return refuse(http.StatusGone, "%v", err)
	}
	return err
}

// nextCells answers with up to so many cells and, if rows is positive, up to so many rows.
func (c *call) nextCells(s *cursor.Cursor, rows, cells int64) error {
	return c.cells(func(set *cellSet) error {
		defer s.EndWith(c.ctx)()
		for ; cells > 0; cells-- {
			row, err := s.Peek()
			if !row.Exists() || rows > 0 && set.rows == rows && !set.continues(row.Key) {
				return err
			}
			if err := set.add(row.Key, &row.Cells[0]); err != nil {
				return err
			}
			s.Skip(1)
		}
		return nil
	}, c.noContent)
}

func (c *call) nextValue(s *cursor.Cursor) error {
	stop := s.EndWith(c.ctx)
	row, err := s.Peek()
	if stop(); err != nil {
		return err
	} else if !row.Exists() {
		return c.noContent()
	}
	s.Skip(1)
	c.w.Header().Set("X-Row", base64.StdEncoding.EncodeToString(row.Key))
	c.w.Header().Set("X-Column", base64.StdEncoding.EncodeToString(idiom.AppendColumn(nil, &row.Cells[0])))
	return c.raw(&row.Cells[0])
}

func (c *call) noContent() error {
	c.w.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *call) closeScanner() error {
	if !c.Cursors.Close(c.ctx, c.scannerID()) {
		return cursor.ErrUnknown
	}
	return nil
}
