//go:build compat

package bench

import "testing"

func growth(b *testing.B) {}
