package hbase

import (
	"bytes"
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stoa-db/stoa/gateway/internal/idiom"
	"github.com/stoa-db/stoa/internal/cell"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/hbasepb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

const ttlTag = 8

var (
	kindOfMarker = map[hbasepb.Mutation_Marker]cell.Kind{
		hbasepb.Mutation_VERSION: cell.DeleteVersion, hbasepb.Mutation_COLUMN: cell.DeleteColumn,
		hbasepb.Mutation_FAMILY: cell.DeleteFamily, hbasepb.Mutation_FAMILY_VERSION: cell.DeleteFamilyVersion,
	}
	errTwoRows = errs.New(errs.Invalid, "an atomic change and its condition name more than one row; give each row its own")
)

// change is one atomic write, gathered from one or more of HBase's mutations.
type change struct {
	tablepb.Mutation
	cells     []cell.Cell
	reads     bool // it has increments or appends
	appends   bool // so its result may be far larger than itself
	noResults bool // and the client does not want what they come to
	err       error
}

// add takes a mutation's cells from the call's block even if it fails, since the next one's follow them.
func (ch *change) add(c *call, m *hbasepb.Mutation) {
	if m == nil {
		ch.fail(errs.New(errs.Invalid, "an atomic change has an action that is not a put, delete, increment or append; send that by itself"))
		return
	}
	first, timestamp := len(ch.cells), int64(idiom.Latest)
	if ch.onRow(m.Row); m.Timestamp != nil {
		timestamp = *m.Timestamp
	}
	if m.CellsInBlock > 64 {
		ch.fail(c.hold.Grow(c.ctx, int(m.CellsInBlock)*itemBytes))
	}
	if ch.cells == nil {
		ch.cells, c.spareCells = c.spareCells, nil
	}
	if ch.err == nil {
		ch.cells = slices.Grow(ch.cells, cellCount(m, len(c.block)))
	}
	for range m.CellsInBlock {
		kv, rest, ok := cutKeyValue(c.block)
		if c.block = rest; !ok {
			ch.fail(errMalformed)
			return
		}
		ch.onRow(kv.row)
		ch.addCell(m.Type, kv)
	}
	for _, f := range m.Families {
		for _, v := range f.Values {
			kv := keyValue{family: f.Name, qualifier: v.Qualifier, value: v.Value, tags: v.Tags, timestamp: idiom.Latest}
			if v.Timestamp != nil {
				kv.timestamp = *v.Timestamp
			} else if m.Type == hbasepb.Mutation_PUT {
				kv.timestamp = timestamp
			}
			if v.Marker != nil || m.Type == hbasepb.Mutation_DELETE {
				kv.kind = cmp.Or(kindOfMarker[v.GetMarker()], cell.DeleteVersion)
			}
			ch.addCell(m.Type, kv)
		}
	}
	switch m.Type {
	case hbasepb.Mutation_PUT:
	case hbasepb.Mutation_DELETE:
		if len(ch.cells) == first {
			ch.cells = append(ch.cells, cell.Cell{Kind: cell.DeleteFamily}.At(timestamp))
		}
	case hbasepb.Mutation_INCREMENT, hbasepb.Mutation_APPEND:
		if ch.reads && !proto.Equal(ch.Time, timeRange(m.Time)) {
			ch.fail(errs.New(errs.Invalid, "the increments and appends of one atomic change have different time ranges; give them the same"))
		}
		ch.cells = ch.cells[:first+len(idiom.LastOfEachColumn(ch.cells[first:]))]
		ch.reads, ch.Time, ch.Id = true, timeRange(m.Time), cmp.Or(m.Nonce, ch.Id)
		ch.appends = ch.appends || m.Type == hbasepb.Mutation_APPEND
	default:
		ch.fail(errMalformed)
	}
	ch.applyAttributes(m.Attributes, ch.cells[first:])
}

// cellCount believes no more than the block could hold.
func cellCount(m *hbasepb.Mutation, blockBytes int) int {
	count := min(max(int(m.CellsInBlock), 0), blockBytes/keyOverhead)
	for _, f := range m.Families {
		count += len(f.Values)
	}
	return count
}

func (ch *change) fail(err error) { ch.err = cmp.Or(ch.err, err) }

func (ch *change) onRow(row []byte) {
	if ch.Row == nil {
		ch.Row = row
	} else if row != nil && !bytes.Equal(ch.Row, row) {
		ch.fail(errTwoRows)
	}
}

func (ch *change) addCell(in hbasepb.Mutation_Type, kv keyValue) {
	if len(kv.family) == 0 { // to Stoa, a marker with none would span the row
		ch.fail(errs.New(errs.UnknownFamily, "a cell has no family; name one"))
	}
	if ch.err != nil {
		return
	}
	c := cell.Cell{Qualifier: kv.qualifier, Value: kv.value, Kind: kv.kind}.At(kv.timestamp)
	if n := len(ch.cells); n > 0 && ch.cells[n-1].Family == string(kv.family) {
		c.Family = ch.cells[n-1].Family
	} else {
		c.Family = string(kv.family)
	}
	switch {
	case in == hbasepb.Mutation_INCREMENT:
		c.Kind = cell.Increment
	case in == hbasepb.Mutation_APPEND:
		c.Kind = cell.Append
	case c.Kind == cell.DeleteVersion:
		c.Kind, c.Value = cell.DeleteLatest, nil // which is the same if it has a timestamp
	case c.Kind.SpansFamily():
		c.Qualifier, c.Value = nil, nil
	case c.Kind.IsMarker():
		c.Value = nil
	}
	// A tag is u16(length) u8(type) value.
	if len(kv.tags) == 2+1+8 && kv.tags[2] == ttlTag {
		idiom.SetTTL(&c, kv.tags[3:])
	} else if len(kv.tags) > 0 {
		ch.fail(idiom.ErrLabels)
	}
	ch.cells = append(ch.cells, c)
}

func (ch *change) applyAttributes(attributes []*hbasepb.Pair, cells []cell.Cell) {
	for _, a := range attributes {
		if ch.fail(idiom.ApplyAttribute(a.Name, a.Value, cells)); string(a.Name) == "_rr_" {
			ch.noResults = idiom.IsFalse(a.Value)
		}
	}
}

// finish checks the change, and sets all of its Mutation.
func (ch *change) finish(c *call, condition *hbasepb.Condition) error {
	if condition != nil {
		ch.onRow(condition.Row)
		var err error
		ch.Condition, err = c.condition(condition)
		ch.fail(err)
	}
	if ch.fail(cell.Check(ch.Row, ch.cells)); ch.err != nil {
		return ch.err
	}
	size := 0
	for i := range ch.cells {
		size += ch.cells[i].Size()
	}
	ch.Cells, ch.cells, c.spareCells = cell.AppendCells(make([]byte, 0, size), ch.cells), nil, ch.cells[:0]
	return nil
}

func (c *call) condition(m *hbasepb.Condition) (_ *tablepb.Condition, err error) {
	condition := &tablepb.Condition{Family: string(m.Family), Qualifier: m.Qualifier, Op: opOf(m.Op), Time: timeRange(m.Time)}
	if m.Filter != nil {
		condition.Filter, err = c.encodeFilter(m.Filter)
		return condition, err
	}
	condition.Value, err = c.comparedBytes(m.Comparator)
	return condition, err
}

// result is the answer to a change. Its cells go in the message, since they come too late for a batch's block.
func (ch *change) result(outcome *tablepb.Outcome) (_ *hbasepb.Result, err error) {
	result := new(hbasepb.Result)
	if err = errs.Decode(outcome.GetError()); err == nil && len(outcome.GetCells()) > 0 && !ch.noResults {
		result.Cells, err = cellMessages(ch.Row, outcome.Cells)
	}
	return result, err
}
