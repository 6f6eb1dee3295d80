package master

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/stoa-db/stoa/internal/pb/clusterpb"
	"github.com/stoa-db/stoa/internal/pb/tablepb"
)

// Overview is the tables as the leader sees them.
type Overview struct {
	Tables   int
	Regions  []*clusterpb.RegionStatus
	Healthy  map[string]bool // by node id: its server is renewing its lease
	Down     []string        // why regions are not serving
	Changing []string        // the splits and moves under way
	Broken   []string        // what no waiting will mend
}

// Overview fails with errs.NotLeader except on the leader.
func (m *Master) Overview(ctx context.Context) (Overview, error) {
	o := Overview{Healthy: map[string]bool{}}
	t := m.term.Load()
	if t == nil {
		return o, errNotLeader
	}
	var tables []*tablepb.Table
	err := m.cfg.Log.Read(ctx, func() error {
		tables = m.allTables()
		for _, server := range m.servers.From("") {
			o.Healthy[server.Node.Id] = t.healthy(server)
		}
		return nil
	})
	for _, listed := range tables { // one at a time, so that renewals get in between
		m.cfg.Log.Peek(func() {
			if table := m.tables.Get(key(listed.Id)); table != nil {
				regions := m.layoutOf(table)
				t.attachReports(regions)
				m.describe(&o, table, regions)
			}
		})
	}
	return o, err
}

func (m *Master) describe(o *Overview, table *tablepb.Table, regions []regionView) {
	o.Tables++
	var covered []byte
	for i, r := range regions {
		node := m.servers.Get(key(r.Server)).GetNode()
		serving := o.Healthy[node.GetId()] && r.report.GetServing()
		o.Regions = append(o.Regions, &clusterpb.RegionStatus{Table: table.Name, Id: r.Id, Start: r.Start, End: r.End, Node: node.GetName(), Serving: serving, Bytes: r.report.GetStoredBytes(), Load: r.report.GetLoad()})

		name := fmt.Sprintf("region %d of %s", r.Id, table.Name)
		if !bytes.Equal(r.Start, covered) || (len(r.End) == 0) != (i == len(regions)-1) {
			o.Broken = append(o.Broken, name+" does not meet its neighbours")
		}
		if covered = r.End; !m.files.Exists(m.dirOf(r.Region)) {
			o.Broken = append(o.Broken, name+" has no directory")
		}
		switch {
		case node == nil && table.Disabled:
		case r.MergeWith != 0:
			o.Changing = append(o.Changing, name+" is merging")
		case node == nil:
			o.Down = append(o.Down, name+" is waiting for a node")
		case !o.Healthy[node.Id]:
			o.Down = append(o.Down, name+" is waiting for "+node.Name+" to renew or lose its lease")
		case !serving && r.Order == tablepb.Order_ORDER_SERVE:
			o.Down = append(o.Down, name+" is opening on "+node.Name+": "+cmp.Or(r.report.GetProblem(), "in progress"))
		case r.Order == tablepb.Order_ORDER_RELEASE:
			o.Changing = append(o.Changing, name+" is moving or reopening")
		case r.Order != tablepb.Order_ORDER_SERVE:
			o.Changing = append(o.Changing, name+" is splitting")
		}
	}
}
