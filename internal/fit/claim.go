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
	uprooted  bool // its phantoms must be placed again, not only added to or cut short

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

func (c *claim) steerable() bool { return c.owner.steered == c }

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
	c.uprooted = c.uprooted || !sameShape(c.Shape, given.Shape)
	if !slices.Equal(c.Seats, given.Seats) {
		l.releaseSeats(c)
	}
	c.leaveBudgets()
	reranked := c.Priority != given.Priority || c.Preemptible != given.Preemptible
	c.Claim, c.round = *given, l.rounds
	if reranked {
		c.owner.offer()
	}
	c.Replicas, c.Doomed, c.Seats = max(c.Replicas, 0), slices.Clone(c.Doomed), slices.Clone(c.Seats)
	for _, b := range c.space.budgets {
		b.offerClaim(c)
	}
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
	l.claims[given.Key] = c
	c.space.claims.put(c, true)
	l.setClaims(c.owner, append(c.owner.claims, c))
	// Its gated pods now hold room.
	l.eased = l.eased || len(c.owner.pods) > 0
	return c
}

func (c *claim) leaveBudgets() {
	for _, b := range c.budgets {
		delete(b.claims, c)
	}
	c.budgets = nil
}

func (l *Ledger) removeClaim(c *claim) {
	l.releaseSeats(c)
	l.cut(c, 0)
	c.leaveBudgets()
	delete(l.claims, c.Key)
	delete(l.waiting, c)
	delete(l.shrinking, c)
	delete(c.space.claims, c)
	if c.unsettled {
		l.unsettled = without(l.unsettled, c)
	}
	c.space.byLabels = without(c.space.byLabels, c)
	l.setClaims(c.owner, without(c.owner.claims, c))
	l.changed = l.changed || c.unbound > 0 // its gated pods hold room no longer
	l.tidyOwner(c.owner)
	l.tidySpace(c.space)
}
