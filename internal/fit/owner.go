package fit

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/workload"
)

// owner is a workload, with its pods that have not finished.
type owner struct {
	key    ownerKey
	pods   []*replica
	claims []*claim
	// steered is the claim, if it has only one and it is known which pods lowering that removes.
	steered *claim
}

type ownerKey struct{ group, kind, namespace, name string }

func ownerOf(pod *corev1.Pod) (_ ownerKey, owned bool) {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil {
		return ownerKey{}, false
	}
	key := ownerKey{kind: ref.Kind, namespace: pod.Namespace, name: ref.Name}
	if group, _, grouped := strings.Cut(ref.APIVersion, "/"); grouped {
		key.group = group
	}
	if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; key.group == appsv1.GroupName && key.kind == workload.KindReplicaSet {
		if name, cut := strings.CutSuffix(key.name, "-"+hash); cut {
			key.kind, key.name = workload.KindDeployment, name
		}
	}
	return key, true
}

func (l *Ledger) owner(key ownerKey) *owner {
	o := l.owners[key]
	if o == nil {
		o = &owner{key: key}
		l.owners[key] = o
	}
	return o
}

func (l *Ledger) setClaims(o *owner, claims []*claim) {
	o.claims, o.steered = claims, nil
	if len(claims) == 1 && !claims[0].custom {
		o.steered = claims[0]
	}
	for _, c := range claims {
		l.unsettle(c)
	}
	o.offer()
}

func (l *Ledger) tidyOwner(o *owner) {
	if len(o.pods)+len(o.claims) == 0 {
		delete(l.owners, o.key)
	}
}

// selects tells whether a pod bears all the labels of the claim's template.
func (c *claim) selects(r *replica) bool {
	for key, value := range c.labels() {
		if held, ok := r.labels[key]; !ok || held != value {
			return false
		}
	}
	return len(c.labels()) > 0
}

func (c *claim) pods() []*replica {
	if !c.custom || len(c.owner.pods) > 0 {
		return c.owner.pods
	}
	var selected []*replica
	for _, r := range c.space.pods {
		if !r.finished && c.selects(r) {
			selected = append(selected, r)
		}
	}
	return selected
}

// count sorts the claim's pods into those that stay and those that leave, and finds how many are missing.
func (c *claim) count() {
	all := c.pods()
	c.staying, c.leaving, c.replacing, c.rungs = nil, nil, 0, nil
	if c.ordered() {
		c.first = c.firstOrdinal(all)
	}
	for _, r := range all {
		switch {
		case r.deleted != nil && !r.overdue:
			c.replacing++
		case r.deleted != nil:
		case !c.ordered() || r.ordinal >= c.first && r.ordinal < c.first+int(c.Replicas):
			c.staying = append(c.staying, r)
		case slices.Contains(c.Doomed, r.name):
			c.leaving = append(c.leaving, r)
		}
	}
	for _, name := range slices.Backward(c.Doomed) { // an earlier one may have been passed over
		if r := c.space.pods[name]; len(c.staying) > int(c.Replicas) && slices.Contains(c.staying, r) {
			c.staying, c.leaving = without(c.staying, r), append(c.leaving, r)
		}
	}
	c.uncreated, c.unbound = max(0, int(c.Replicas)-len(c.staying)), 0
	for _, r := range c.staying {
		if !r.bound() {
			c.unbound++
		}
	}
}

// firstOrdinal infers spec.ordinals.start from the pods: it is 0 unless some would be out of range then.
func (c *claim) firstOrdinal(all []*replica) int {
	lowest, highest := -1, -1
	for _, r := range all {
		if r.ordinal >= 0 && !slices.Contains(c.Doomed, r.name) {
			highest = max(highest, r.ordinal)
			if lowest < 0 || r.ordinal < lowest {
				lowest = r.ordinal
			}
		}
	}
	if highest < int(c.Replicas) {
		return 0
	}
	return lowest
}
