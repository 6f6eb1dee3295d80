package consensus

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/google/btree"
)

// Message is a pointer to a generated protobuf message.
type Message[T any] interface {
	*T
	SizeVT() int
	MarshalVT() ([]byte, error)
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// Table is an ordered map in the replicated state. Read it inside a command,
// Log.Read or Log.Peek, and change it only inside a command. Its values are
// shared with readers and snapshots: replace one, never modify it.
type Table[T any, P Message[T]] struct {
	log    *Log
	tree   *btree.BTreeG[row[P]]
	derive func(value P, sign int)

	mu      sync.Mutex               // orders those who wait, since they share the state's lock
	awaited map[string]chan struct{} // by key; closed and removed when that row changes
}

type row[P any] struct {
	key   string
	value P
}

// NewTable adds a table to the state. Snapshots store it under name.
func NewTable[T any, P Message[T]](l *Log, name string) *Table[T, P] {
	t := &Table[T, P]{log: l, awaited: map[string]chan struct{}{}, tree: btree.NewG(32, func(a, b row[P]) bool { return a.key < b.key })}
	if l.state.tables[name] != nil {
		panic("consensus: two tables named " + name)
	}
	l.state.tables[name] = t
	return t
}

// Len returns the number of rows.
func (t *Table[T, P]) Len() int { return t.tree.Len() }

// Get returns the value at key, or nil.
func (t *Table[T, P]) Get(key string) P {
	r, _ := t.tree.Get(row[P]{key: key})
	return r.value
}

// Floor returns the last row at or before key. Its value is nil if there is none.
func (t *Table[T, P]) Floor(key string) (string, P) {
	var found row[P]
	t.tree.DescendLessOrEqual(row[P]{key: key}, func(r row[P]) bool { found = r; return false })
	return found.key, found.value
}

// Before is Floor for the rows strictly before key.
func (t *Table[T, P]) Before(key string) (string, P) {
	var found row[P]
	t.tree.DescendLessOrEqual(row[P]{key: key}, func(r row[P]) bool {
		if r.key != key {
			found = r
		}
		return r.key == key
	})
	return found.key, found.value
}

// From yields the rows at and after key. The table must not change meanwhile.
func (t *Table[T, P]) From(key string) iter.Seq2[string, P] {
	return func(yield func(string, P) bool) {
		t.tree.AscendGreaterOrEqual(row[P]{key: key}, func(r row[P]) bool { return yield(r.key, r.value) })
	}
}

// Prefix yields the rows whose keys start with prefix, under From's rule.
func (t *Table[T, P]) Prefix(prefix string) iter.Seq2[string, P] {
	return func(yield func(string, P) bool) {
		for key, value := range t.From(prefix) {
			if !strings.HasPrefix(key, prefix) || !yield(key, value) {
				return
			}
		}
	}
}

// Values returns the values whose keys start with prefix, in key order.
func (t *Table[T, P]) Values(prefix string) []P {
	var values []P
	for _, value := range t.Prefix(prefix) {
		values = append(values, value)
	}
	return values
}

// Set stores value at key.
func (t *Table[T, P]) Set(key string, value P) { t.change(row[P]{key, value}, true) }

// Delete removes the row at key, if there is one.
func (t *Table[T, P]) Delete(key string) { t.change(row[P]{key: key}, false) }

func (t *Table[T, P]) change(r row[P], present bool) {
	if old, had := t.put(r, present); had || present {
		t.log.state.undo = append(t.log.state.undo, func() { t.put(row[P]{r.key, old}, had) })
	}
}

// put is the only way in which a row changes.
func (t *Table[T, P]) put(r row[P], present bool) (_ P, had bool) {
	var old row[P]
	if present {
		old, had = t.tree.ReplaceOrInsert(r)
	} else {
		old, had = t.tree.Delete(r)
	}
	if t.derive != nil && had {
		t.derive(old.value, -1)
	}
	if t.derive != nil && present {
		t.derive(r.value, +1)
	}
	if changed := t.awaited[r.key]; changed != nil {
		close(changed)
		delete(t.awaited, r.key)
	}
	return old.value, had
}

// Derive keeps a count or an index in step with the table, through undone commands
// and restored snapshots too. Update is given -1 for a value that leaves, and then +1
// for one that comes. What it keeps must depend only on the rows that are there, and
// is read as the table is. Call Derive at most once, before Log.Open.
func (t *Table[T, P]) Derive(update func(value P, sign int)) { t.derive = update }

// Await is Log.Await for a condition on the row at key: no other change wakes it.
func (t *Table[T, P]) Await(ctx context.Context, key string, done func() bool) error {
	return t.log.awaitChanges(ctx, done, func() <-chan struct{} {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.awaited[key] == nil {
			t.awaited[key] = make(chan struct{})
		}
		return t.awaited[key]
	})
}

// anyTable is what snapshots need of a Table.
type anyTable interface {
	freeze() frozenTable
	clear()
	load(key string, value []byte) error
}

// frozenTable emits the rows that a table had when it was frozen.
type frozenTable func(emit func(key string, value []byte) error) error

func (t *Table[T, P]) freeze() frozenTable {
	tree := t.tree.Clone()
	return func(emit func(string, []byte) error) (err error) {
		var value []byte // reused, or a large snapshot would set off a collection of the whole state
		tree.Ascend(func(r row[P]) bool {
			size := r.value.SizeVT()
			value = slices.Grow(value[:0], size)[:size]
			if _, err = r.value.MarshalToSizedBufferVT(value); err == nil {
				err = emit(r.key, value)
			}
			return err == nil
		})
		return err
	}
}

func (t *Table[T, P]) clear() {
	for r, ok := t.tree.Max(); ok; r, ok = t.tree.Max() {
		t.put(r, false)
	}
}

func (t *Table[T, P]) load(key string, data []byte) error {
	value := P(new(T))
	if err := value.UnmarshalVT(data); err != nil {
		return err
	}
	t.put(row[P]{key, value}, true)
	return nil
}
