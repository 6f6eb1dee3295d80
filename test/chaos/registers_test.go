//go:build compat

package chaos

import (
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/stoa-db/stoa/client"
)

// A few rows are in use at once, and each is left after some calls so that its history stays short.
// Every write with an unknown outcome doubles the time to check it, so a row is also left after a few of those.
const rowsInUse, callsPerRow, unknownPerRow = 4, 150, 8

type verb int

const (
	get verb = iota
	put
	increment
	swap
)

type request struct {
	verb          verb
	value, expect int64
}

type answer struct {
	known, swapped bool
	value          int64
}

// register is what one row must behave as. It starts absent, which reads as zero.
var register = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		held, r, a := state.(int64), input.(request), output.(answer)
		switch r.verb {
		case get:
			return a.value == held, held
		case put:
			return true, r.value
		case increment:
			return !a.known || a.value == held+1, held + 1
		}
		if held == r.expect {
			return !a.known || a.swapped, r.value
		}
		return !a.swapped, held
	},
}

// registers checks that each row is linearizable.
type registers struct {
	*testing.T
	mu        sync.Mutex
	calls     int
	left      [rowsInUse]int // how many rows each place has had before its present one
	histories map[int][]porcupine.Operation
	unknown   map[int]int
	seen      map[int]int64 // a recent value, so that some swaps succeed
}

var began = time.Now()

func number(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func valueOf(row client.Row) int64 {
	if value := row.Value("d", "n"); value != nil {
		return int64(binary.BigEndian.Uint64(value))
	}
	return 0
}

func (w *registers) step(ctx context.Context, db *client.Client, caller int, believed func(error) bool) {
	w.mu.Lock()
	w.calls++
	place := rand.N(rowsInUse)
	row := w.left[place]*rowsInUse + place
	if len(w.histories[row]) >= callsPerRow || w.unknown[row] >= unknownPerRow {
		w.left[place]++
		row += rowsInUse
	}
	r := request{rand.N(swap + 1), int64(w.calls) << 20, w.seen[row]}
	w.mu.Unlock()
	if caller == 3 { // alone on its client: a write would tell it that the region has gone, which a read must learn by itself
		r.verb = get
	}
	w.call(ctx, db, row, r, believed)
}

func (w *registers) call(ctx context.Context, db *client.Client, row int, r request, believed func(error) bool) {
	table, key, column := db.Table("registers"), spread(row), []byte("n")
	op := porcupine.Operation{Input: r, Call: int64(time.Since(began))}
	var result client.Result
	var err error
	m := client.Mutation{Key: key, Cells: []client.Cell{{Family: "d", Qualifier: column, Value: number(r.value)}}}
	switch {
	case r.verb == increment:
		m.Cells[0] = client.Increment("d", column, 1)
	case r.verb == swap && r.expect == 0:
		m.If = client.IfAbsent("d", column)
	case r.verb == swap:
		m.If = client.IfEqual("d", column, number(r.expect))
	}
	if r.verb == get {
		result.Row, err = table.Get(ctx, key)
	} else {
		result, err = table.Mutate(ctx, m)
	}
	if op.Return, op.Output = int64(time.Since(began)), (answer{true, result.Applied, valueOf(result.Row)}); !believed(err) {
		if op.Return, op.Output = math.MaxInt64, (answer{}); r.verb == get {
			return
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.histories == nil {
		w.histories, w.unknown, w.seen = map[int][]porcupine.Operation{}, map[int]int{}, map[int]int64{}
	}
	if op.Return == math.MaxInt64 {
		w.unknown[row]++
	}
	w.histories[row], w.seen[row] = append(w.histories[row], op), valueOf(result.Row)
}

func (w *registers) verify(db *client.Client) {
	for row := range w.histories {
		w.call(w.Context(), db, row, request{verb: get}, func(err error) bool { check(w, err); return true })
		if verdict := porcupine.CheckOperationsTimeout(register, w.histories[row], time.Minute); verdict != porcupine.Ok {
			w.Errorf("anomaly: the history of row %s is %s; it ends %v", spread(row), verdict, w.histories[row][max(0, len(w.histories[row])-12):])
		}
	}
	if w.Logf("registers: %d calls on %d rows", w.calls, len(w.histories)); w.calls < callsPerRow {
		w.Error("too few calls were made to show anything")
	}
}
