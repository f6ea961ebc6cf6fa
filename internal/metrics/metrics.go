// Package metrics defines what the hub and the agent tell Prometheus.
// No label holds the name of a cluster or an object, so the number of series does not grow with the fleet.
package metrics

import (
	"context"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	clientmetrics "k8s.io/client-go/tools/metrics"
	libraries "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Process describes the command that serves metrics.
type Process struct {
	// Command is "hub", "up" or "agent".
	Command, Version string
	// Ready gives the answer of /readyz.
	Ready func() error
}

// Handler serves a process's own metrics, those of its parts, and those of the libraries.
func Handler(process Process, parts ...prometheus.Collector) http.Handler {
	own := prometheus.NewRegistry()
	own.MustRegister(parts...)
	own.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "atoll_build_info", Help: "Always 1. Its labels name the command and its version.",
			ConstLabels: prometheus.Labels{"command": process.Command, "version": process.Version},
		}, func() float64 { return 1 }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "atoll_ready", Help: "1 while /readyz answers with success."},
			func() float64 { return oneIf(process.Ready() == nil) }),
	)
	return promhttp.HandlerFor(prometheus.Gatherers{own, libraries.Registry}, promhttp.HandlerOpts{})
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// LabelRequests makes the host in rest_client_requests_total "hub" or "member". The library would keep a series for
// each member's address. Call it before the first request.
func LabelRequests(isHub func(host string) bool) {
	clientmetrics.RequestResult = byRole{clientmetrics.RequestResult, isHub}
}

type byRole struct {
	next  clientmetrics.ResultMetric
	isHub func(host string) bool
}

func (r byRole) Increment(ctx context.Context, code, method, host string) {
	role := "member"
	if r.isHub(host) {
		role = "hub"
	}
	r.next.Increment(ctx, code, method, role)
}

// sources are the running parts that a scrape asks for a value.
type sources[T any] struct{ all sync.Map }

// add returns the function that takes the source away again.
func (s *sources[T]) add(source T) (remove func()) {
	key := new(T)
	*key = source
	s.all.Store(key, nil)
	return func() { s.all.Delete(key) }
}

func (s *sources[T]) each(yield func(T) bool) {
	s.all.Range(func(key, _ any) bool { return yield(*key.(*T)) })
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

// counters returns a vector whose series all exist from the start, so that a rate sees their first step.
func counters(name, help, label string, values ...string) *prometheus.CounterVec {
	vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	for _, value := range values {
		vector.WithLabelValues(value)
	}
	return vector
}

// durations reach from a write on a quiet hub to a member that was away.
func durations(name, help string) prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: name, Help: help, Buckets: []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900},
	})
}
