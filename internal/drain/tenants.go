package drain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/place"
)

// Fleet is what the hub holds at one moment.
type Fleet struct {
	// Clusters are sorted by name.
	Clusters      []fleet.Cluster
	Subscriptions []*appsapi.Subscription
	Descriptions  []*appsapi.Description
	Now           time.Time
}

// Draining returns the fleet with the named clusters drained.
func (f Fleet) Draining(names []string) Fleet {
	f.Clusters = slices.Clone(f.Clusters)
	for i, cluster := range f.Clusters {
		if slices.Contains(names, cluster.Name) {
			f.Clusters[i].Taints = Drained(cluster.Taints, f.Now)
		}
	}
	return f
}

// Tenant is one Subscription in one cluster.
type Tenant struct {
	Cluster      string
	Subscription appsapi.SubscriptionRef
	// Leaves is set unless it tolerates the cluster's taints for good.
	Leaves bool
	// Replicas sums its shares there.
	Replicas int32
	// Outlook says what happens to it, or what that waits for.
	Outlook string
}

// Tenants lists what the named clusters hold, by cluster and Subscription.
func (f Fleet) Tenants(names []string) (tenants []Tenant) {
	clusters, subs := map[string]fleet.Cluster{}, map[appsapi.SubscriptionRef]*appsapi.Subscription{}
	for _, cluster := range f.Clusters {
		if slices.Contains(names, cluster.Name) {
			clusters[cluster.Namespace] = cluster
		}
	}
	for _, sub := range f.Subscriptions {
		subs[fleet.RefTo(sub)] = sub
	}
	for _, d := range f.Descriptions {
		if cluster, named := clusters[d.Namespace]; named {
			tenants = append(tenants, f.tenant(cluster, subs[d.Spec.Subscription], d))
		}
	}
	slices.SortFunc(tenants, func(a, b Tenant) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Subscription.String(), b.Subscription.String()))
	})
	return tenants
}

func (f Fleet) tenant(cluster fleet.Cluster, sub *appsapi.Subscription, d *appsapi.Description) Tenant {
	t := Tenant{Cluster: cluster.Name, Subscription: d.Spec.Subscription, Leaves: true}
	if d.Spec.Remove {
		t.Outlook = "is being removed"
		if cluster.NotReady != "" {
			t.Outlook = "is removed when the cluster is ready again"
		}
		return t
	}
	for _, share := range d.Spec.Shares {
		t.Replicas += share.Replicas
	}
	if sub == nil {
		t.Leaves, t.Outlook = false, "stays: its Subscription is gone"
		return t
	}
	selector, err := place.NewSelector(&sub.Spec)
	if err != nil {
		t.Outlook = fmt.Sprintf("cannot leave until it is corrected: %v", err)
		return t
	}
	switch verdict := selector.Judge(cluster, true, f.Now); {
	case verdict.Eligible && verdict.Until.IsZero():
		t.Leaves, t.Outlook = false, "stays: it tolerates the taint"
	case sub.Spec.Suspend:
		t.Outlook = "cannot leave until spec.suspend is set to false"
	case verdict.Eligible:
		t.Outlook = "leaves when its toleration ends, at " + verdict.Until.UTC().Format(time.RFC3339)
	case sub.Spec.PreserveOnDeletion:
		t.Outlook = "leaves, but its objects keep running there, since it has preserveOnDeletion"
	case t.Replicas > 0:
		t.Outlook = fmt.Sprintf("leaves, with %s to place elsewhere", phrase.Count(t.Replicas, "replica"))
	default:
		t.Outlook = "leaves, and its objects there are deleted"
	}
	return t
}

// Displaced counts, by Subscription, the replicas of the tenants that leave.
func Displaced(tenants []Tenant) map[appsapi.SubscriptionRef]int32 {
	displaced := map[appsapi.SubscriptionRef]int32{}
	for _, t := range tenants {
		if t.Leaves && t.Replicas > 0 {
			displaced[t.Subscription] += t.Replicas
		}
	}
	return displaced
}

// Stranded counts the displaced replicas that no other cluster may take, whatever its room.
func (f Fleet) Stranded(tenants []Tenant) map[appsapi.SubscriptionRef]int32 {
	stranded := Displaced(tenants)
	for _, sub := range f.Subscriptions {
		if ref := fleet.RefTo(sub); stranded[ref] > 0 && f.hasRefuge(sub) {
			delete(stranded, ref)
		}
	}
	return stranded
}

func (f Fleet) hasRefuge(sub *appsapi.Subscription) bool {
	rules, err := place.NewRules(sub)
	if err != nil || rules.Dividing == "" {
		return true // nothing is divided anew, so nothing becomes unplaced
	}
	var open []place.Candidate
	for _, cluster := range f.Clusters {
		if verdict := rules.Judge(cluster, false, f.Now); verdict.Eligible && verdict.Until.IsZero() && cluster.NotReady == "" {
			open = append(open, place.Candidate{Name: cluster.Name, Labels: cluster.Labels})
		}
	}
	open, _ = rules.Keep(open)
	if rules.Dividing == appsapi.DynamicDividing {
		return len(open) > 0
	}
	_, unplaced := rules.Divide(1, open, nil)
	return unplaced == 0
}
