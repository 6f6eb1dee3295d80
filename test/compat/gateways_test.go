//go:build compat

package compat

import (
	"testing"

	"github.com/stoa-db/stoa/gateway/gatewaytest"
	"github.com/stoa-db/stoa/test/peer"
)

// startGateways starts a cluster that serves Thrift and REST.
func startGateways(t *testing.T, side peer.Side) peer.Endpoints {
	if side == peer.StoaSide {
		return side.Start(t)
	}
	hbase := peer.StartHBase(t, nil)
	hbase.StartGateways(peer.Quick)
	return hbase.Endpoints
}

func TestGateways(t *testing.T) {
	peer.EachSide(t, func(t *testing.T, side peer.Side) {
		cluster, isHBase := startGateways(t, side), side == peer.HBaseSide
		t.Run("thrift", func(t *testing.T) {
			gatewaytest.ThriftScript().Follow(t, gatewaytest.DialThrift(t, cluster.Thrift, false, false).Send, isHBase)
		})
		t.Run("rest", func(t *testing.T) {
			gatewaytest.RESTScript().Follow(t, (&gatewaytest.REST{T: t, Addr: cluster.REST}).Send, isHBase)
		})
	})
}
