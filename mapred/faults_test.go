package mapred_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/internal/errs"
	"github.com/stoa-db/stoa/internal/pb/jobpb"
	"github.com/stoa-db/stoa/internal/rpc"
	"github.com/stoa-db/stoa/mapred"
	"github.com/stoa-db/stoa/node/nodetest"
)

func leaderOf(cluster *nodetest.Cluster) int {
	return slices.IndexFunc(cluster.Settle().Nodes, func(n client.NodeStatus) bool { return n.Leader })
}

// awaitDeath returns when a task's process has gone.
func awaitDeath(t *testing.T, task net.Conn) {
	t.Helper()
	_, err := io.ReadAll(task)
	must(t, err)
}

// othersAreDone fails until all of a job's maps have ended but one, and one task runs. On a slow machine, that has a copy by then.
func othersAreDone(cluster *nodetest.Cluster, job mapred.Handle) error {
	running, _ := filepath.Glob(filepath.Join(cluster.Dir(), "*", "jobs", "scratch", "*"))
	tasks := map[string]bool{}
	for _, attempt := range running {
		tasks[strings.TrimSuffix(filepath.Base(attempt), filepath.Ext(attempt))] = true
	}
	if maps := job.Status().Maps; maps.Done < 6 || len(tasks) != 1 {
		return fmt.Errorf("%+v, and %q are running", maps, running)
	}
	return nil
}

func TestAJobOutlivesItsTasksAndNodes(t *testing.T) {
	cluster := nodetest.Start(t, 3)
	c := cluster.Client()
	// Each fault strikes while one task of the step waits, and the other maps have their output.
	for name, fault := range map[string]struct {
		step   string
		strike func(t *testing.T, task net.Conn, node int) (stopped int)
	}{
		"crash": {"map", func(t *testing.T, task net.Conn, _ int) int {
			fmt.Fprint(task, "exit")
			must(t, task.Close())
			return -1
		}},
		"mapper": {"map", func(t *testing.T, task net.Conn, node int) int {
			cluster.Stop(node)
			awaitDeath(t, task)
			return node
		}},
		"output": {"map", func(t *testing.T, task net.Conn, node int) int {
			leader := leaderOf(cluster)
			other := slices.IndexFunc([]int{0, 1, 2}, func(i int) bool { return i != node && i != leader })
			cluster.Stop(other)
			_ = task.Close()
			return other
		}},
		"leader": {"reduce", func(t *testing.T, task net.Conn, _ int) int {
			leader := leaderOf(cluster)
			cluster.Stop(leader)
			awaitDeath(t, task)
			return leader
		}},
	} {
		t.Run(name, func(t *testing.T) {
			gate := newGate(t)
			order := gate.order(fault.step)
			e, err := obey.Start(t.Context(), c, fill(t, c, name, "a", "b", "a", "b", "a", "z", order))
			must(t, err)
			defer e.Close()
			task, node := gate.arrival(t)
			nodetest.Eventually(t, func() error { return othersAreDone(cluster, e) })
			gate.open(t)
			stopped := fault.strike(t, task, node)
			expect(t, e.Results(), "a=3 b=2 "+order+"=1 z=1")
			if status, _ := e.Wait(); status.InputRecords != 7 {
				t.Errorf("it counted %d rows", status.InputRecords)
			}
			if stopped >= 0 {
				cluster.Restart(stopped)
			}
			e.Close()
			awaitTidy(t, cluster)
			cluster.Settle()
		})
	}
}

func TestResultsOutliveALeader(t *testing.T) {
	cluster := nodetest.Start(t, 3)
	c := cluster.Client()
	e, err := wordCount.Start(t.Context(), c, fill(t, c, "t", "a b", "b"))
	must(t, err)
	defer e.Close()
	_, err = e.Wait()
	must(t, err)
	cluster.Stop(leaderOf(cluster))
	expect(t, e.Results(), "a=1 b=2")
}

func TestAJobEndsWithItsSubmitter(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	c, gate := cluster.Client(), newGate(t)
	table := fill(t, c, "t", "a", gate.order("map"))
	for _, reason := range []string{"admin cancelled it", "its submitter was silent"} {
		submitter := cluster.Connect(rpc.TCP)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		e, err := obey.Start(ctx, submitter, table)
		must(t, err)
		defer e.Close()
		task, _ := gate.arrival(t)
		if reason == "admin cancelled it" {
			cancel()
			if _, err := e.Wait(); !errors.Is(err, context.Canceled) {
				t.Fatalf("Wait gave %v", err)
			}
		} else {
			submitter.Close()
		}
		awaitDeath(t, task)
		mentions(t, awaitState(t, c, mapred.Killed).Err, reason)
		awaitTidy(t, cluster)
	}
}

func TestTheClusterKeepsFewBlobsAndOnlyWholeOnes(t *testing.T) {
	cluster := nodetest.Start(t, 1)
	store := jobpb.NewBlobsClient(cluster.Client().Link().Leader)
	put := func(content, sent string) (had bool, _ error) {
		e := &jobpb.Blob{Sha256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Size: int64(len(content)), Os: runtime.GOOS, Arch: runtime.GOARCH}
		offer, err := store.Offer(t.Context(), e)
		must(t, err)
		stream, err := store.Upload(t.Context())
		must(t, err)
		must(t, stream.Send(&jobpb.UploadRequest{Blob: e}))
		must(t, stream.Send(&jobpb.UploadRequest{Data: []byte(sent)}))
		_, err = stream.CloseAndRecv()
		return offer.Stored, err
	}
	if _, err := put("0", "x"); !errors.Is(err, errs.Invalid) {
		t.Fatalf("other bytes gave %v", err)
	}
	for i := range 40 {
		content := fmt.Sprint(i / 2)
		if had, err := put(content, content); err != nil || had != (i%2 == 1) {
			t.Fatalf("offer %d: stored is %v, %v", i, had, err)
		}
	}
	kept := stored(t, cluster, "/.stoa/blobs")
	if len(kept) != 16 {
		t.Fatalf("it keeps %d", len(kept))
	}
	nodetest.Eventually(t, func() error {
		if files := stored(t, cluster, "/.stoa/blobs/"+kept[0].Name); len(files) != 1 {
			return fmt.Errorf("one has the files %v", files)
		}
		return nil
	})
}

func TestAStragglerIsOutrunByItsCopy(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 3)
	c, gate := cluster.Client(), newGate(t)
	e, err := obey.Start(t.Context(), c, fill(t, c, "t", "a", "a", gate.order("map")))
	must(t, err)
	defer e.Close()
	straggler, _ := gate.arrival(t)
	nodetest.Eventually(t, func() error { // meanwhile the reduces fetch what there is
		spools, _ := filepath.Glob(filepath.Join(cluster.Dir(), "*", "jobs", "spools", "*reduce*"))
		if !slices.ContainsFunc(spools, func(path string) bool { info, err := os.Stat(path); return err == nil && info.Size() > 0 }) {
			return errors.New("no reduce has fetched anything")
		}
		return nil
	})
	gate.open(t)
	expect(t, e.Results(), "a=2 "+gate.order("map")+"=1")
	awaitDeath(t, straggler)
	if status := e.Status(); status.Copies == 0 || status.InputRecords != 3 {
		t.Errorf("got %+v", status)
	}
}

func TestLimitsAndKillingEndAJobAndLeaveNothing(t *testing.T) {
	t.Parallel()
	cluster := nodetest.Start(t, 1)
	c, ctx, gate := cluster.Client(), t.Context(), newGate(t)
	stuck := fill(t, c, "stuck", "a", gate.order("reduce"))
	e, err := obey.Start(ctx, c, stuck, mapred.ToText("/out"), mapred.Reducers(4), mapred.Detached())
	must(t, err)
	task, _ := gate.arrival(t)
	e.Close()
	must(t, mapred.Kill(ctx, c, e.ID()))
	awaitDeath(t, task)
	if status, attempts, err := mapred.Describe(ctx, c, e.ID()); err != nil || status.State != mapred.Killed || len(attempts) != 6 {
		t.Errorf("got %+v, %+v, %v", status, attempts, err)
	}
	failure := func(input mapred.Table, limit mapred.Option) error {
		_, err := spell(obey.Run(ctx, c, input, limit, mapred.ToText("/out")))
		return err
	}
	// On a slow machine, a task may meet a short limit before it has started and logged its line.
	var overdue error
	for limit := time.Second; limit < time.Minute && !strings.Contains(fmt.Sprint(overdue), "about to wait"); limit *= 3 {
		overdue = failure(stuck, mapred.TaskTime(limit))
		mentions(t, overdue, fmt.Sprint("more than its limit of ", limit))
	}
	mentions(t, overdue, "about to wait")
	mentions(t, failure(stuck, mapred.TaskSilence(time.Millisecond)), "4 failed attempts", "neither read, wrote nor counted")
	if runtime.GOOS == "linux" {
		mentions(t, failure(fill(t, c, "greedy", "map hoard"), mapred.TaskMemory(128<<20)), "its limit is 128")
	}
	if _, err := hdfs.Over(c.Link()).Stat(ctx, "/out"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the output: %v", err)
	}
	awaitTidy(t, cluster)
}
