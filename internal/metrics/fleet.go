package metrics

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

const (
	// statePending is that of an object which nobody has reported on yet.
	statePending = "Pending"
	// stateOther stands for every reason that is not listed. An agent can write any.
	stateOther = "Other"
)

var (
	clusterModes  = []clustersapi.SyncMode{clustersapi.Push, clustersapi.Pull, clustersapi.Dual}
	clusterStates = []string{
		statePending, stateOther, appsapi.ReasonReady, appsapi.ReasonUnreachable, appsapi.ReasonDuplicate,
		clustersapi.ReasonNoCredential, clustersapi.ReasonUnauthorized, clustersapi.ReasonWrongCluster,
	}
	descriptionStates = []string{
		statePending, stateOther, appsapi.ReasonReady, appsapi.ReasonProgressing, appsapi.ReasonUnhealthy, appsapi.ReasonDeliveryFailed,
		appsapi.ReasonSuspended, appsapi.ReasonRemoving, appsapi.ReasonRemoved,
	}
	subscriptionStates = []string{
		statePending, stateOther, appsapi.ReasonReady, appsapi.ReasonProgressing, appsapi.ReasonUnhealthy, appsapi.ReasonDeliveryFailed,
		appsapi.ReasonSuspended, appsapi.ReasonRemoving, appsapi.ReasonUnreachable, appsapi.ReasonInvalid, appsapi.ReasonUnsupported,
		appsapi.ReasonApplyUnfinished, appsapi.ReasonFeedNotFound, appsapi.ReasonNoClusters, appsapi.ReasonRenderFailed,
		appsapi.ReasonAwaitingApproval, appsapi.ReasonHeld, appsapi.ReasonRolloutPaused, appsapi.ReasonRolledBack,
		appsapi.ReasonFetchingChart, appsapi.ReasonFetchFailed, appsapi.ReasonScheduling, appsapi.ReasonUnplaced,
	}
	rolloutPhases = []string{string(appsapi.RolloutProgressing), string(appsapi.RolloutPaused), string(appsapi.RolloutRolledBack), string(appsapi.RolloutCompleted)}

	clusters      = prometheus.NewDesc("atoll_clusters", "Members, by sync mode and the reason of their Ready condition.", []string{"mode", "state"}, nil)
	subscriptions = prometheus.NewDesc("atoll_subscriptions", "Subscriptions, by the reason of their Ready condition.", []string{"state"}, nil)
	descriptions  = prometheus.NewDesc("atoll_descriptions", "Descriptions, by what the member reports. Pending ones have no report on their latest spec.", []string{"state"}, nil)
	rollouts      = prometheus.NewDesc("atoll_rollouts", "Subscriptions with stages, by the phase of their latest rollout.", []string{"phase"}, nil)
	unplaced      = prometheus.NewDesc("atoll_unplaced_replicas", "Replicas of divided workloads that no cluster has.", nil, nil)
	oldestPending = prometheus.NewDesc("atoll_delivery_oldest_pending_seconds", "The longest that a Ready member has owed a report on a change.", nil, nil)

	deliveryDelay      = durations("atoll_delivery_delay_seconds", "From the hub's decision to change a Description until it has the member's report on that.")
	driftReports       = prometheus.NewCounter(prometheus.CounterOpts{Name: "atoll_drift_reports_total", Help: "Reports of repaired drift from all members, those with agents included."})
	rolloutTransitions = counters("atoll_rollout_transitions_total", "Times that a rollout entered a phase.", "phase", rolloutPhases...)
)

// fleet keeps its counts current from events, so that a scrape reads no object.
type fleet struct {
	now func() time.Time

	mu                                    sync.Mutex
	clusters                              map[clusterKind]int
	subscriptions, descriptions, rollouts map[string]int
	unplaced                              int
	// ready counts the Ready clusters in each namespace.
	ready map[string]int
	// pending holds, by namespace and name, since when a Description has lacked a report.
	pending map[string]map[string]time.Time
}

type clusterKind struct {
	mode  clustersapi.SyncMode
	state string
}

func newFleet(now func() time.Time) *fleet {
	return &fleet{
		now: now, clusters: map[clusterKind]int{}, subscriptions: map[string]int{}, descriptions: map[string]int{}, rollouts: map[string]int{},
		ready: map[string]int{}, pending: map[string]map[string]time.Time{},
	}
}

// recount takes an object out of the counts as it was, and puts it in as it is.
func (c change[T]) recount(count func(object *T, by int)) {
	if c.before != nil {
		count(c.before, -1)
	}
	if c.after != nil {
		count(c.after, +1)
	}
}

func stateOf(conditions []metav1.Condition, known []string) string {
	switch ready := meta.FindStatusCondition(conditions, appsapi.ConditionReady); {
	case ready == nil:
		return statePending
	case slices.Contains(known, ready.Reason):
		return ready.Reason
	}
	return stateOther
}

func (f *fleet) cluster(c change[clustersapi.ManagedCluster]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c.recount(func(cluster *clustersapi.ManagedCluster, by int) {
		state := stateOf(cluster.Status.Conditions, clusterStates)
		if f.clusters[clusterKind{cluster.Spec.SyncMode, state}] += by; state != appsapi.ReasonReady {
			return
		}
		if f.ready[cluster.Namespace] += by; f.ready[cluster.Namespace] == 0 {
			delete(f.ready, cluster.Namespace)
		}
	})
}

func (f *fleet) subscription(c change[appsapi.Subscription]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c.recount(func(sub *appsapi.Subscription, by int) {
		f.subscriptions[stateOf(sub.Status.Conditions, subscriptionStates)] += by
		f.unplaced += by * int(sub.Status.UnplacedReplicas)
		if rollout := sub.Status.Rollout; rollout != nil {
			f.rollouts[string(rollout.Phase)] += by
		}
	})
	if c.old || c.after == nil || c.after.Status.Rollout == nil {
		return
	}
	was, is := &appsapi.RolloutStatus{}, c.after.Status.Rollout
	if c.before != nil && c.before.Status.Rollout != nil {
		was = c.before.Status.Rollout
	}
	if (was.ID != is.ID || was.Phase != is.Phase) && slices.Contains(rolloutPhases, string(is.Phase)) {
		rolloutTransitions.WithLabelValues(string(is.Phase)).Inc()
	}
}

func reported(d *appsapi.Description) bool { return d.Status.ObservedGeneration == d.Generation }

func (f *fleet) description(c change[appsapi.Description]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c.recount(func(d *appsapi.Description, by int) {
		state := statePending
		if reported(d) {
			state = stateOf(d.Status.Conditions, descriptionStates)
		}
		f.descriptions[state] += by
	})
	if c.after == nil {
		f.settle(c.before)
		return
	}
	if drift := c.after.Status.LastDrift; drift != nil && c.before != nil {
		if last := c.before.Status.LastDrift; last == nil || last.ObjectRef != drift.ObjectRef || !last.Time.Equal(&drift.Time) {
			driftReports.Inc()
		}
	}
	f.timeDelivery(c)
}

// timeDelivery reads only the hub's clock, so a member's may be wrong.
func (f *fleet) timeDelivery(c change[appsapi.Description]) {
	d := c.after
	since, waiting := f.pending[d.Namespace][d.Name]
	switch {
	case reported(d):
		if f.settle(d); waiting {
			deliveryDelay.Observe(max(0, f.now().Sub(since).Seconds()))
		}
	case !waiting: // a change that overtakes another has been awaited since the first
		since = f.now()
		// New shares and removals leave the time of an earlier change in place.
		if newContent := !c.old && (c.before == nil || c.before.Spec.Change.Number != d.Spec.Change.Number); newContent && !d.Spec.Change.Time.IsZero() {
			since = d.Spec.Change.Time.Time
		}
		if f.pending[d.Namespace] == nil {
			f.pending[d.Namespace] = map[string]time.Time{}
		}
		f.pending[d.Namespace][d.Name] = since
	}
}

func (f *fleet) settle(d *appsapi.Description) {
	if delete(f.pending[d.Namespace], d.Name); len(f.pending[d.Namespace]) == 0 {
		delete(f.pending, d.Namespace)
	}
}

// longestWait leaves out the clusters that are away, which have a metric of their own.
func (f *fleet) longestWait(now time.Time) time.Duration {
	oldest := now
	for namespace, waiting := range f.pending {
		if f.ready[namespace] == 0 {
			continue
		}
		for _, since := range waiting {
			if since.Before(oldest) {
				oldest = since
			}
		}
	}
	return now.Sub(oldest)
}

func (f *fleet) collect(out chan<- prometheus.Metric, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, mode := range clusterModes {
		for _, state := range clusterStates {
			out <- gauge(clusters, float64(f.clusters[clusterKind{mode, state}]), string(mode), state)
		}
	}
	byLabel := func(desc *prometheus.Desc, values []string, counts map[string]int) {
		for _, value := range values {
			out <- gauge(desc, float64(counts[value]), value)
		}
	}
	byLabel(subscriptions, subscriptionStates, f.subscriptions)
	byLabel(descriptions, descriptionStates, f.descriptions)
	byLabel(rollouts, rolloutPhases, f.rollouts)
	out <- gauge(unplaced, float64(f.unplaced))
	out <- gauge(oldestPending, f.longestWait(now).Seconds())
}
