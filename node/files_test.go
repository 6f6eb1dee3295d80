package node_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stoa-db/stoa/hdfs"
	"github.com/stoa-db/stoa/node/nodetest"
)

func TestAFileClientFindsItsClusterAsTheCommandDoes(t *testing.T) {
	t.Setenv("STOA_ADDR", "")
	t.Setenv("STOA_DIR", nodetest.Start(t, 1).Dir())
	files, err := hdfs.Connect(t.Context(), hdfs.Target{})
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	if err := files.Upload(t.Context(), "/data/cities.csv", strings.NewReader("Oslo\n")); err != nil {
		t.Fatal(err)
	}
	if got, err := fs.ReadFile(files.FS(t.Context(), "/data"), "cities.csv"); string(got) != "Oslo\n" {
		t.Errorf("read %q, %v", got, err)
	}
	if _, err := hdfs.Connect(t.Context(), hdfs.Target{Dir: t.TempDir()}); err == nil {
		t.Error("connected through a directory that holds no cluster")
	}
}
