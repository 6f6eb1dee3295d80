package namenode

import (
	"testing"
	"time"

	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/pb"
	"github.com/stoa-db/stoa/internal/pb/hdfspb"
)

func TestAdviceFollowsTheDisksOnceItHasExpired(t *testing.T) {
	m := startLoneMaster(t, t.TempDir())
	defer m.stop()
	ctx := identity.With(t.Context(), identity.Caller{Name: "n", Role: identity.Node})
	_, err := m.seed(ctx, &pb.Node{Id: "n"})
	check(t, err)
	for _, free := range []int64{1, 0, 1} {
		time.Sleep(adviceLifePerNode)
		orders, err := service{m.NameNode}.Heartbeat(ctx, &hdfspb.BlockReport{Id: 1, Capacity: &hdfspb.Capacity{Total: 2, Free: free}})
		if check(t, err); orders.Full != (free == 0) {
			t.Errorf("with %d bytes free the orders are %v", free, orders)
		}
	}
}
