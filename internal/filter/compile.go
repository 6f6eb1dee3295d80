package filter

import (
	"bytes"
	"slices"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/filterpb"
)

// Program is a checked filter. It is immutable, so any number of Drivers may run it at once.
type Program struct {
	part
	vars, marks, notes int

	allOrNothing bool
	tested       [][]byte // in order
}

// WholeRows reports that a row's cells are final only after Driver.EndRow, so none may be sent before.
func (p *Program) WholeRows() bool { return p.has(judgesRows) }

// part is a compiled subtree, with what is known of it beforehand.
type part struct {
	node
	traits
	hinter bool
	// It keeps no cell outside these spans.
	ascending, descending, columns spans
}

// traits are had by a tree if any of its nodes has them.
type traits uint8

const (
	judgesRows   traits = 1 << iota // it needs prune and rejectsRow
	watchesCells                    // a cell that is not kept can change what happens to later ones
	watchesRows                     // so can a row with no cell kept
	changesValues
)

func (t traits) has(some traits) bool { return t&some != 0 }

// Compile checks a filter, and fails with errs.Invalid or errs.TooLarge. The message must not change afterwards.
func Compile(m *filterpb.Filter) (*Program, error) {
	var b compiler
	root := b.compile(m, place{})
	if b.err == nil { // only now is the recursion of SizeVT bounded
		b.within(m.SizeVT(), MaxBytes, "bytes")
	}
	if b.err != nil {
		return nil, b.err
	}
	p := &Program{part: root, vars: b.vars, marks: b.marks, notes: b.notes}
	p.tested, p.allOrNothing = testedColumns(root.node)
	return p, nil
}

// compiler keeps its first error. What it builds after that is never run.
type compiler struct {
	vars, marks, notes      int
	filters, items, regexes int
	err                     error
}

// place is where in the tree a filter is.
type place struct {
	heading
	depth   int
	skipped bool // under a Skip
}

func (b *compiler) newVar() varID   { b.vars++; return varID(b.vars - 1) }
func (b *compiler) newMark() markID { b.marks++; return markID(b.marks - 1) }
func (b *compiler) newNote() noteID { b.notes++; return noteID(b.notes - 1) }

func (b *compiler) require(ok bool, format string, args ...any) {
	if !ok && b.err == nil {
		b.err = errs.New(errs.Invalid, format, args...)
	}
}

// within enforces a limit, and reports whether all is well so far.
func (b *compiler) within(count, limit int, what string) bool {
	if count > limit && b.err == nil {
		b.err = tooMany(limit, what)
	}
	return b.err == nil
}

// counted returns items, or nothing if there are now too many.
func counted[T any](b *compiler, items []T) []T {
	if b.items += len(items); !b.within(b.items, MaxItems, itemNames) {
		return nil
	}
	return items
}

func (b *compiler) count(n int64, what string) int64 {
	b.require(n >= 0, "%s is %d; give zero or more", what, n)
	return n
}

func leaf(n node, t traits) part {
	return part{node: n, traits: t, ascending: everything, descending: everything, columns: everything}
}

func (p part) hinting() part             { p.hinter = true; return p }
func (p part) inRows(rows spans) part    { p.ascending, p.descending = rows, rows; return p }
func (p part) inColumns(some spans) part { p.columns = some; return p }

func (b *compiler) compile(m *filterpb.Filter, at place) part {
	b.filters++
	at.depth++
	if !b.within(at.depth, MaxDepth, levelNames) || !b.within(b.filters, MaxFilters, "filters") {
		return leaf(passive{}, 0)
	}
	switch k := m.GetKind().(type) {
	case *filterpb.Filter_All:
		l, p := b.list(k.All.GetFilters(), at, intersect)
		if len(l.members) > 0 {
			p.node = &allOf{l}
		}
		return p
	case *filterpb.Filter_Any:
		l, p := b.list(k.Any.GetFilters(), at, unite)
		if len(l.members) > 0 {
			p.node = &anyOf{l, b.newNote()}
		}
		if p.has(judgesRows) {
			p.traits |= watchesRows // the row at which a member finishes decides how it judges the next
		}
		return p
	case *filterpb.Filter_Skip:
		at.wrapped, at.skipped = true, true
		inner := b.compile(k.Skip, at)
		return leaf(&skip{inner: inner.node, failed: b.newVar()}, inner.traits|judgesRows|watchesCells)
	case *filterpb.Filter_While:
		at.wrapped = true
		inner := b.compile(k.While, at)
		return leaf(&while{inner: inner.node, failed: b.newMark()}, inner.traits|judgesRows|watchesCells|watchesRows)

	case *filterpb.Filter_Row:
		c := b.comparison(k.Row)
		return leaf(&rowCompare{rowGate{closed: b.newVar()}, c}, 0).inRows(c.within)
	case *filterpb.Filter_Family:
		return leaf(&familyCompare{comparison: b.comparison(k.Family)}, 0)
	case *filterpb.Filter_Qualifier:
		c := b.comparison(k.Qualifier)
		return leaf(&qualifierCompare{comparison: c}, 0).inColumns(c.within)
	case *filterpb.Filter_Value:
		return leaf(&valueCompare{comparison: b.comparison(k.Value)}, 0)
	case *filterpb.Filter_ColumnValue:
		t := columnTestOf(k.ColumnValue, b.comparison(k.ColumnValue.GetComparison()))
		return leaf(&columnValue{t, b.newVar()}, 0).inColumns(spans{only(t.qualifier)})
	case *filterpb.Filter_SingleColumnValue:
		return b.singleColumnValue(k.SingleColumnValue)
	case *filterpb.Filter_DependentColumn:
		return b.dependentColumn(k.DependentColumn)

	case *filterpb.Filter_Prefix:
		s := startingWith(k.Prefix)
		return leaf(&prefix{b.stopper(at), s, b.newVar(), b.newVar()}, 0).inRows(spans{s}).hinting()
	case *filterpb.Filter_InclusiveStop:
		p := leaf(&inclusiveStop{b.stopper(at), k.InclusiveStop}, 0)
		p.ascending, p.descending = spans{{hi: justAfter(k.InclusiveStop)}}, spans{{lo: k.InclusiveStop}}
		return p
	case *filterpb.Filter_Page:
		return leaf(&page{size: b.count(k.Page, "the size of a page"), count: b.newMark()}, judgesRows)
	case *filterpb.Filter_RandomRow:
		return leaf(&randomRow{rowGate{closed: b.newVar()}, k.RandomRow}, judgesRows)
	case *filterpb.Filter_RowRanges:
		return b.rowRanges(counted(b, k.RowRanges.GetRanges()), at)
	case *filterpb.Filter_FuzzyRow:
		return b.fuzzyRow(counted(b, k.FuzzyRow.GetKeys()), at)

	case *filterpb.Filter_ColumnPrefix:
		return columnsIn(startingWith(k.ColumnPrefix))
	case *filterpb.Filter_ColumnRange:
		return columnsIn(columnSpan(k.ColumnRange))
	case *filterpb.Filter_ColumnPrefixes:
		return b.columnPrefixes(b.sorted(k.ColumnPrefixes))
	case *filterpb.Filter_ColumnCount:
		limit := b.count(int64(k.ColumnCount), "the count of columns")
		return leaf(&columnCount{limit: limit, count: b.newVar()}, watchesCells|watchesRows)
	case *filterpb.Filter_ColumnPage:
		return b.columnPage(k.ColumnPage)
	case *filterpb.Filter_FirstKeyOnly:
		return b.firstCells(func([]byte) bool { return true })
	case *filterpb.Filter_UntilQualifier:
		names := b.sorted(k.UntilQualifier)
		return b.firstCells(func(qualifier []byte) bool {
			_, found := slices.BinarySearchFunc(names, qualifier, bytes.Compare)
			return found
		})
	case *filterpb.Filter_KeyOnly:
		return leaf(&keyOnly{lengthAsValue: k.KeyOnly.GetLengthAsValue()}, changesValues)
	case *filterpb.Filter_Timestamps:
		return b.timestamps(k.Timestamps)
	}
	b.require(false, "a filter is of no known kind; give one such as Prefix")
	return leaf(passive{}, 0)
}

// list compiles members. The part that it returns keeps everything, as an empty list does, until given a node.
func (b *compiler) list(filters []*filterpb.Filter, at place, combine func([]spans) spans) (list, part) {
	l, p := list{heading: at.heading}, leaf(passive{}, 0)
	var ascending, descending, columns []spans
	for _, m := range filters {
		inner := b.compile(m, at)
		if b.err != nil {
			return l, p
		}
		l.members = append(l.members, member{inner.node, b.newVar(), inner.hinter})
		p.traits |= inner.traits
		ascending, descending, columns = append(ascending, inner.ascending), append(descending, inner.descending), append(columns, inner.columns)
	}
	if len(filters) > 0 {
		p.ascending, p.descending, p.columns = combine(ascending), combine(descending), combine(columns)
	}
	return l, p
}

func columnTestOf(m *filterpb.ColumnValue, c comparison) columnTest {
	return columnTest{comparison: c, family: string(m.GetFamily()), qualifier: m.GetQualifier()}
}

func (b *compiler) singleColumnValue(m *filterpb.SingleColumnValue) part {
	c := m.GetColumn().GetComparison()
	b.require(c.GetOp() != filterpb.Op_NEVER, "a single column value filter cannot use NO_OP; give an operator such as Equal")
	t := columnTestOf(m.GetColumn(), b.comparison(c))
	return leaf(&singleColumnValue{t, m.GetDropIfMissing(), m.GetAnyVersion(), m.GetExclude(), b.newVar(), b.newVar()}, judgesRows|watchesCells)
}

func (b *compiler) dependentColumn(m *filterpb.DependentColumn) part {
	t := columnTestOf(m.GetColumn(), always)
	if c := m.GetColumn().GetComparison(); c != nil {
		t.comparison = b.comparison(c)
	}
	return leaf(&dependentColumn{t, m.GetExclude(), b.newNote()}, judgesRows|watchesCells)
}

func (b *compiler) stopper(at place) stopper {
	return stopper{heading: at.heading, passed: b.newMark()}
}

func (b *compiler) rowRanges(ranges []*filterpb.Range, at place) part {
	b.require(len(ranges) > 0, "a filter of row ranges has none; give at least one")
	b.require(!at.skipped, "Skip cannot wrap row ranges, since it shows them no row keys; use the ranges alone")
	parts := make([]span, len(ranges))
	for i, m := range ranges {
		start, stop := m.GetStart(), m.GetStop()
		if len(stop) == 0 {
			stop = nil
		} else if order := bytes.Compare(start, stop); order > 0 || order == 0 && !m.GetStopInclusive() {
			b.require(false, "the row range from %.64q to %.64q does not ascend; give the lower key first", start, stop)
		}
		parts[i] = between(start, m.GetStartInclusive(), stop, m.GetStopInclusive())
	}
	set := union(parts...)
	return leaf(&rowRanges{b.stopper(at), set, b.newVar(), b.newVar()}, 0).inRows(set).hinting()
}

func (b *compiler) fuzzyRow(keys []*filterpb.FuzzyKey, at place) part {
	b.require(len(keys) > 0, "a fuzzy row filter has no keys; give at least one")
	f := &fuzzyRow{stopper: b.stopper(at), matched: b.newVar(), missed: b.newVar(), hinted: b.newVar(), next: b.newNote()}
	for _, m := range keys {
		k := fuzzyKey{m.GetKey(), m.GetMask()}
		if len(k.key) != len(k.mask) || slices.ContainsFunc(k.mask, func(bit byte) bool { return bit > 1 }) {
			b.require(false, "the mask of the fuzzy key %.64q does not fit it; give a 0 or a 1 for each byte", k.key)
		}
		f.keys = append(f.keys, k)
	}
	// Its seeks pass over short keys that it would keep, so it matters where they start.
	return leaf(f, watchesCells|watchesRows).hinting()
}

func columnSpan(m *filterpb.Range) span {
	return between(m.GetStart(), m.GetStartInclusive() || m.GetStart() == nil, m.GetStop(), m.GetStopInclusive())
}

func columnsIn(s span) part { return leaf(&columnRange{span: s}, 0).inColumns(union(s)).hinting() }

func (b *compiler) sorted(m *filterpb.Names) [][]byte {
	return slices.SortedFunc(slices.Values(counted(b, m.GetNames())), bytes.Compare)
}

func (b *compiler) columnPrefixes(sorted [][]byte) part {
	if len(sorted) == 0 {
		return leaf(passive{}, 0).hinting()
	}
	return leaf(&columnPrefixes{sorted: sorted, next: b.newVar()}, 0).inColumns(prefixSpans(sorted)).hinting()
}

func prefixSpans(prefixes [][]byte) spans {
	parts := make([]span, len(prefixes))
	for i, p := range prefixes {
		parts[i] = startingWith(p)
	}
	return union(parts...)
}

func (b *compiler) columnPage(m *filterpb.ColumnPage) part {
	f := &columnPage{from: m.GetFrom(), count: b.newVar()}
	if f.from == nil {
		f.offset = b.count(int64(m.GetOffset()), "the offset of a page of columns")
	}
	f.end = f.offset + b.count(int64(m.GetLimit()), "the size of a page of columns")
	return leaf(f, watchesCells)
}

func (b *compiler) firstCells(isLast func([]byte) bool) part {
	return leaf(&firstCells{isLast: isLast, found: b.newVar()}, watchesCells)
}

func (b *compiler) timestamps(m *filterpb.Timestamps) part {
	f := &timestamps{sorted: slices.Sorted(slices.Values(counted(b, m.GetTimestamps())))}
	if len(f.sorted) > 0 {
		b.count(f.sorted[0], "a timestamp")
	}
	if m.GetCanHint() {
		f.between = seek
	}
	return leaf(f, 0).hinting()
}
