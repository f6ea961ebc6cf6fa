package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	resultSuccess = "success"
	resultError   = "error"
)

var (
	passes       = counters("atoll_delivery_passes_total", "Passes over a Description. One that ends in an error is made again.", "result", resultSuccess, resultError)
	passDuration = durations("atoll_delivery_pass_duration_seconds", "How long a pass over a Description takes.")
	driftRepairs = prometheus.NewCounter(prometheus.CounterOpts{Name: "atoll_drift_repairs_total", Help: "Changes in members that this process undid."})
	queues       sources[func() int]
	queueDepth   = prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "atoll_delivery_queue_depth", Help: "Descriptions that wait for a pass, in all members that this process delivers to.",
	}, func() (sum float64) {
		for length := range queues.each {
			sum += float64(length())
		}
		return sum
	})
)

// Delivery returns the metrics of a process that writes to members: an agent, or a hub for those in Push mode.
func Delivery() []prometheus.Collector {
	return []prometheus.Collector{passes, passDuration, driftRepairs, queueDepth}
}

// FollowQueue counts a member's queue until stop is called. A named work queue would cost each member a ticker.
func FollowQueue(length func() int) (stop func()) { return queues.add(length) }

// PassEnded records a pass over a Description.
func PassEnded(took time.Duration, err error) {
	result := resultSuccess
	if err != nil {
		result = resultError
	}
	passes.WithLabelValues(result).Inc()
	passDuration.Observe(took.Seconds())
}

// DriftRepaired records that a change in a member was undone.
func DriftRepaired() { driftRepairs.Inc() }
