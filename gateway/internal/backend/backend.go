// Package backend is what stands behind a node's Thrift and REST servers. Both have the
// same one, so their scanners share one bound on memory.
package backend

import (
	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/gateway/door"
	"github.com/stoa-db/stoa/gateway/internal/cursor"
	"github.com/stoa-db/stoa/gateway/internal/idiom"
)

// Backend is what a server translates requests with.
type Backend struct {
	Client  *client.Client
	Admin   client.Admin
	Door    *door.Door
	Naming  idiom.Naming
	Cursors *cursor.Table
}
