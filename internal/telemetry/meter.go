// Package telemetry is what a node measures of itself: metrics for Prometheus, a
// log of slow requests, and the last hour for the console's plots.
package telemetry

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/time/rate"
)

// Op is a kind of request to a region.
type Op int

// The kinds. A write may hold many mutations, and a scan is one page.
const (
	Get Op = iota
	Write
	Scan
	Ops
)

func (op Op) String() string { return [...]string{"get", "write", "scan"}[op] }

// Bounds are the upper ends of the latency buckets, in seconds.
var Bounds = prometheus.ExponentialBuckets(8e-6, 2, 22)

// Meter is safe for concurrent use.
type Meter struct {
	*prometheus.Registry
	latency  [Ops]prometheus.Histogram
	failures *prometheus.CounterVec
	slow     time.Duration
	logger   *slog.Logger
	logging  *rate.Limiter
	history  history
	served   atomic.Uint64
}

// NewMeter logs the requests that take longer than slow, up to ten a second.
func NewMeter(slow time.Duration, logger *slog.Logger) *Meter {
	m := &Meter{Registry: prometheus.NewRegistry(), slow: slow, logger: logger, logging: rate.NewLimiter(10, 10)}
	for op := range Ops {
		m.latency[op] = prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "stoa_request_seconds", Help: "Time that regions took over requests.", Buckets: Bounds, ConstLabels: prometheus.Labels{"op": op.String()},
		})
		m.MustRegister(m.latency[op])
	}
	m.failures = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "stoa_request_failures_total", Help: "Requests that regions failed or refused."}, []string{"op", "kind"})
	m.MustRegister(m.failures, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Request is what the log says of a slow one. It has no key, since keys are data.
type Request struct {
	Op          Op
	User, Table string
	Region      uint64
}

// Observe counts a request that has been served.
func (m *Meter) Observe(r Request, took time.Duration) {
	m.served.Add(1)
	if m.latency[r.Op].Observe(took.Seconds()); took > m.slow && m.logging.Allow() {
		m.logger.Warn("slow request", "op", r.Op.String(), "table", r.Table, "region", r.Region, "user", r.User, "took", took.String())
	}
}

// Served returns how many requests have been.
func (m *Meter) Served() uint64 { return m.served.Load() }

// Failed counts a request that has not been served.
func (m *Meter) Failed(op Op, kind error) {
	m.failures.WithLabelValues(op.String(), kind.Error()).Inc()
}

// Gauge is a figure that is worked out when it is asked for.
type Gauge struct {
	Name, Help string
	Value      float64
}

// Gauges adds the figures that read returns.
func (m *Meter) Gauges(read func() []Gauge) { m.MustRegister(gauges(read)) }

type gauges func() []Gauge

// Describe says nothing, since only the leader has some of them.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (read gauges) Collect(out chan<- prometheus.Metric) {
	for _, g := range read() {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(g.Name, g.Help, nil, nil), prometheus.GaugeValue, g.Value)
	}
}
