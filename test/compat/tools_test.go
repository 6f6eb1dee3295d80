//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stoa-db/stoa/test/peer"
	"github.com/stoa-db/stoa/test/ycsb"
)

func TestYCSB(t *testing.T) {
	peer.EachSide(t, func(t *testing.T, side peer.Side) {
		cp := ycsb.ClassPath(t, side.Start(t))
		peer.Output(t, cp.Java(t, peer.Quick, "Binding"))
		for _, w := range ycsb.Workloads {
			args := w.Args("recordcount=2000 operationcount=2000 threadcount=8 dataintegrity=true")
			ycsb.Report(peer.Output(t, cp.Java(t, append([]string{peer.Quick, "site.ycsb.Client"}, args...)...))).Check(t)
		}
	})
}

func TestSpark(t *testing.T) {
	cp := slices.Concat(peer.Jars(t, "spark"), peer.Jars(t, "mapreduce"), peer.Jars(t, "checks")).Compile(t, "java/support", "java/spark")
	peer.EachSide(t, func(t *testing.T, side peer.Side) {
		run := junit(t, cp.Configure(t, side.Start(t).Settings()), "Spark")
		run.Dir, run.Env = t.TempDir(), append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1")
		passes(t, run)
	})
}

func TestCopyTable(t *testing.T) {
	site := peer.StartHBase(t, nil).Settings().With(peer.Settings{"hadoop.tmp.dir": t.TempDir(), "mapreduce.jobtracker.staging.root.dir": t.TempDir()})
	passes(t, junit(t, checks(t, "mapreduce", "copy").Configure(t, site), "-Dstoa="+peer.StartStoa(t).ZooKeeper[0], "Migration"))
}

// What differs between runs or with the number of servers, and settings, which come in no set order.
var chancy = regexp.MustCompile(`(?m)^(Took .*|Updating all regions.*|\d+/\d+ regions updated\.|All regions updated\.|\d+ active master.*)\n| +$|, \{TABLE_ATTRIBUTES.*|(BLOOMFILTER|IN_MEMORY) => '\w+', |, KEEP_DELETED_CELLS.*`)

func TestShell(t *testing.T) {
	script, err := filepath.Abs("testdata/shell.rb")
	check(t, err)
	want, err := os.ReadFile("testdata/shell.out")
	check(t, err)
	peer.EachSide(t, func(t *testing.T, side peer.Side) {
		shell := peer.Jars(t, "shell").Configure(t, side.Start(t).Settings()).Java(t, peer.Quick, "-Duser.timezone=UTC", "-Djruby.objectspace.enabled=true", "org.jruby.JarBootstrapMain", "-n", script)
		if got := chancy.ReplaceAllString(peer.Output(t, shell), ""); got != string(want) {
			t.Errorf("the shell printed\n%s", got)
		}
	})
}

func TestStreaming(t *testing.T) {
	stoa := peer.StartStoa(t)
	stoa.Stoa("The cat,\nthe café\r\n\nA cat", "fs", "put", "-", "/books")
	stoa.Stoa("", "job", "stream", "-D", "mapreduce.job.reduces=2", "-files", "python/mapper.py,python/reducer.py",
		"-input", "/books", "-output", "/counts", "-mapper", "mapper.py", "-combiner", "reducer.py", "-reducer", "python3 reducer.py")
	got := slices.Sorted(strings.Lines(stoa.Stoa("", "fs", "cat", "/counts/part-*")))
	if want := "a\t1\ncafé\t1\ncat\t2\nthe\t2\n"; strings.Join(got, "") != want {
		t.Errorf("got %q", got)
	}
	if status := stoa.Stoa("", "job", "status", "1"); !regexp.MustCompile(`books\.lines +4`).MatchString(status) {
		t.Errorf("the status is\n%s", status)
	}
}
