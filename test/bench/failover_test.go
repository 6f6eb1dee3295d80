//go:build compat

package bench

import (
	"bufio"
	"fmt"
	"testing"
	"time"

	"github.com/stoa-db/stoa/test/peer"
)

// failover times how long the stock Java client takes to write to each of 300 regions, once a server is killed.
func failover(b *testing.B) {
	afresh(b, func(b *testing.B, side peer.Side) {
		c := start(b, side, nodeMemory, nil)
		cmd := peer.Jars(b, "client-2.6").Compile(b, "java/failover").Configure(b, c.Settings()).Java(b, peer.Quick, "Everywhere", "300")
		in, err := cmd.StdinPipe()
		check(b, err)
		out, err := cmd.StdoutPipe()
		check(b, err)
		check(b, cmd.Start())
		answers := bufio.NewScanner(out)
		writeEverywhere := func() {
			if fmt.Fprintln(in); !answers.Scan() {
				b.Fatal("the client has failed: ", cmd.Wait())
			}
		}
		for range 10 {
			writeEverywhere()
		}
		struck := time.Now()
		c.Kill(map[peer.Side]string{peer.StoaSide: "n1", peer.HBaseSide: "regionserver0"}[side])
		writeEverywhere()
		measure{Name: "failover", Title: "From a kill until 300 regions take writes", Unit: "s", Target: 2}.record(side, time.Since(struck).Seconds())
		check(b, in.Close())
		check(b, cmd.Wait())
	})
}
