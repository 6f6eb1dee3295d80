package mapred_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/mapred"
	"github.com/stoa-db/stoa/node/nodetest"
)

const patience = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must1[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// finish waits for a job that has just been started.
func finish[H mapred.Handle](job H, err error) (mapred.Status, error) {
	if err != nil {
		return mapred.Status{}, err
	}
	defer job.Close()
	return job.Wait()
}

// parts returns what is in each of an output's files.
func parts(t *testing.T, c *client.Client, dir string) (all []string) {
	t.Helper()
	files := hdfs.Over(c.Link())
	for _, e := range must1(files.DataFiles(t.Context(), dir)) {
		all = append(all, string(must1(files.ReadFile(t.Context(), e.Path))))
	}
	return all
}

func put(t *testing.T, c *client.Client, path, content string) {
	t.Helper()
	must(t, hdfs.Over(c.Link()).WriteFile(t.Context(), path, []byte(content), hdfs.BlockSize(4096)))
}

func mentions(t *testing.T, err error, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want an error with %q", err, want)
		}
	}
}

func rowKey(i int) []byte { return fmt.Appendf(nil, "r%04d", i) }

// fill makes a table with a region for each text, which is its row's d:text.
func fill(t *testing.T, c *client.Client, name string, texts ...string) mapred.Table {
	t.Helper()
	var splits [][]byte
	for i := 1; i < len(texts); i++ {
		splits = append(splits, rowKey(i))
	}
	must(t, c.Admin().CreateTable(t.Context(), client.Schema{Name: name, Families: []client.FamilySchema{{Name: "d"}, {Name: "e"}}}, splits...))
	for i, text := range texts {
		must(t, c.Table(name).Put(t.Context(), rowKey(i), client.Cell{Family: "d", Qualifier: []byte("text"), Value: []byte(text)}))
	}
	return mapred.Table{Name: name}
}

// spell turns results into "key=value" words.
func spell(results func(func(mapred.Result[string, int], error) bool)) (string, error) {
	var words []string
	for r, err := range results {
		if err != nil {
			return "", err
		}
		words = append(words, fmt.Sprintf("%s=%d", r.Key, r.Value))
	}
	return strings.Join(words, " "), nil
}

func expect(t *testing.T, results func(func(mapred.Result[string, int], error) bool), want string) {
	t.Helper()
	if got, err := spell(results); err != nil || got != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

// stored lists a directory that only nodes may see.
func stored(t *testing.T, cluster *nodetest.Cluster, dir string) []hdfs.Entry {
	t.Helper()
	c, err := client.Connect(t.Context(), client.Config{Dir: cluster.Dir(), Credential: filepath.Join(cluster.Dir(), "n1", "node.pem")})
	must(t, err)
	defer c.Close()
	entries, err := hdfs.NewClient(hdfs.Config{Leader: c.Link().Leader, Pool: c.Link().Pool}).List(t.Context(), dir)
	must(t, err)
	return entries
}

// awaitTidy waits until no job has a directory, and no node has a spool or scratch space.
func awaitTidy(t *testing.T, cluster *nodetest.Cluster) {
	t.Helper()
	nodetest.Eventually(t, func() error {
		local, err := filepath.Glob(filepath.Join(cluster.Dir(), "*", "jobs", "s*", "*"))
		if shared := stored(t, cluster, "/.stoa/jobs"); len(local)+len(shared) > 0 {
			return fmt.Errorf("%q and %v are left", local, shared)
		}
		return err
	})
}

func awaitState(t *testing.T, c *client.Client, want mapred.State) (newest mapred.Status) {
	t.Helper()
	nodetest.Eventually(t, func() error {
		jobs, err := mapred.List(t.Context(), c)
		must(t, err)
		if newest = jobs[len(jobs)-1]; newest.State != want {
			return errors.New("the job is " + string(newest.State))
		}
		return nil
	})
	return newest
}

// gate holds up the tasks that are told to wait at it.
type gate struct{ *net.TCPListener }

func newGate(t *testing.T) gate {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return gate{l}
}

func (g gate) order(step string) string { return step + " wait " + g.Addr().String() }

// arrival waits for a task, which goes on when its connection is closed.
func (g gate) arrival(t *testing.T) (task net.Conn, node int) {
	t.Helper()
	must(t, g.SetDeadline(time.Now().Add(patience)))
	task, err := g.Accept()
	must(t, err)
	t.Cleanup(func() { _ = task.Close() })
	must(t, task.SetDeadline(time.Now().Add(patience)))
	scratch, err := bufio.NewReader(task).ReadString('\n')
	must(t, err)
	_, err = fmt.Sscanf(filepath.Base(filepath.Join(scratch, "..", "..", "..")), "n%d", &node)
	must(t, err)
	return task, node - 1
}

// open lets all later tasks through.
func (g gate) open(t *testing.T) {
	must(t, g.SetDeadline(time.Time{}))
	go func() {
		for task, err := g.Accept(); err == nil; task, err = g.Accept() {
			_, _ = bufio.NewReader(task).ReadString('\n')
			_ = task.Close()
		}
	}()
}
