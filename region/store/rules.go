package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stoa-db/stoa/internal/disk"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// rulesFile lies beside Pebble's files, and so goes wherever they are linked.
const rulesFile = "RULES"

// family is a column family of this store's table.
type family struct {
	*tablepb.Family
	key   string // the encoded id that begins its keys
	index int    // in the table's list
	// past is what it was before it was altered. Judging each moment by the
	// settings of that moment is what keeps an alter from reviving a cell.
	past  []*tablepb.PastRule
	gaps  []*gap
	alone *Query
}

func newFamily(f *tablepb.Family, index int) *family {
	return &family{Family: f, key: string(binary.AppendUvarint(nil, uint64(f.Id))), index: index}
}

func (s *Store) familyNamed(name string) (*family, error) {
	for _, f := range s.families {
		if f.Name == name {
			return f, nil
		}
	}
	known := make([]string, len(s.families))
	for i, f := range s.families {
		known[i] = f.Name
	}
	return nil, errs.New(errs.UnknownFamily, "unknown family %q (table has %q); fix the name or add the family", name, known)
}

// rule is a family's settings up to a moment.
type rule struct {
	*tablepb.Family
	until     moment
	endsGrace bool
}

func untilOf(p *tablepb.PastRule) moment { return moment{ms: p.UntilMilli, seq: p.UntilSeq} }

// appendPast appends the past rules of one row, oldest first.
func (f *family) appendPast(dst []rule, row []byte) []rule {
	for i, p := range f.past {
		if bytes.Compare(p.Start, row) <= 0 && (len(p.End) == 0 || bytes.Compare(row, p.End) < 0) {
			dst = append(dst, rule{p.Family, moment{p.UntilMilli, p.UntilSeq, i - len(f.past)}, p.EndsGrace})
		}
	}
	return dst
}

// keepsOne reports whether the family has kept a single version from at onwards.
func (f *family) keepsOne(at moment) bool {
	return f.Versions == 1 && (len(f.past) == 0 || !at.before(untilOf(f.past[len(f.past)-1])))
}

// Meaning returns the settings that decide which cells are visible.
func Meaning(f *tablepb.Family) *tablepb.Family {
	f = f.CloneVT()
	f.Name, f.Compression, f.Attributes = "", 0, nil
	return f
}

// loadRules reads what the cells were written under, and drops the families that
// the table no longer has. Old settings stay in force until Begin.
func (s *Store) loadRules(ctx context.Context) error {
	data, err := disk.ReadFile(s.cfg.FS, s.cfg.FS.PathJoin(s.cfg.Dir, rulesFile))
	if s.recorded = new(tablepb.Rules); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err = cmp.Or(err, s.recorded.UnmarshalVT(data)); err != nil {
		return err
	}
	past := slices.Clone(s.recorded.Past)
	for _, old := range s.recorded.Families {
		if f := s.familyWithID(old.Id); f == nil && !s.cfg.ReadOnly {
			if err := s.db.Excise(ctx, newFamily(old, 0).span(nil, nil)); err != nil {
				return err
			}
		} else if f != nil {
			for _, r := range s.missedAlters(old, f) {
				past = append(past, &tablepb.PastRule{
					Family: r.Family, Revision: r.Revision, Start: s.recorded.Start, End: s.recorded.End, UntilMilli: never.ms, UntilSeq: never.seq,
				})
			}
		}
	}
	s.addPast(past)
	return nil
}

// missedAlters returns the steps that lead from a family's recorded settings to its present ones.
func (s *Store) missedAlters(recorded *tablepb.Family, f *family) (missed []*tablepb.Replaced) {
	for _, r := range s.cfg.Table.Replaced {
		if r.Family.Id == f.Id && r.Revision > s.recorded.Revision {
			missed = append(missed, r)
		}
	}
	if missed == nil && !proto.Equal(recorded, Meaning(f.Family)) { // a job's schema may be older than its checkpoint
		return []*tablepb.Replaced{{Family: recorded}}
	}
	return missed
}

func (s *Store) familyWithID(id uint32) *family {
	if i := slices.IndexFunc(s.families, func(f *family) bool { return f.Id == id }); i >= 0 {
		return s.families[i]
	}
	return nil
}

func (s *Store) addPast(rules []*tablepb.PastRule) {
	for _, p := range rules {
		same := func(o *tablepb.PastRule) bool {
			return o.Revision == p.Revision && (!p.EndsGrace || untilOf(o) == untilOf(p)) && bytes.Equal(o.Start, p.Start) && bytes.Equal(o.End, p.End)
		}
		if f := s.familyWithID(p.Family.Id); f != nil && !slices.ContainsFunc(f.past, same) {
			f.past = append(f.past, p.CloneVT())
			slices.SortStableFunc(f.past, func(a, b *tablepb.PastRule) int { return untilOf(a).compare(untilOf(b)) })
		}
	}
}

// Begin puts the table's present settings in force, from the edit numbered next
// on. It comes after any replay or Absorb, and before all else. An alter that the
// store has missed counts from when it was made, but not from before lastUsed,
// the time of the last read or edit under the old settings.
//
// It returns the least that the region's clock may now be, and whether an alter awaits a Sweep.
func (s *Store) Begin(lastUsed, now int64, next uint64) (clock int64, altered bool, err error) {
	var past []*tablepb.PastRule
	for _, f := range s.families {
		earliest := lastUsed
		for _, p := range f.past {
			if untilOf(p) == never {
				p.UntilMilli, p.UntilSeq = max(earliest, min(s.timeOfAlter(p.Revision), now)), next
			}
			earliest, now, past = max(earliest, p.UntilMilli), max(now, p.UntilMilli), append(past, p)
		}
	}
	return now, len(past) > 0, s.recordRules(past)
}

func (s *Store) timeOfAlter(revision uint64) int64 {
	for _, r := range s.cfg.Table.Replaced {
		if r.Revision == revision {
			return r.UnixMilli
		}
	}
	return never.ms
}

// CheckFamilies fails unless the table has them all.
func (s *Store) CheckFamilies(names []string) error {
	for _, name := range names {
		if _, err := s.familyNamed(name); err != nil {
			return err
		}
	}
	return nil
}

// EndGrace stops the markers so far, in the families named or in all, from masking
// the edits numbered next and later. Those need the store to be opened again.
func (s *Store) EndGrace(names []string, now int64, next uint64) error {
	s.recording.Lock()
	defer s.recording.Unlock()
	past := slices.Clone(s.recorded.Past)
	for _, f := range s.families {
		if len(names) == 0 || slices.Contains(names, f.Name) {
			past = append(past, &tablepb.PastRule{Family: Meaning(f.Family), Start: s.cfg.Start, End: s.cfg.End, UntilMilli: now, UntilSeq: next, EndsGrace: true})
		}
	}
	s.graceEnded = true
	return s.recordRules(past)
}

// forgetPast is for a sweep that has removed all that the past settings hid, as it knew them.
func (s *Store) forgetPast() error {
	s.recording.Lock()
	defer s.recording.Unlock()
	if s.graceEnded {
		return nil
	}
	return s.recordRules(nil)
}

func (s *Store) recordRules(past []*tablepb.PastRule) error {
	rules := &tablepb.Rules{Start: s.cfg.Start, End: s.cfg.End, Past: past, Revision: s.cfg.Table.Revision}
	for _, f := range s.families {
		rules.Families = append(rules.Families, Meaning(f.Family))
	}
	if s.cfg.ReadOnly || proto.Equal(rules, s.recorded) {
		return nil
	}
	data, err := rules.MarshalVT()
	if s.recorded = rules; err != nil {
		return err
	}
	return disk.WriteFile(s.cfg.FS, s.cfg.FS.PathJoin(s.cfg.Dir, rulesFile), data)
}
