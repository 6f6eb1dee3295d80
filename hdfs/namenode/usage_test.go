package namenode

import (
	"maps"
	"testing"
)

func TestANodeThatBlocksAreLeavingCountsOnlyIfItHoldsMost(t *testing.T) {
	bytes := map[string]int64{"new": 10, "kept": 90, "leaving": 90, "fullest": 100}
	if dropLeavers(bytes, []string{"new", "kept"}); !maps.Equal(bytes, map[string]int64{"new": 10, "kept": 90, "fullest": 100}) {
		t.Errorf("left %v", bytes)
	}
	if dropLeavers(bytes, nil); len(bytes) != 3 {
		t.Errorf("with no keepers, left %v", bytes)
	}
}
