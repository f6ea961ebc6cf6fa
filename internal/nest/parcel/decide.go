package parcel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Situation is one Description beside a reading of the child.
type Situation struct {
	Spec *appsapi.DescriptionSpec
	// Parcel is empty for a removal.
	Parcel *Parcel
	Child  *change.Hub
	// Others has the parcels of the parent's other Subscriptions for this child. One that cannot be read is nil, and keeps what it has.
	Others map[string]*Parcel
}

// Decision is what to do in the child. The marks on its objects are the only record of ownership, so none can fall out of step.
type Decision struct {
	// Items are one change, deletions included.
	Items []change.Item
	// Obstacles are the objects for whose sake no part of the change may be written.
	Obstacles []plan.Outcome
	// Departing are the objects that left the parcel and are still the Subscription's.
	Departing []plan.Outcome
	// Kept become the child's own once the change is written, in this order.
	Kept []Key
	// Entangled is set when another Description bears on the decision.
	Entangled bool
}

// Decide writes nothing.
func Decide(s Situation) (Decision, error) {
	var d Decision
	for _, item := range s.Parcel.Items {
		d.want(s, item)
	}
	return d, d.prune(s)
}

func (s Situation) owner() string { return s.Spec.Subscription.String() }

// Stored returns what holds an object in a hub.
func Stored(hub *change.Hub, key Key) (objects []metav1.Object) {
	if key.Own {
		if live := hub.Objects[key.ObjectRef]; live != nil {
			objects = append(objects, live)
		}
		return objects
	}
	for _, holder := range hub.Holders[key.ObjectRef] {
		objects = append(objects, holder)
	}
	return objects
}

func (d *Decision) want(s Situation, item change.Item) {
	key := keyOf(item)
	obstacle := func(state plan.State, reason, format string, args ...any) {
		d.Obstacles = append(d.Obstacles, plan.Outcome{Ref: item.Ref, State: state, Reason: reason, Message: fmt.Sprintf(format, args...)})
	}
	for _, live := range Stored(s.Child, key) {
		holder := change.ParentOf(live)
		theirs, hasRival := s.Others[holder]
		switch {
		case live.GetDeletionTimestamp() != nil:
			obstacle(plan.Waiting, plan.ReasonDeleting, "is being deleted in the child hub, and is given again once it is gone")
		case holder == "" && !s.Spec.Adopt && plan.KindOf(item.Ref) == plan.NamespaceKind: // used as it is, as in a member
		case holder == "" && !s.Spec.Adopt:
			obstacle(plan.Failed, plan.ReasonNotOwned, "the child hub has its own, so it was given no part of this change; delete that one, or set spec.adopt: true")
		case !hasRival || theirs != nil && theirs.digests[key] == "":
			continue
		case theirs == nil || theirs.digests[key] != s.Parcel.digests[key]:
			d.Entangled = true
			obstacle(plan.Failed, plan.ReasonClash, "belongs to Subscription %s, which renders it differently; make them agree, or drop it from one", holder)
		default:
			d.Entangled = true
		}
		return
	}
	item.Parent = s.owner()
	d.Items = append(d.Items, item)
}

// leaving returns the Subscription's objects that its parcel no longer has. Subscriptions come last.
func (s Situation) leaving() (keys []Key) {
	consider := func(key Key) {
		owned := slices.ContainsFunc(Stored(s.Child, key), func(live metav1.Object) bool { return change.ParentOf(live) == s.owner() })
		if owned && s.Parcel.digests[key] == "" {
			keys = append(keys, key)
		}
	}
	for ref := range s.Child.Holders {
		consider(Key{ref, false})
	}
	for ref := range s.Child.Objects {
		consider(Key{ref, true})
	}
	rank := map[bool]int{true: 1}
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(rank[a.isSubscription()]-rank[b.isSubscription()], fleet.CompareRefs(a.ObjectRef, b.ObjectRef), rank[a.Own]-rank[b.Own])
	})
	return keys
}

func (d *Decision) prune(s Situation) error {
	leaving := s.leaving()
	if len(leaving) == 0 {
		return nil
	}
	needed, err := s.neededByTheChild(leaving)
	if err != nil {
		return err
	}
	for _, key := range leaving {
		depart := func(reason, message string) {
			d.Departing = append(d.Departing, plan.Outcome{Ref: key.ObjectRef, State: plan.Waiting, Reason: reason, Message: message})
		}
		switch heir := s.heir(key); {
		case Stored(s.Child, key)[0].GetDeletionTimestamp() != nil:
			depart(plan.ReasonDeleting, "is being removed from the child hub's clusters; 'atoll status' there says which it awaits")
		case heir != "":
			d.Entangled = true
			depart(plan.ReasonInProgress, "waits for Subscription "+heir+" to take it over")
		case s.retained(key):
		case s.spared(key) || needed[key]:
			d.Kept = append(d.Kept, key)
		default:
			d.Items = append(d.Items, change.Item{Ref: key.ObjectRef, Own: key.Own, Parent: s.owner(), Drop: true})
		}
	}
	return nil
}

func (s Situation) heir(key Key) string {
	for _, owner := range slices.Sorted(maps.Keys(s.Others)) {
		if theirs := s.Others[owner]; theirs != nil && theirs.digests[key] != "" {
			return owner
		}
	}
	return ""
}

// retained tells whether the parent has asked to leave an object for a Description that is yet to come.
func (s Situation) retained(key Key) bool {
	name := Stored(s.Child, key)[0].GetName()
	return slices.ContainsFunc(s.Spec.Retain, func(ref appsapi.ObjectRef) bool {
		return ref == key.ObjectRef || !key.Own && ref.Kind == appsapi.KindManifest && ref.Name == name ||
			key.Own && ref.Kind == appsapi.KindHelmChart && valuesName(ref) == name
	})
}

// spared reads the annotation only on Atoll's own kinds. On a template it is meant for the clusters.
func (s Situation) spared(key Key) bool {
	return s.Spec.Remove && s.Spec.PreserveOnDeletion ||
		key.Own && key.Kind != appsapi.KindHelmChart && plan.Spared(key.ObjectRef, s.Child.Objects[key.ObjectRef].GetAnnotations()[appsapi.AnnotationPrune])
}

// neededByTheChild returns the templates and charts that a feed of the child's own Subscriptions names, or that one
// which is being spared matches. Deleting those would stop the Subscription, or take objects from its clusters.
func (s Situation) neededByTheChild(leaving []Key) (map[Key]bool, error) {
	state, err := s.Child.State()
	if err != nil {
		return nil, err
	}
	catalog, needed := fleet.NewCatalog(state.Templates), map[Key]bool{}
	for _, sub := range state.Subscriptions {
		key := Key{change.SubscriptionObject(fleet.RefTo(sub)), true}
		spared := slices.Contains(leaving, key) && s.spared(key)
		if sub.DeletionTimestamp != nil || !spared && (change.ParentOf(sub) == s.owner() || s.Parcel.digests[key] != "") {
			continue
		}
		for _, feed := range sub.Spec.Feeds {
			matcher, _ := fleet.NewMatcher(&feed) // an invalid one matches nothing
			for _, template := range catalog.Find(matcher) {
				if feed.Name != "" || spared {
					needed[Key{template.Ref, template.Chart != nil}] = true
					needed[Key{appsapi.ObjectRef{Group: template.Ref.Group, Kind: appsapi.KindGlobalization, Name: valuesName(template.Ref)}, true}] = true
				}
			}
		}
	}
	return needed, nil
}

// SyncRequest identifies the parent's requests to sync. It is empty if there were none.
func SyncRequest(spec *appsapi.DescriptionSpec) string {
	if spec.Inputs.Sync+spec.Inputs.ClusterSync == "" {
		return ""
	}
	return fleet.Hash(spec.Inputs.Sync, spec.Inputs.ClusterSync)
}
