// Package ycsb runs YCSB's own Java client against either system, through HBase's.
package ycsb

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stoa-db/stoa/test/peer"
)

// Workload is a name, and the properties by which it differs from YCSB's defaults.
type Workload struct{ Name, properties string }

// Workloads are YCSB's core ones, in the order that it advises: those that add rows come last.
var Workloads = []Workload{
	{"load", ""},
	{"a", "readproportion=0.5 updateproportion=0.5"},
	{"b", "readproportion=0.95 updateproportion=0.05"},
	{"c", "readproportion=1 updateproportion=0"},
	{"f", "readproportion=0.5 updateproportion=0 readmodifywriteproportion=0.5"},
	{"d", "readproportion=0.95 updateproportion=0 insertproportion=0.05 requestdistribution=latest"},
	{"e", "readproportion=0 updateproportion=0 scanproportion=0.95 insertproportion=0.05 maxscanlength=100"},
}

// ClassPath has YCSB, HBase's client for a cluster, the class Binding between them, and the Java files in more folders.
func ClassPath(t testing.TB, cluster peer.Endpoints, more ...string) peer.ClassPath {
	t.Helper()
	folders := append(more, filepath.Join(peer.Root(t), "test/ycsb"))
	return slices.Concat(peer.Jars(t, "client-2.6"), peer.Jars(t, "ycsb")).Compile(t, folders...).Configure(t, cluster.Settings())
}

// Args are those of YCSB's main class. The properties are NAME=VALUE with spaces between.
func (w Workload) Args(properties string) []string {
	args := []string{"-db", "Binding", "-t"}
	if w.Name == "load" {
		args[len(args)-1] = "-load"
	}
	for property := range strings.FieldsSeq("workload=site.ycsb.workloads.CoreWorkload operationcount=2000000000 requestdistribution=zipfian " + w.properties + " " + properties) {
		args = append(args, "-p", property)
	}
	return args
}

// Report is what YCSB prints at the end.
type Report string

var returnLine = regexp.MustCompile(`(?m)^\[[\w-]+\], Return=(\w+), \d+$`)

// Check fails unless there were operations, and all succeeded.
func (r Report) Check(t testing.TB) {
	t.Helper()
	returns := returnLine.FindAllStringSubmatch(string(r), -1)
	if len(returns) == 0 || slices.ContainsFunc(returns, func(match []string) bool { return match[1] != "OK" }) {
		t.Fatalf("YCSB has failed:\n%s", r)
	}
}

// Figure returns one such as "READ", "Operations", or zero if the report has none.
func (r Report) Figure(kind, name string) (figure float64) {
	_, rest, _ := strings.Cut(string(r), "["+kind+"], "+name+", ")
	_, _ = fmt.Sscan(rest, &figure)
	return figure
}
