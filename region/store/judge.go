package store

import (
	"bytes"
	"math"
	"slices"

	"github.com/stoa-db/stoa/internal/cell"
)

type verdict int

const (
	hidden verdict = iota
	alive
	columnDone // hidden, as is the rest of its column
)

// judge decides which versions of one family of one row are alive.
//
// A put lives from its arrival until the first moment at which a marker, a TTL,
// a put at the same timestamp or the family's limit on versions hides it. That
// depends only on versions that sort before it, so one pass decides. It does
// not depend on what has been flushed, and a put that has died stays dead.
type judge struct {
	rules   []rule // oldest first; the last is in force at now
	now     moment
	expires bool // some rule has a TTL

	familyMarkers []marker
	columnMarkers []marker

	qualifier  []byte
	inColumn   bool
	timestamp  int64  // of the versions last seen
	replacedAt moment // the earliest arrival among the puts seen at timestamp
	lives      []life // of the column's puts so far
	higher     int    // how many of lives have a later timestamp
	living     int    // how many of lives have not ended

	// visibleUpTo is the last timestamp of the time ranges that show the put just
	// found alive. It has a bound only where the family keeps deleted cells.
	visibleUpTo int64

	events []event
}

type marker struct {
	kind      cell.Kind
	timestamp int64
	born      moment
	stamped   bool
	fatal     moment // when what it covers dies: its arrival, unless deleted cells are kept
	spent     moment // when it stops masking new arrivals
}

// spares reports whether a put that arrived after m escapes it.
func (m *marker) spares(put *version) bool {
	// Two operations stamped in one millisecond take effect in arrival order.
	return put.packed || put.stamped && (m.stamped || m.kind.Exact()) || !put.born.before(m.spent)
}

type life struct{ born, died moment }

// startFamily starts on what is under c, which is a family of row.
func (j *judge) startFamily(c *cursor, f *family, row []byte, now moment) {
	j.rules, j.now, j.familyMarkers, j.inColumn = j.rules[:0], now, j.familyMarkers[:0], false
	if !c.pack.cached {
		j.rules = f.appendPast(j.rules, row)
	}
	j.rules = append(j.rules, rule{Family: f.Family, until: never})
	j.rules = j.rules[:j.ruleAt(now)+1]
	j.expires = slices.ContainsFunc(j.rules, func(r rule) bool { return r.TtlSeconds != 0 })
}

func (j *judge) ruleAt(at moment) (i int) {
	for i < len(j.rules)-1 && !at.before(j.rules[i].until) {
		i++
	}
	return i
}

func (j *judge) markerOf(v *version) marker {
	rules := j.rules[j.ruleAt(v.born):]
	m := marker{v.Kind, v.Timestamp, v.born, v.stamped, never, moment{ms: v.born.ms + int64(rules[0].GraceSeconds)*1000}}
	for i, from := 0, v.born; i < len(rules); i, from = i+1, rules[i].until {
		if !rules[i].KeepDeletedCells {
			m.fatal = earlier(m.fatal, from)
		}
		if i > 0 && rules[i-1].endsGrace && m.fatal != never {
			m.spent = earlier(m.spent, from)
		}
	}
	if m.spent.before(m.fatal) {
		m.spent = m.fatal
	}
	return m
}

// needsPast reports whether a marker that still masks would mean something else under the present settings alone.
func (j *judge) needsPast(marker *version) bool {
	present := j.rules[len(j.rules)-1]
	return slices.ContainsFunc(j.rules[j.ruleAt(marker.born):], func(r rule) bool {
		return r.GraceSeconds != present.GraceSeconds || r.KeepDeletedCells != present.KeepDeletedCells
	})
}

// enter notes v's column, and reports whether it is a new one.
func (j *judge) enter(v *version) bool {
	if v.Kind.SpansFamily() || j.inColumn && bytes.Equal(v.Qualifier, j.qualifier) {
		return false
	}
	j.qualifier, j.inColumn = append(j.qualifier[:0], v.Qualifier...), true
	j.columnMarkers, j.lives = j.columnMarkers[:0], j.lives[:0]
	j.timestamp, j.replacedAt, j.higher, j.living = v.Timestamp, never, 0, 0
	return true
}

// decide takes each version in order, after enter.
func (j *judge) decide(v *version) verdict {
	if v.Kind == cell.Put && v.TTL == 0 && !j.expires && j.replacedAt == never && len(j.lives)+len(j.familyMarkers)+len(j.columnMarkers) == 0 {
		// Nothing could hide it, as is so of most cells.
		j.timestamp, j.replacedAt, j.visibleUpTo, j.living = v.Timestamp, v.born, math.MaxInt64, 1
		j.lives = append(j.lives, life{v.born, never})
		return alive
	}
	if v.Kind.SpansFamily() {
		j.familyMarkers = append(j.familyMarkers, j.markerOf(v))
		return hidden
	}
	if v.Timestamp != j.timestamp {
		j.timestamp, j.replacedAt, j.higher = v.Timestamp, never, len(j.lives)
		j.columnMarkers = slices.DeleteFunc(j.columnMarkers, func(m marker) bool { return m.kind.Exact() })
	}
	if v.Kind != cell.Put {
		j.columnMarkers = append(j.columnMarkers, j.markerOf(v))
		return hidden
	}
	if j.living >= j.rules[len(j.rules)-1].limit(v, j.now) {
		return columnDone
	}
	died, swept := j.masked(v)
	if !v.born.before(died) {
		return hidden
	}
	died = earlier(earlier(died, j.replacedAt), j.passed(v, v.TTL.Milliseconds()))
	j.replacedAt = v.born
	if swept {
		return hidden // what it could have outnumbered went with it
	}
	died = earlier(died, j.outnumbered(v))
	if n := len(j.lives); n > j.higher && j.lives[n-1].born == died {
		j.lives[n-1].born = v.born // to older cells, it and its replacement are one
	} else if v.born.before(died) {
		j.lives = append(j.lives, life{v.born, died})
	}
	if died != never {
		return hidden
	}
	j.living++
	return alive
}

// passed returns when a TTL ran out for put, or never if it is zero or has not.
func (j *judge) passed(put *version, ttl int64) moment {
	if ttl == 0 || put.Timestamp >= j.now.ms-ttl {
		return never
	}
	return moment{ms: put.Timestamp + ttl + 1}
}

func (r *rule) ttl() int64 { return int64(r.TtlSeconds) * 1000 }

// limit is how many later versions it takes to hide put at a moment.
func (r *rule) limit(put *version, at moment) int {
	if r.TtlSeconds != 0 && put.Timestamp < at.ms-r.ttl() {
		return int(r.MinVersions)
	}
	return int(r.Versions)
}

// masked returns when a marker first killed put. Swept says that it killed all older cells then too.
func (j *judge) masked(put *version) (at moment, swept bool) {
	at, j.visibleUpTo = never, math.MaxInt64
	for _, markers := range [...][]marker{j.familyMarkers, j.columnMarkers} {
		for i := range markers {
			switch m := &markers[i]; {
			case m.timestamp < put.Timestamp || m.kind.Exact() && m.timestamp != put.Timestamp:
			case put.born.seq >= m.born.seq && m.spares(put):
			case m.fatal == never:
				j.visibleUpTo = min(j.visibleUpTo, m.timestamp-1)
			case m.fatal.before(at):
				at, swept = m.fatal, !m.kind.Exact() && m.fatal == m.born
			}
		}
	}
	return at, swept
}

type event struct {
	at     moment
	change int
}

// outnumbered returns the first moment in put's life at which as many later
// versions were alive as the limit of that moment allowed.
func (j *judge) outnumbered(put *version) moment {
	rules := j.rules[j.ruleAt(put.born):]
	if !slices.ContainsFunc(rules, func(r rule) bool { return j.higher >= r.limit(put, earlier(r.until, j.now)) }) {
		return never
	}
	events := append(j.events[:0], event{at: put.born})
	for i := range rules {
		if events = append(events, event{at: j.passed(put, rules[i].ttl())}); i > 0 {
			events = append(events, event{at: rules[i-1].until})
		}
	}
	for _, l := range j.lives[:j.higher] {
		events = append(events, event{l.born, +1}, event{l.died, -1})
	}
	slices.SortFunc(events, func(a, b event) int { return a.at.compare(b.at) })
	j.events = events
	living := 0
	for i, e := range events {
		living += e.change
		settled := i+1 == len(events) || events[i+1].at != e.at
		if settled && !e.at.before(put.born) && living >= j.rules[j.ruleAt(e.at)].limit(put, e.at) {
			return e.at
		}
	}
	return never
}
