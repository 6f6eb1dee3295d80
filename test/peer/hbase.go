package peer

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

const (
	masterClass = "org.apache.hadoop.hbase.master.HMaster"
	masterReady = "Master has completed initialization"
)

// HBase is a running HBase.
type HBase struct {
	*daemons
	Endpoints
	NameNode string                                                   // a URL, if it is on HDFS
	java     func(own Settings, heapMB int, args ...string) *exec.Cmd // prepares another server of such a cluster
}

// StartHBase starts ZooKeeper, a master and a region server in one JVM, on local
// files that it never syncs. The settings override its defaults.
func StartHBase(t testing.TB, settings Settings) *HBase {
	t.Helper()
	h := newHBase(t)
	site := h.settings().With(Settings{
		"hbase.rootdir":                          "file://" + filepath.Join(h.Dir, "root"),
		"hbase.unsafe.stream.capability.enforce": "false",
		"hbase.regionserver.port":                port(FreeAddr(t)),
		// Tests make many tables, and each would otherwise wait on these.
		"hbase.procedure.remote.dispatcher.delay.msec": "5",
		"hbase.master.wait.on.regionservers.interval":  "100",
		"hbase.master.wait.on.regionservers.timeout":   "100",
		"hbase.assignment.dispatch.wait.msec":          "5",
	})
	h.spawn("master", Jars(t, "server").Configure(t, site.With(settings)).Java(t, Quick, "-Xmx2g", masterClass, "start"))
	h.await("master", masterReady)
	return h
}

func newHBase(t testing.TB) *HBase {
	return &HBase{daemons: newDaemons(t), Endpoints: Endpoints{ZooKeeper: []string{FreeAddr(t)}, RPC: []string{FreeAddr(t)}}}
}

// settings keep every server on loopback, and in Dir.
func (h *HBase) settings() Settings {
	return Settings{
		"hadoop.tmp.dir":                             filepath.Join(h.Dir, "hadoop"),
		"hbase.tmp.dir":                              filepath.Join(h.Dir, "hbase"),
		"hbase.zookeeper.quorum":                     "127.0.0.1",
		"hbase.zookeeper.property.clientPort":        port(h.ZooKeeper[0]),
		"hbase.zookeeper.property.clientPortAddress": "127.0.0.1",
		"hbase.master.port":                          port(h.RPC[0]),
		"hbase.master.hostname":                      "localhost",
		"hbase.master.ipc.address":                   "127.0.0.1",
		"hbase.master.info.port":                     "-1",
		"hbase.unsafe.regionserver.hostname":         "localhost",
		"hbase.regionserver.ipc.address":             "127.0.0.1",
		"hbase.regionserver.info.port":               "-1",
	}
}

// StartGateways starts HBase's two, whose JVMs take the flags, and sets Thrift and REST.
func (h *HBase) StartGateways(flags ...string) {
	h.t.Helper()
	h.Thrift, h.REST = FreeAddr(h.t), FreeAddr(h.t)
	site := h.settings().With(Settings{
		"hbase.client.retries.number":             "5",   // some mistakes are retried, by default for minutes
		"hbase.thrift.minWorkerThreads":           "100", // each serves one connection, and by default 16 do
		"hbase.regionserver.thrift.ipaddress":     "127.0.0.1",
		"hbase.regionserver.thrift.port":          port(h.Thrift),
		"hbase.thrift.info.port":                  "-1",
		"hbase.thrift.server.socket.read.timeout": "0",
		"hbase.rest.host":                         "127.0.0.1",
		"hbase.rest.port":                         port(h.REST),
		"hbase.rest.info.port":                    "-1",
	})
	cp := Jars(h.t, "gateways").Configure(h.t, site)
	for name, class := range map[string]string{"thrift": "ThriftServer", "rest": "RESTServer"} {
		h.spawn(name, cp.Java(h.t, slices.Concat(flags, []string{"-Xmx1g", "org.apache.hadoop.hbase." + name + "." + class, "start"})...))
	}
	h.awaitListener("thrift", h.Thrift)
	h.awaitListener("rest", h.REST)
}
