package datanode

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/stoa-db/stoa/internal/errs"
)

func TestAScrubBlamesOnlyAFileThatIsStillTheReplicas(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*testing.T, *DataNode, *replica)
		want      error
	}{
		"left alone": {func(*testing.T, *DataNode, *replica) {}, nil},
		"damaged": {func(t *testing.T, _ *DataNode, r *replica) {
			must(t, os.Truncate(r.currentPath(), minSpareSize/2))
		}, errs.Corrupt},
		"recycled": {func(t *testing.T, d *DataNode, r *replica) {
			must(t, d.store.remove(r.id))
			if len(r.volume.spares) != 1 {
				t.Fatal("its file was not kept as a spare")
			}
			must(t, create(t, d, 2).append(minSpareSize, true))
		}, errs.NotFound},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var logged bytes.Buffer
				d := offline(t, vfs.Default, t.TempDir())
				defer d.store.close()
				d.store.logger = slog.New(slog.NewTextHandler(&logged, nil))
				log := create(t, d, 1)
				must(t, log.append(minSpareSize, true))
				log.Close()

				r, verdict := log.replica, make(chan error, 1)
				go func() { verdict <- r.verify(&pacer{ctx: t.Context(), rate: 1, due: time.Now()}) }()
				synctest.Wait() // it has opened the file, and waits to read
				c.meanwhile(t, d, r)

				err, corrupt := <-verdict, errors.Is(c.want, errs.Corrupt)
				if suspect := r.volume.suspect.Load(); !errors.Is(err, c.want) || suspect != corrupt || (logged.Len() > 0) != corrupt {
					t.Errorf("got %v, want %v; the disk is suspect: %v; logged %q", err, c.want, suspect, &logged)
				}
			})
		})
	}
}
