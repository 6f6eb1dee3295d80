//go:build compat

package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"golang.org/x/sync/errgroup"

	"github.com/stoa-db/stoa/test/peer"
)

const (
	gatewayTable   = "gateways"
	gatewayRows    = 100_000
	gatewayCallers = 64
	rowsPerScan    = 100
	newValue       = "a value of one hundred bytes ......................................................................."
)

// gatewayKey is one of Shape.java's ordered keys.
func gatewayKey() string {
	n := rand.IntN(gatewayRows - 6*rowsPerScan)
	return fmt.Sprint("user", 1000+n%6*(9999-1000)/6, "1", fmt.Sprintf("%014d", n))
}

// caller makes one call at a time.
type caller interface {
	get() error
	put() error
	scan() error
}

func (p pair) gateways() {
	p.each(func(s *system) {
		s.java.do("create", gatewayTable, 1)
		filled(s.java, shape{table: gatewayTable, ordered: true, rows: gatewayRows, columns: 10, bytes: 100})
		if s.hbase != nil {
			s.hbase.StartGateways()
		}
	})
	for _, gateway := range []struct {
		name string
		dial func(*system) (caller, io.Closer)
	}{{"Thrift", dialThrift}, {"REST", dialREST}} {
		for _, call := range []struct {
			name string
			make func(caller) error
		}{{"get", caller.get}, {"put", caller.put}, {"scan", caller.scan}} {
			m := measure{Name: strings.ToLower(gateway.name) + "-" + call.name, Title: gateway.name + " " + call.name, Unit: "ops/s", Target: 2}
			if m.Name == "thrift-put" {
				m.Title += ", which HBase cannot fsync"
			}
			run := func(s *system) work {
				var calls []func(int64) error
				for range gatewayCallers {
					c, conn := gateway.dial(s)
					defer func() { check(s.b, conn.Close()) }()
					calls = append(calls, func(int64) error { return call.make(c) })
				}
				return repeat(s.b, *runTime, calls)
			}
			if isTaken(m.Name) && p[0].side == peer.HBaseSide { // these JVMs are new
				run(p[0])
				run(p[0])
			}
			p.throughput(m, run)
		}
	}
}

// repeat makes each of the calls again and again, on a goroutine of its own. No two get the same number.
func repeat(b *testing.B, limit time.Duration, calls []func(n int64) error) work {
	var g errgroup.Group
	first, cpu, began := callsMade.Load(), ownCPU(b), time.Now()
	for _, call := range calls {
		g.Go(func() (err error) {
			for err == nil && time.Since(began) < limit {
				err = call(callsMade.Add(1))
			}
			return err
		})
	}
	check(b, g.Wait())
	return work{float64(callsMade.Load() - first), time.Since(began).Seconds(), ownCPU(b) - cpu}
}

var callsMade atomic.Int64

func ownCPU(b *testing.B) (seconds float64) {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

type restCaller struct {
	*http.Transport
	table string
	reply bytes.Buffer
}

func dialREST(s *system) (caller, io.Closer) {
	c := &restCaller{Transport: &http.Transport{DisableCompression: true}, table: "http://" + s.REST + "/" + gatewayTable + "/"}
	return c, c
}

func (c *restCaller) Close() error { c.CloseIdleConnections(); return nil }

func (c *restCaller) send(method, path, body string, cells int) error {
	request, err := http.NewRequest(method, c.table+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}}
	response, err := c.RoundTrip(request)
	if err != nil {
		return err
	}
	c.reply.Reset()
	if _, err := c.reply.ReadFrom(response.Body); response.StatusCode != http.StatusOK || bytes.Count(c.reply.Bytes(), []byte("$")) != cells {
		return fmt.Errorf("%s %s: %s, %w: %.300s", method, path, response.Status, err, &c.reply)
	}
	return response.Body.Close()
}

func (c *restCaller) get() error { return c.send(http.MethodGet, gatewayKey(), "", 10) }

func (c *restCaller) put() error {
	key, encode := gatewayKey(), func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	return c.send(http.MethodPut, key, fmt.Sprintf(`{"Row":[{"key":%q,"Cell":[{"column":%q,"$":%q}]}]}`, encode(key), encode("family:field0"), encode(newValue)), 0)
}

func (c *restCaller) scan() error {
	return c.send(http.MethodGet, fmt.Sprintf("*?limit=%d&startrow=%s", rowsPerScan, gatewayKey()), "", 10*rowsPerScan)
}

// thriftCaller writes to a buffer, so that only its calls' flushes and reads can fail.
type thriftCaller struct {
	*thrift.TBinaryProtocol
	ctx context.Context
}

func dialThrift(s *system) (caller, io.Closer) {
	socket := thrift.NewTSocketConf(s.Thrift, nil)
	check(s.b, socket.Open())
	return thriftCaller{thrift.NewTBinaryProtocolConf(thrift.NewTBufferedTransport(socket, 64<<10), nil), s.b.Context()}, socket
}

// field writes a number, a text, or a struct of such fields.
type field func(c thriftCaller, id int16)

func number(n int32) field {
	return func(c thriftCaller, id int16) {
		_, _ = c.WriteFieldBegin(c.ctx, "", thrift.I32, id), c.WriteI32(c.ctx, n)
	}
}

func text(s string) field {
	return func(c thriftCaller, id int16) {
		_, _ = c.WriteFieldBegin(c.ctx, "", thrift.STRING, id), c.WriteString(c.ctx, s)
	}
}

func structOf(fields ...field) field {
	return func(c thriftCaller, id int16) { _ = c.WriteFieldBegin(c.ctx, "", thrift.STRUCT, id); c.write(fields) }
}

func listOfOne(fields ...field) field {
	return func(c thriftCaller, id int16) {
		_, _ = c.WriteFieldBegin(c.ctx, "", thrift.LIST, id), c.WriteListBegin(c.ctx, thrift.STRUCT, 1)
		c.write(fields)
	}
}

func (c thriftCaller) write(fields []field) {
	for i, f := range fields {
		if f != nil {
			f(c, int16(i+1))
		}
	}
	_ = c.WriteFieldStop(c.ctx)
}

// call returns the number that a method returns, or the length of its list.
func (c thriftCaller) call(method string, args ...field) (result int32, err error) {
	_ = c.WriteMessageBegin(c.ctx, method, thrift.CALL, 0)
	c.write(args)
	flushErr := c.Flush(c.ctx)
	_, message, _, beginErr := c.ReadMessageBegin(c.ctx)
	_, kind, id, fieldErr := c.ReadFieldBegin(c.ctx)
	switch err = cmp.Or(flushErr, beginErr, fieldErr); {
	case err != nil || kind == thrift.STOP:
		return 0, err
	case message != thrift.REPLY || id != 0:
		return 0, fmt.Errorf("%s has thrown an exception", method)
	case kind == thrift.I32:
		result, err = c.ReadI32(c.ctx)
	default:
		var length int
		for _, length, err = c.ReadListBegin(c.ctx); err == nil && int(result) < length; result++ {
			err = c.Skip(c.ctx, thrift.STRUCT)
		}
	}
	_, stopErr := c.ReadByte(c.ctx)
	return result, cmp.Or(err, stopErr)
}

func (c thriftCaller) expect(rows int32, method string, args ...field) error {
	got, err := c.call(method, args...)
	if err == nil && got != rows {
		return fmt.Errorf("%s returned %d rows", method, got)
	}
	return err
}

func (c thriftCaller) get() error {
	return c.expect(1, "getRow", text(gatewayTable), text(gatewayKey()))
}

func (c thriftCaller) put() error {
	return c.expect(0, "mutateRow", text(gatewayTable), text(gatewayKey()), listOfOne(nil, text("family:field0"), text(newValue)))
}

// scan is as happybase makes one, with the size of its batch as the scan's caching.
func (c thriftCaller) scan() error {
	id, err := c.call("scannerOpenWithScan", text(gatewayTable), structOf(text(gatewayKey()), nil, nil, nil, number(rowsPerScan)))
	return cmp.Or(err, c.expect(rowsPerScan, "scannerGetList", number(id), number(rowsPerScan)), c.expect(0, "scannerClose", number(id)))
}
