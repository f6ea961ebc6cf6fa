package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

var (
	preemptions       = prometheus.NewCounter(prometheus.CounterOpts{Name: "atoll_preemptions_total", Help: "Times that a workload began to take room from others in a cluster."})
	preemptedReplicas = prometheus.NewCounter(prometheus.CounterOpts{Name: "atoll_preempted_replicas_total", Help: "Replicas that gave way to a Subscription of higher priority."})
)

func countPreemptions(c change[appsapi.Placement]) {
	if c.old || c.after == nil {
		return
	}
	var was appsapi.PlacementSpec
	if c.before != nil {
		was = c.before.Spec
	}
	for _, nomination := range c.after.Spec.Nominations {
		known := func(n appsapi.Nomination) bool { return n.ID == nomination.ID }
		if len(nomination.Victims) > 0 && !slices.ContainsFunc(was.Nominations, known) {
			preemptions.Inc()
		}
	}
	for _, loss := range c.after.Spec.Losses {
		known := func(l appsapi.Loss) bool { return l.Nomination == loss.Nomination && l.Workload == loss.Workload }
		if !slices.ContainsFunc(was.Losses, known) {
			preemptedReplicas.Add(float64(max(0, loss.Replicas)))
		}
	}
}
