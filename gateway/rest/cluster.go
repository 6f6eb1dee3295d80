package rest

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/stoa-db/stoa/gateway/internal/idiom"
)

type versionModel struct{ REST, JVM, OS, Server, Jersey, Version, Revision string }

func (v versionModel) String() string {
	return fmt.Sprintf("rest %s [JVM: %s] [OS: %s] [Server: %s] [Jersey: %s]\n", v.REST, v.JVM, v.OS, v.Server, v.Jersey)
}

func (c *call) version() error {
	return c.answer(versionModel{REST: "0.0.3", JVM: runtime.Version(), OS: runtime.GOOS + " " + runtime.GOARCH, Server: "stoa", Version: idiom.Version})
}

type clusterVersionModel struct{ Version string }

func (v clusterVersionModel) String() string { return v.Version }

func (c *call) clusterVersion() error { return c.answer(clusterVersionModel{idiom.Version}) }

type regionsModel struct {
	Table   string        `json:"name"`
	Regions []regionModel `json:"Region"`
}

type regionModel struct {
	ID       uint64 `json:"id"`
	StartKey []byte `json:"startKey"`
	EndKey   []byte `json:"endKey"`
	Location string `json:"location"`
	Name     string `json:"name"`
}

func (c *call) regions() error {
	regions, err := c.Naming.Regions(c.ctx, c.Admin, c.name)
	if err != nil {
		return err
	}
	return c.answer(regionsModel{strings.TrimPrefix(c.name, "default:"), each(regions, func(r idiom.Region) regionModel {
		return regionModel{ID: r.ID, StartKey: r.Start, EndKey: r.End, Location: r.Server, Name: string(r.Name)}
	})})
}

type statusModel struct {
	Regions     int     `json:"regions"`
	Requests    int     `json:"requests"`
	AverageLoad float64 `json:"averageLoad"`
	LiveNodes   []nodeModel
	DeadNodes   []string
}

// Monitors expect the fields that mean nothing here, so those stay, as zeros.
type nodeModel struct {
	Name          string            `json:"name"`
	Requests      int               `json:"requests"`
	Regions       []regionLoadModel `json:"Region"`
	StartCode     int               `json:"startCode"`
	HeapSizeMB    int               `json:"heapSizeMB"`
	MaxHeapSizeMB int               `json:"maxHeapSizeMB"`
}

type regionLoadModel struct {
	Name                   []byte `json:"name"`
	StorefileSizeMB        int64  `json:"storefileSizeMB"`
	Stores                 int    `json:"stores"`
	Storefiles             int    `json:"storefiles"`
	MemStoreSizeMB         int    `json:"memStoreSizeMB"`
	StorefileIndexSizeKB   int    `json:"storefileIndexSizeKB"`
	ReadRequestsCount      int    `json:"readRequestsCount"`
	WriteRequestsCount     int    `json:"writeRequestsCount"`
	RootIndexSizeKB        int    `json:"rootIndexSizeKB"`
	TotalStaticIndexSizeKB int    `json:"totalStaticIndexSizeKB"`
	TotalStaticBloomSizeKB int    `json:"totalStaticBloomSizeKB"`
	TotalCompactingKVs     int    `json:"totalCompactingKVs"`
	CurrentCompactedKVs    int    `json:"currentCompactedKVs"`
}

func (c *call) status() error {
	status, err := c.Admin.Status(c.ctx)
	if err != nil {
		return err
	}
	model := statusModel{LiveNodes: []nodeModel{}, DeadNodes: []string{}}
	for _, n := range status.Nodes {
		if !n.Alive {
			model.DeadNodes = append(model.DeadNodes, n.Gateways.HBase)
			continue
		}
		node := nodeModel{Name: n.Gateways.HBase, Regions: []regionLoadModel{}}
		for _, r := range status.Regions {
			if r.Node == n.Name {
				node.Regions = append(node.Regions, regionLoadModel{Name: c.Naming.RegionName(r.Table, r.ID, r.Start), StorefileSizeMB: r.Bytes >> 20})
				node.Requests += r.Load
			}
		}
		model.LiveNodes = append(model.LiveNodes, node)
		model.Regions, model.Requests = model.Regions+len(node.Regions), model.Requests+node.Requests
	}
	model.AverageLoad = float64(model.Regions) / float64(max(len(model.LiveNodes), 1))
	return c.answer(model)
}
