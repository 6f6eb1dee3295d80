package region

import (
	"bytes"
	"hash/maphash"
	"time"

	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
	"github.com/stoa-db/stoa/internal/telemetry"
	"github.com/stoa-db/stoa/region/store"
	"github.com/stoa-db/stoa/wal"
)

// write is an edit on its way through the log.
type write struct {
	region *region
	edit   store.Edit
}

// waiter is called once the region has applied seq, or with an error if it never will.
type waiter struct {
	seq  uint64
	done func(error)
}

var turnSeed = maphash.MakeSeed()

// maxResultBytes is how much a call's increments and appends may come to before the rest must be sent again.
const maxResultBytes = 16 << 20

// write logs a call's mutations, whose ids complete from. It calls answer once
// they, and every earlier write that they may have seen, are durable and readable.
func (r *region) write(from writeID, call request, answer func([]*tablepb.Outcome, error)) {
	done := func(outcomes []*tablepb.Outcome, err error) {
		r.observe(telemetry.Write, call, err)
		answer(outcomes, err)
	}
	err := r.use(func() error {
		if err := r.permitWrites(call); err != nil {
			return err
		} else if r.behind() {
			return errs.New(errs.Busy, "%s is behind with its writes", r.inc.cfg.Self.Name)
		}
		outcomes := r.admitAll(from, call.Call, call.now.UnixMilli())
		r.whenApplied(func(err error) { done(outcomes, err) })
		return nil
	})
	if err != nil {
		done(nil, err)
	}
}

// behind reports whether compactions, flushes or the log must catch up before the region takes more writes.
func (r *region) behind() bool {
	return r.usage.Load().Overloaded || r.memtableFull() || r.inc.behind()
}

func (inc *incarnation) behind() bool {
	return inc.logFull.Load() || inc.queued.Load() > inc.limits.queued
}

func (r *region) admitAll(from writeID, call *tablepb.Call, now int64) (outcomes []*tablepb.Outcome) {
	var err error
	passed, resultBytes, maxBytes := r.passedOver(from, call.Mutations), 0, maxResultBytes
	if from.isNonce() { // so that no call pushes its own nonces out
		maxBytes = min(maxBytes, int(r.inc.noncesEach.Load())/4)
	}
	for i, m := range call.Mutations {
		var outcome *tablepb.Outcome
		switch from.id = m.Id; {
		case errs.Transient(err): // what will be tried again must not be overtaken by a later write to its row
		case resultBytes > maxBytes:
			err = errs.New(errs.Busy, "the results so far fill a reply; send the rest again")
		case passed[m.Id] && m.Condition != nil:
			outcome, err = unmet, nil
		case passed[m.Id]:
			err = errs.New(errs.Invalid, "the write was refused in an attempt whose reply was lost; send it alone to learn why")
		default:
			if outcome, err = r.admit(m, from, time.Duration(call.AgeSeconds)*time.Second, now); err != nil && r.fs.Err() != nil {
				err = r.notServing()
			}
		}
		if err != nil {
			outcomes = append(outcomes, &tablepb.Outcome{Index: uint32(i), Error: errs.Encode(err)})
		} else if outcome != nil {
			outcomes = append(outcomes, &tablepb.Outcome{Index: uint32(i), Error: outcome.Error, Unmet: outcome.Unmet, Cells: outcome.Cells})
			if resultBytes += len(outcome.Cells); m.Id != 0 {
				resultBytes += nonceOverhead
			}
		}
	}
	return outcomes
}

func (r *region) passedOver(from writeID, mutations []*tablepb.Mutation) map[uint64]bool {
	if len(mutations) == 1 || from.isNonce() {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sessions.passedOver(from.session, mutations)
}

func (r *region) admit(m *tablepb.Mutation, id writeID, age time.Duration, now int64) (*tablepb.Outcome, error) {
	if err := r.checkHolds(m.Row); err != nil {
		return nil, err
	}
	r.traffic.count(m.Row)
	turn := &r.turns[maphash.Bytes(turnSeed, m.Row)%uint64(len(r.turns))]
	turn.Lock()
	defer turn.Unlock()
	prepared, refusal := r.store.Prepare(m, r.tick(now), func() []store.Edit { return r.pendingFor(m.Row) })

	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.writable {
		return nil, r.notServing()
	} else if r.heldBack = r.loading; r.loading {
		return nil, errs.New(errs.Busy, "region %d of %s is taking in part of a bulk load", r.Id, r.table.Name)
	}
	if logged, outcome, err := r.recall(id, age); logged || err != nil {
		return outcome, err
	} else if refusal != nil {
		return nil, refusal
	} else if prepared.Adds && r.inc.cfg.Files.Advice().Full {
		return nil, errs.New(errs.Full, "the cluster's disks are full, so it takes only reads and deletes; delete some data, or add disks or nodes")
	}
	prepared.Seq, prepared.Time = r.logged+1, r.tick(now)
	w := loggedEdit{id, prepared.Edit, prepared.Outcome()}
	if w.Count == 0 { // remembered, so that a late copy cannot apply after all
		r.remember(id, r.logged, w.outcome)
		return w.outcome, nil
	}
	r.note(w)
	r.pending = append(r.pending, w.Edit)
	r.inc.queued.Add(w.Size())
	r.record = w.appendFront(r.record[:0])
	r.inc.log.Append(wal.Record{Region: r.Id, Epoch: r.Epoch, Seq: w.Seq, Data: r.record}, w.Cells, write{r, w.Edit})
	if cap(r.record) > 64<<10 {
		r.record = nil
	}
	return w.outcome, nil
}

// note needs the lock. It counts an edit as logged.
func (r *region) note(w loggedEdit) {
	r.logged = w.Last()
	r.written += w.Size()
	r.remember(w.id, w.Seq, w.outcome)
	r.lastWrite.Store(w.Time)
}

// recall needs the lock. It reports whether a write has been logged before, and with what outcome.
func (r *region) recall(id writeID, age time.Duration) (bool, *tablepb.Outcome, error) {
	if id.isNonce() {
		return r.nonces.check(id)
	}
	return r.sessions.check(id, age)
}

// remember needs the lock.
func (r *region) remember(id writeID, seq uint64, outcome *tablepb.Outcome) {
	switch {
	case id.session == 0 || id.id == 0:
	case id.isNonce():
		r.nonces.add(id, seq, outcome, int(r.inc.noncesEach.Load()))
	default:
		r.sessions.add(id, seq, outcome)
	}
}

func (r *region) pendingFor(row []byte) (edits []store.Edit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, edit := range r.pending {
		if bytes.Equal(edit.Row, row) {
			edits = append(edits, edit)
		}
	}
	return edits
}

// whenApplied calls done once all that is logged so far has been applied.
func (r *region) whenApplied(done func(error)) {
	r.mu.Lock()
	waiting := r.applied < r.logged
	if waiting {
		r.waiters = append(r.waiters, waiter{r.logged, done})
	}
	r.mu.Unlock()
	if !waiting {
		done(nil)
	}
}

// committed hands a durable group to the appliers. Each region has one, which keeps its order.
func (inc *incarnation) committed(group []write) {
	shares := make([][]write, len(inc.appliers))
	for _, w := range group {
		// Ids are often a fixed stride apart, so they are scattered first.
		i := (w.region.Id * 0x9e3779b97f4a7c15 >> 32) % uint64(len(shares))
		if shares[i] == nil {
			shares[i] = make([]write, 0, len(group))
		}
		shares[i] = append(shares[i], w)
	}
	for i, share := range shares {
		if share != nil {
			select {
			case inc.appliers[i] <- share:
			case <-inc.ctx.Done():
				return
			}
		}
	}
}

func (inc *incarnation) applyGroups(groups <-chan []write) {
	for {
		select {
		case group := <-groups:
			for _, w := range group {
				inc.queued.Add(-w.edit.Size())
				if err := w.region.apply(w.edit); err != nil {
					inc.end(err)
					return
				}
			}
		case <-inc.ctx.Done():
			return
		}
	}
}

// apply makes a durable edit readable, and acknowledges it.
func (r *region) apply(edit store.Edit) error {
	return r.use(func() error {
		if err := r.store.Apply(edit); err != nil {
			return err
		}
		r.mu.Lock()
		r.applied, r.pending[0], r.pending = edit.Last(), store.Edit{}, r.pending[1:]
		n := 0
		for n < len(r.waiters) && r.waiters[n].seq <= r.applied {
			n++
		}
		satisfied := r.waiters[:n]
		r.waiters = r.waiters[n:]
		r.mu.Unlock()
		for _, w := range satisfied {
			w.done(nil)
		}
		r.recentlyWritten.Add(edit.Size())
		unflushed := r.store.Unflushed() // once, so that a figure that holds writers back always brings a flush
		r.unflushed.Store(unflushed)
		if clear(satisfied); r.wantsFlush(unflushed) {
			r.requestFlush()
		}
		return nil
	})
}
