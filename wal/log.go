// Package wal keeps a region server's writes until they reach a store file.
//
// Records are committed in the order appended, and a committed record is synced
// on every replica of its segment. An appended record is never withdrawn: it
// commits, or the log fails for good and only a replay can tell what it holds.
package wal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/retry"
)

const (
	// giveUpAfter is how long a log tries to commit one group before it fails.
	giveUpAfter   = 15 * time.Second
	checkInterval = 500 * time.Millisecond
)

// Config is what a Log needs.
type Config struct {
	Files        *hdfs.Client // carrying the claim on Dir(Server)
	Server       uint64
	SegmentBytes int64
	Logger       *slog.Logger
}

// Log is one incarnation's log. T is whatever the caller wants back on commit.
type Log[T any] struct {
	cfg      Config
	segments *segments
	wake     chan struct{}

	mu    sync.Mutex
	queue group[T]

	// Only Run uses these.
	current *segment
	next    chan *segment // non-nil while a successor is being made; yields nil on failure
	workers sync.WaitGroup
}

// group is the records that share one sync.
type group[T any] struct {
	data    []byte // after room for the segment header
	marks   []mark
	tickets []T
}

func (g *group[T]) reset() {
	if clear(g.tickets); cap(g.data) > max(4<<20, 16*len(g.data)) {
		g.data = nil
	}
	g.data, g.marks, g.tickets = append(g.data[:0], segmentHeader...), g.marks[:0], g.tickets[:0]
}

// Open makes the first segment. Ctx governs the log's life, and Run must follow.
func Open[T any](ctx context.Context, cfg Config) (_ *Log[T], err error) {
	l := &Log[T]{cfg: cfg, segments: newSegments(cfg), wake: make(chan struct{}, 1)}
	l.queue.reset()
	l.current, err = l.segments.create(ctx, nil)
	return l, err
}

// Append queues a record whose data goes on with rest, and copies both. The caller bounds how much waits.
func (l *Log[T]) Append(r Record, rest []byte, ticket T) {
	l.mu.Lock()
	q := &l.queue
	q.data, q.marks, q.tickets = appendRecord(q.data, r, rest), append(q.marks, mark{r.Region, r.Seq}), append(q.tickets, ticket)
	first := len(q.tickets) == 1
	l.mu.Unlock()
	if first {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

// Flushed says that a region no longer needs its records up to seq.
func (l *Log[T]) Flushed(region, seq uint64) { l.segments.release(mark{region, seq}) }

// Backlog returns the bytes that a replay would read, and the regions that must
// flush to bring that under limit.
func (l *Log[T]) Backlog(limit int64) (bytes int64, regions []uint64) {
	return l.segments.backlog(limit)
}

// Run commits whatever is queued, and passes each group's tickets to committed,
// until ctx ends or the log fails.
func (l *Log[T]) Run(ctx context.Context, committed func([]T)) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer func() {
		fail(nil)
		l.workers.Wait()
		l.segments.abort()
	}()
	l.workers.Go(func() { l.segments.tidy(ctx) })
	check := time.NewTicker(checkInterval)
	defer check.Stop()
	var g group[T]
	for idle := true; ; {
		g.reset()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case next := <-l.next:
			l.switchTo(next)
			continue
		case <-check.C:
			if l.current.log.Misplaced() {
				l.prepareNext(ctx)
			}
			if !idle {
				idle = true
				continue
			}
			// An empty group finds a dead replica, whose copy would otherwise never be replaced.
		case <-l.wake:
			runtime.Gosched() // goroutines that are ready to append go first
			l.mu.Lock()
			g, l.queue, idle = l.queue, g, false
			l.mu.Unlock()
		}
		if err := l.write(&g); err != nil {
			giveUp := time.AfterFunc(giveUpAfter, func() { fail(fmt.Errorf("no new segment within %v of: %w", giveUpAfter, err)) })
			err := l.rewrite(ctx, &g, err)
			if giveUp.Stop(); err != nil {
				return fmt.Errorf("commit to the write-ahead log: %w", err)
			}
		}
		if committed(g.tickets); l.current.bytes >= l.cfg.SegmentBytes {
			l.prepareNext(ctx)
		}
	}
}

// prepareNext makes a segment in the background, so that no write waits for Raft.
func (l *Log[T]) prepareNext(ctx context.Context) {
	if l.next != nil {
		return
	}
	next := make(chan *segment, 1)
	l.next = next
	l.workers.Go(func() {
		s, err := l.segments.create(ctx, nil)
		if err != nil {
			_ = retry.Sleep(ctx, checkInterval)
		}
		next <- s
	})
}

func (l *Log[T]) switchTo(next *segment) {
	if l.next = nil; next == nil {
		return
	}
	if next.number > l.current.number { // else a failure has overtaken it
		next, l.current = l.current, next
	}
	l.segments.retire(next)
}

// rewrite writes a group that failed with err to new segments, until one takes it.
func (l *Log[T]) rewrite(ctx context.Context, g *group[T], err error) error {
	var avoid []string
	for pause := (retry.Backoff{Min: time.Millisecond, Max: 200 * time.Millisecond}); err != nil; {
		if errors.Is(err, errs.Fenced) {
			return err
		}
		if pause.Wait(ctx) != nil {
			return context.Cause(ctx)
		}
		if failed, ok := errors.AsType[*hdfs.ReplicaError](err); ok {
			l.cfg.Logger.Warn("rolling the write-ahead log", "err", err)
			avoid = failed.Nodes
		}
		var next *segment
		if next, err = l.segments.create(ctx, avoid); err == nil {
			l.segments.retire(l.current)
			l.current = next
			err = l.write(g)
		}
	}
	return nil
}

func (l *Log[T]) write(g *group[T]) error {
	data := g.data
	if l.current.bytes > 0 {
		data = data[len(segmentHeader):]
	}
	for rest, first := data, true; first || len(rest) > 0; first = false {
		n := min(len(rest), hdfs.MaxAppend)
		if err := l.current.log.Append(rest[:n]); err != nil {
			return err
		}
		rest = rest[n:]
	}
	l.segments.record(l.current, len(data), g.marks)
	return nil
}
