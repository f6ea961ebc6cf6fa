package fleetplan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

type lossID struct {
	nomination   string
	subscription appsapi.SubscriptionRef
	workload     appsapi.ObjectRef
}

// noteLosses adds the losses in a tenant's Placement that are new or, if it is the stored one, still under way.
func (p *Planner) noteLosses(t *tenant, decided bool) {
	if t.in.Placement == nil {
		return
	}
	for _, loss := range t.in.Placement.Losses {
		id := lossID{loss.Nomination, t.ref, loss.Workload}
		if !p.met[id] && (decided || len(loss.Pods) > 0) {
			p.addVictim(t, loss)
		}
		p.met[id] = true
	}
}

// addVictim joins what one workload gives to one Subscription in one cluster.
func (p *Planner) addVictim(t *tenant, loss appsapi.Loss) {
	i := slices.IndexFunc(p.victims, func(v Victim) bool {
		return v.Subscription == t.ref.String() && v.Workload == loss.Workload && v.Cluster == loss.Cluster && v.To == loss.To.String()
	})
	if i < 0 {
		i = len(p.victims)
		p.victims = append(p.victims, Victim{Subscription: t.ref.String(), Workload: loss.Workload, Cluster: loss.Cluster, To: loss.To.String(), Pods: []string{}})
	}
	p.victims[i].Replicas += loss.Replicas
	p.victims[i].Pods = append(p.victims[i].Pods, loss.Pods...)
}

func (p *Planner) removeVictims(t *tenant) {
	if t.in.Placement == nil {
		return
	}
	for _, loss := range t.in.Placement.Losses {
		if m := p.members[loss.Cluster]; m != nil {
			m.remove(loss.Workload.Namespace, loss.Pods)
		}
	}
}

// letPreemptorsArrive ends the wait of victims for their preemptors' pods, which no plan starts, and tells whether there was any.
// The room of those pods stays claimed.
func (p *Planner) letPreemptorsArrive() (waited bool) {
	for _, t := range p.tenants {
		if t.in.Placement == nil || !slices.ContainsFunc(t.in.Placement.Losses, func(l appsapi.Loss) bool { return !l.Time.IsZero() }) {
			continue
		}
		t.in.Placement, waited = t.in.Placement.DeepCopy(), true
		for i := range t.in.Placement.Losses {
			t.in.Placement.Losses[i].Time = metav1.Time{}
		}
	}
	return waited
}

// traceVictims says where each victim's workload grows, and what it is left short of.
func traceVictims(victims []Victim, subscriptions []Subscription) {
	for i := range victims {
		v := &victims[i]
		v.MovesTo = []appsapi.ClusterShare{}
		for _, s := range subscriptions {
			n := slices.IndexFunc(s.Workloads, func(w Workload) bool { return w.ObjectRef == v.Workload })
			if s.Subscription != v.Subscription || n < 0 {
				continue
			}
			v.Unplaced = s.Workloads[n].Unplaced
			for _, share := range s.Workloads[n].Shares {
				if share.After > share.Before {
					v.MovesTo = append(v.MovesTo, appsapi.ClusterShare{Cluster: share.Cluster, Replicas: share.After - share.Before})
				}
			}
		}
	}
}
