package store

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/filter"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// Query says which cells of a row to read, from the store that compiled it.
type Query struct {
	selections    []selection // in family order
	versions      int
	filter        *filter.Program
	raw, history  bool
	offset, limit int // of cells, in each family
}

// selection is what a query wants of one family.
type selection struct {
	*family
	qualifiers [][]byte // sorted; nil for all
	from, last int64    // timestamps, both inclusive
	whole      bool     // it wants the newest visible version of every column, of the rows that it wants
}

// Compile checks a query against the table. Nil asks for the newest of everything.
func (s *Store) Compile(q *tablepb.Query) (_ *Query, err error) {
	if q == nil && s.everything != nil {
		return s.everything, nil
	} else if f := s.wholeFamily(q); f != nil && f.alone != nil {
		return f.alone, nil
	}
	query := &Query{versions: max(int(q.GetVersions()), 1), raw: q.GetRaw(), history: q.GetHistory(), offset: int(q.GetFamilyOffset()), limit: math.MaxInt}
	if q != nil && q.FamilyLimit != nil {
		query.limit = int(*q.FamilyLimit)
	}
	if len(q.GetFilter()) > 0 && query.history {
		return nil, errs.New(errs.Invalid, "a filter could part a cell from the marker that hides it; read all versions and markers without one")
	} else if len(q.GetFilter()) > 0 {
		if query.filter, err = filter.Decode(q.Filter); err != nil {
			return nil, err
		}
	}
	for name := range q.GetFamilyTimes() {
		if _, err := s.familyNamed(name); err != nil {
			return nil, err
		}
	}
	if query.selections, err = s.selectColumns(q.GetColumns()); err != nil {
		return nil, err
	}
	for i := range query.selections {
		if err := query.finish(&query.selections[i], q); err != nil {
			return nil, err
		}
	}
	return query, nil
}

// wholeFamily returns the family, if q asks for the newest of all of one and nothing else.
func (s *Store) wholeFamily(q *tablepb.Query) (f *family) {
	if len(q.GetColumns()) == 1 && q.Versions <= 1 && q.SizeVT() == (&tablepb.Query{Columns: q.Columns, Versions: q.Versions}).SizeVT() && len(q.Columns[0].GetQualifiers()) == 0 {
		f, _ = s.familyNamed(q.Columns[0].GetFamily())
	}
	return f
}

// precompile makes the queries that most reads ask for.
func (s *Store) precompile() (err error) {
	s.everything, err = s.Compile(nil)
	for i := 0; i < len(s.families) && err == nil; i++ {
		s.families[i].alone, err = s.Compile(&tablepb.Query{Columns: []*tablepb.Columns{{Family: s.families[i].Name}}})
	}
	return err
}

func (s *Store) selectColumns(columns []*tablepb.Columns) (selections []selection, err error) {
	whole := make([]bool, len(s.families))
	qualifiers := make([][][]byte, len(s.families))
	for _, c := range columns {
		f, err := s.familyNamed(c.Family)
		if err != nil {
			return nil, err
		}
		whole[f.index] = whole[f.index] || len(c.Qualifiers) == 0
		qualifiers[f.index] = append(qualifiers[f.index], c.Qualifiers...)
	}
	for i, f := range s.families {
		if whole[i] || len(columns) == 0 {
			selections = append(selections, selection{family: f})
		} else if len(qualifiers[i]) > 0 {
			slices.SortFunc(qualifiers[i], bytes.Compare)
			selections = append(selections, selection{family: f, qualifiers: slices.CompactFunc(qualifiers[i], bytes.Equal)})
		}
	}
	return selections, nil
}

func (query *Query) finish(sel *selection, q *tablepb.Query) error {
	if query.raw && sel.qualifiers != nil {
		return errs.New(errs.Invalid, "a raw read cannot name columns; select whole families")
	}
	sel.last = math.MaxInt64
	if times := cmp.Or(q.GetFamilyTimes()[sel.Name], q.GetTime()); times != nil {
		if times.From < 0 || times.To < times.From {
			return errs.New(errs.Invalid, "the time range from %d to %d is negative or backwards; give milliseconds since 1970, earliest first", times.From, times.To)
		}
		sel.from, sel.last = times.From, times.To-1
	}
	sel.whole = sel.qualifiers == nil && sel.from == 0 && sel.last == math.MaxInt64 && (query.filter == nil || query.filter.AllOrNothing()) && query.offset == 0 && query.limit == math.MaxInt
	return nil
}

// expires reports whether the family has, or has had, a TTL.
func (f *family) expires() bool {
	return f.TtlSeconds != 0 || slices.ContainsFunc(f.past, func(p *tablepb.PastRule) bool { return p.Family.TtlSeconds != 0 })
}
