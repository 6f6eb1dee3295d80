// Package rest serves HBase's REST resources, in JSON and raw bytes, as calls of
// the Go client. An answer that fails after it has begun is cut off, so that it
// never passes for a whole one.
package rest

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stoa-db/stoa/gateway/internal/backend"
)

// maxTableName is a namespace, a colon and a name.
const maxTableName = 511

// Server is the gateway of one node.
type Server struct{ backend.Backend }

// New returns a server that is not yet serving.
func New(b backend.Backend) *Server { return &Server{b} }

// Serve answers on port until ctx ends.
func (s *Server) Serve(ctx context.Context, port net.Listener) error {
	return s.Door.ServeWeb(ctx, port, s)
}

// ServeHTTP answers one request that came through the door.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{Server: s, w: w, r: r}
	defer c.release()
	if err := c.serve(); err != nil {
		c.fail(err)
	}
}

// resource is what a path names: its handlers, by method.
type resource map[string]func(*call) error

var (
	tablesResource          = resource{"GET": (*call).listTables}
	versionResource         = resource{"GET": (*call).version}
	clusterVersionResource  = resource{"GET": (*call).clusterVersion}
	statusResource          = resource{"GET": (*call).status}
	namespacesResource      = resource{"GET": (*call).listNamespaces}
	namespaceResource       = resource{"GET": (*call).getNamespace, "PUT": (*call).putNamespace, "POST": (*call).putNamespace, "DELETE": (*call).dropNamespace}
	namespaceTablesResource = resource{"GET": (*call).listNamespaceTables}
	existsResource          = resource{"GET": (*call).exists}
	regionsResource         = resource{"GET": (*call).regions}
	schemaResource          = resource{"GET": (*call).getSchema, "PUT": (*call).putSchema, "POST": (*call).putSchema, "DELETE": (*call).dropTable}
	scannersResource        = resource{"PUT": (*call).openScanner, "POST": (*call).openScanner}
	scannerResource         = resource{"GET": (*call).readScanner, "DELETE": (*call).closeScanner}
	multigetResource        = resource{"GET": (*call).multiget}
	scanResource            = resource{"GET": (*call).scan}
	rowResource             = resource{"GET": (*call).getRow, "PUT": (*call).putRow, "POST": (*call).putRow, "DELETE": (*call).deleteRow}

	// fixedPaths come before tables of the same names.
	fixedPaths = map[string]resource{
		"": tablesResource, "version": versionResource, "version/rest": versionResource, "version/cluster": clusterVersionResource,
		"status/cluster": statusResource, "namespaces": namespacesResource,
	}
	// tablePaths come before rows of the same keys.
	tablePaths = map[string]resource{"exists": existsResource, "regions": regionsResource, "schema": schemaResource, "scanner": scannersResource}
)

func (c *call) serve() (err error) {
	if c.ctx, err = c.Door.AdmitWeb(c.w, c.r); err != nil {
		return err
	}
	if query := c.r.URL.RawQuery; query != "" {
		if c.query, err = url.ParseQuery(strings.ReplaceAll(query, ";", "%3B")); err != nil {
			return bad("the query cannot be read: %v; percent-encode its values", err)
		}
	}
	found, err := c.route()
	if err != nil {
		return err
	}
	method := c.r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	if handle := found[method]; handle != nil {
		return handle(c)
	}
	allowed := strings.Join(slices.Sorted(maps.Keys(found)), ", ")
	c.w.Header().Set("Allow", allowed)
	return refuse(http.StatusMethodNotAllowed, "this resource does not take that method; use %s", allowed)
}

// route reads the path as it was sent, since an escaped slash, comma or star is part of a key.
func (c *call) route() (found resource, err error) {
	path := c.r.URL.RawPath
	if path == "" {
		path = c.r.URL.EscapedPath()
	}
	path = strings.Trim(path, "/")
	if found := fixedPaths[path]; found != nil {
		return found, nil
	}
	first, rest, _ := strings.Cut(path, "/")
	second, tail, _ := strings.Cut(rest, "/")
	switch {
	case first == "namespaces" && tail == "":
		first, found = second, namespaceResource
	case first == "namespaces" && tail == "tables":
		first, found = second, namespaceTablesResource
	case first == "namespaces" || rest == "" || tablePaths[second] != nil && second != "scanner" && tail != "":
		return nil, refuse(http.StatusNotFound, "there is no such resource; ask for one like /table/row or /table/schema")
	case tablePaths[rest] != nil:
		found = tablePaths[rest]
	case second == "scanner":
		found, c.rest = scannerResource, tail
	case second == "multiget":
		found, c.rest = multigetResource, tail
	case tail == "" && strings.HasSuffix(second, "*"):
		found, c.rest = scanResource, strings.TrimSuffix(second, "*")
	default:
		found, c.rest = rowResource, rest
	}
	if c.name, err = url.PathUnescape(first); err != nil || len(c.name) > maxTableName || c.name != strings.ToValidUTF8(c.name, "") {
		return nil, bad("%.60q cannot be a name; use up to %d bytes of UTF-8", first, maxTableName)
	}
	return found, nil
}
