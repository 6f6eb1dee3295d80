package node_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"

	"github.com/stoa-db/stoa/client"
	"github.com/stoa-db/stoa/internal/connect"
	"github.com/stoa-db/stoa/internal/identity"
	"github.com/stoa-db/stoa/internal/rpc"
	"github.com/stoa-db/stoa/node"
	"github.com/stoa-db/stoa/node/nodetest"
)

// fetch returns the status and the body. Each header is a name and then a value.
func fetch(t *testing.T, addr, path string, headers ...string) string {
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+addr+path, nil))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response := must(http.DefaultClient.Do(request))
	defer func() { must(0, response.Body.Close()) }()
	return fmt.Sprintf("%d %s", response.StatusCode, must(io.ReadAll(response.Body)))
}

func expect(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %.2000s", want, text)
		}
	}
}

func TestANodeShowsWhatItDoes(t *testing.T) {
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() { must(0, log.Close()) })
	c := nodetest.Start(t, 1, func(_ int, cfg *node.Config) {
		cfg.SlowRequest, cfg.Logger = time.Nanosecond, slog.New(slog.NewJSONHandler(log, nil))
	})
	ctx, console, markup := t.Context(), c.Gateways(0).Console, []byte("<b>private")
	must(0, c.Client().Admin().CreateTable(ctx, client.Schema{Name: "t", Families: []client.FamilySchema{{Name: "f"}}}))
	must(0, c.Client().Table("t").Put(ctx, markup, client.Cell{Family: "f", Qualifier: markup, Value: markup}))
	for range 3 {
		must(c.Client().Table("t").Get(ctx, markup))
	}
	c.Settle()
	expect(t, fetch(t, console, "/metrics"), "stoa_ready 1", "stoa_leader 1", "stoa_regions 1", `stoa_request_seconds_count{op="get"} 3`, "stoa_cluster_nodes_down 0", "go_goroutines")
	logged := string(must(os.ReadFile(log.Name())))
	if expect(t, logged, `"msg":"slow request","op":"write","table":"t"`); strings.Contains(logged, "private") {
		t.Errorf("the log has a key: %s", logged)
	}
	for _, page := range []string{"/", "/nodes", "/tables", "/table?name=t", "/files", "/jobs"} {
		expect(t, fetch(t, console, page), "200 <!")
	}
	if rows := fetch(t, console, "/rows?table=t"); strings.Contains(rows, string(markup)) || strings.Count(rows, "&lt;b&gt;private") < 3 {
		t.Errorf("a key, a column and a value are not all text in %s", rows)
	}
	expect(t, fetch(t, console, "/table?name=%3Cb%3E"), "This page cannot be shown", "&lt;b&gt;")
	for _, addr := range []string{console, c.Gateways(0).REST, c.Gateways(0).WebHDFS} {
		expect(t, fetch(t, addr, "/tables", "Host", "elsewhere.test"), "403 ")
		expect(t, fetch(t, addr, "/tables", "Sec-Fetch-Site", "cross-site", "Origin", "http://elsewhere.test"), "403 ")
	}
}

func TestANodeIsReadyOnlyWithALeader(t *testing.T) {
	c := nodetest.Start(t, 3)
	pool := rpc.NewPool(rpc.TCP, must(identity.ParseCredential(must(os.ReadFile(filepath.Join(c.Dir(), "n1", connect.CredentialFile))))).TLS())
	defer pool.Close()
	conn, console := pool.Conn(c.Addr(0)), c.Gateways(0).Console
	await := func(web string, status grpc_health_v1.HealthCheckResponse_ServingStatus) {
		nodetest.Eventually(t, func() error {
			reply := must(grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}))
			if page := fetch(t, console, "/readyz"); reply.Status != status || !strings.HasPrefix(page, web) {
				return fmt.Errorf("got %v and %q, want %v and %q", reply.Status, page, status, web)
			}
			return nil
		})
		expect(t, fetch(t, console, "/healthz"), "200 ok")
	}
	await("200 ok", grpc_health_v1.HealthCheckResponse_SERVING)
	mirror := must(grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context()))
	must(0, mirror.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
	expect(t, must(mirror.Recv()).String(), ".Tables", "grpc.health.v1.Health")
	c.Stop(1)
	c.Stop(2)
	await("503 this node is not in touch", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	c.Restart(1)
	await("200 ok", grpc_health_v1.HealthCheckResponse_SERVING)
}
