package fit

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/atoll-fleet/atoll/internal/workload"
)

// claim is a Claim, and what has become of it in the cluster.
type claim struct {
	Claim
	owner     *owner
	space     *namespace
	custom    bool // of a kind whose controller's ways are unknown
	budgets   []*budget
	promise   int // Ledger.promises when it last grew
	round     int // Ledger.rounds when it was last sent
	unsettled bool

	staying   []*replica // pods that are neither terminating nor leaving
	unbound   int        // those of them without a node
	leaving   []*replica // doomed pods
	replacing int        // terminating pods
	first     int        // a StatefulSet's lowest ordinal
	uncreated int

	model    *model     // set if it has seats or uncreated replicas
	seats    []*replica // of its nomination
	phantoms []*replica // uncreated replicas that have a node
	admitted int        // those without one that the quotas let in
	spells   []spell

	rungs []*replica // see ladder
	taken int        // within a bid
}

func (c *claim) homeless() int { return c.uncreated - len(c.phantoms) }

func (c *claim) ordered() bool { return !c.custom && c.owner.key.kind == workload.KindStatefulSet }

// steerable tells whether it is known which pods lowering the claim removes.
func (c *claim) steerable() bool { return !c.custom && len(c.owner.claims) == 1 }

func (c *claim) labels() labels.Set {
	if c.Shape == nil {
		return nil
	}
	return c.Shape.Template.Labels
}

func compareKeys(a, b *Key) int {
	return cmp.Or(
		cmp.Compare(a.Subscription.Namespace, b.Subscription.Namespace), cmp.Compare(a.Subscription.Name, b.Subscription.Name),
		cmp.Compare(a.Workload.Namespace, b.Workload.Namespace), cmp.Compare(a.Workload.Name, b.Workload.Name),
		cmp.Compare(a.Workload.Kind, b.Workload.Kind), cmp.Compare(a.Workload.Group, b.Workload.Group))
}

func (l *Ledger) recordClaims(claims []Claim, complete bool) {
	l.promises++
	if complete {
		l.rounds++
	}
	for i := range claims {
		l.recordClaim(&claims[i])
	}
	if !complete {
		return
	}
	for _, c := range l.claims {
		if c.round != l.rounds {
			l.removeClaim(c)
		}
	}
}

func sameShape(a, b *Shape) bool {
	return a == b || a != nil && b != nil && a.Digest != "" && a.Digest == b.Digest
}

func (c *claim) equals(other *Claim) bool {
	return c.Replicas == other.Replicas && c.Priority == other.Priority && c.Preemptible == other.Preemptible && c.Lost == other.Lost &&
		sameShape(c.Shape, other.Shape) && slices.Equal(c.Doomed, other.Doomed) && slices.Equal(c.Seats, other.Seats)
}

func (l *Ledger) recordClaim(given *Claim) {
	c := l.claims[given.Key]
	if c != nil && given.Shape != nil && given.Shape.Namespace != c.space.name {
		l.removeClaim(c)
		c = nil
	}
	if c == nil {
		c = l.addClaim(given)
	} else if c.equals(given) {
		c.round = l.rounds
		return
	}
	if given.Replicas > c.Replicas {
		c.promise = l.promises
	}
	l.enlist(c, -1)
	c.Claim, c.round = *given, l.rounds
	c.Replicas, c.Doomed, c.Seats = max(c.Replicas, 0), slices.Clone(c.Doomed), slices.Clone(c.Seats)
	l.enlist(c, 1)
	l.unsettle(c)
}

func (l *Ledger) addClaim(given *Claim) *claim {
	ref := given.Key.Workload
	if given.Shape != nil {
		ref.Namespace = given.Shape.Namespace
	}
	c := &claim{space: l.space(ref.Namespace), owner: l.owner(ownerKey{ref.Group, ref.Kind, ref.Namespace, ref.Name})}
	c.custom = ref.Group != appsv1.GroupName ||
		ref.Kind != workload.KindDeployment && ref.Kind != workload.KindReplicaSet && ref.Kind != workload.KindStatefulSet
	if c.custom {
		c.space.byLabels = append(c.space.byLabels, c)
	}
	l.claims[given.Key], c.owner.claims = c, append(c.owner.claims, c)
	c.space.claims.put(c, true)
	for _, other := range c.owner.claims {
		l.unsettle(other)
	}
	// Its gated pods now hold room.
	l.eased = l.eased || len(c.owner.pods) > 0
	return c
}

// enlist enters a claim where its priority and labels put it (+1), or takes it out (-1).
func (l *Ledger) enlist(c *claim, sign int) {
	if c.Preemptible && c.Replicas > 0 {
		if l.priorities[c.Priority] += sign; l.priorities[c.Priority] == 0 {
			delete(l.priorities, c.Priority)
		}
	}
	for _, b := range c.budgets {
		delete(b.claims, c)
	}
	if c.budgets = nil; sign > 0 {
		for _, b := range c.space.budgets {
			b.offerClaim(c)
		}
	}
}

func (l *Ledger) removeClaim(c *claim) {
	l.vacate(c)
	l.enlist(c, -1)
	delete(l.claims, c.Key)
	delete(l.waiting, c)
	delete(l.shrinking, c)
	delete(c.space.claims, c)
	if c.unsettled {
		l.unsettled = without(l.unsettled, c)
	}
	c.space.byLabels, c.owner.claims = without(c.space.byLabels, c), without(c.owner.claims, c)
	for _, other := range c.owner.claims {
		l.unsettle(other)
	}
	l.tidyOwner(c.owner)
	l.tidySpace(c.space)
	l.changed = true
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
	for _, name := range c.Doomed {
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
			if highest = max(highest, r.ordinal); lowest < 0 || r.ordinal < lowest {
				lowest = r.ordinal
			}
		}
	}
	if highest < int(c.Replicas) {
		return 0
	}
	return lowest
}
