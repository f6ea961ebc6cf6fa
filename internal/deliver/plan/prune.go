package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Fate is what to do about an object that left a Description.
type Fate int

// The fates.
const (
	// Forget is for an object that is gone, or not this Subscription's.
	Forget Fate = iota
	// HandOver makes another Subscription that wants the object its owner.
	HandOver
	Keep
	Delete
	// AwaitFinalizers is for an object whose deletion has begun.
	AwaitFinalizers
)

// Departure is what is known about an object that left a Description.
type Departure struct {
	// Owner is the Description's Subscription.
	Owner    string
	Preserve bool
	Entry    Entry
	// Live is nil if the object does not exist.
	Live *Live
	// Wanted is set if another Description wants the object.
	Wanted bool
	// Occupied is set if deleting a Namespace or CustomResourceDefinition would take along an object that must stay.
	Occupied bool
}

// Ours tells whether the object exists and is the one that this Subscription delivered.
func (d Departure) Ours() bool {
	switch entry, live := d.Entry, d.Live; {
	case live == nil || live.Owner != "" && live.Owner != d.Owner:
		return false
	case live.UID == entry.UID:
		return live.Owner == d.Owner || !entry.Shared
	default:
		// Only where no UID could be recorded does the annotation decide alone: a copy carries it too.
		return live.Owner == d.Owner && (entry.Pending || entry.Shared || entry.UID == "")
	}
}

// DecideFate picks the fate of an object that left a Description.
func DecideFate(d Departure) Fate {
	switch {
	case !d.Ours():
		return Forget
	case d.Entry.Kept:
		return Keep
	case d.Wanted:
		return HandOver
	case d.Live.Terminating():
		return AwaitFinalizers
	case d.Preserve || d.Occupied || Protected(d.Entry.ObjectRef):
		return Keep
	}
	if Spared(d.Entry.ObjectRef, d.Entry.Prune, d.Live.Prune) {
		return Keep
	}
	return Delete
}

// Spared tells whether an object's kind, or the values of its appsapi.AnnotationPrune, keep it from being deleted.
func Spared(ref appsapi.ObjectRef, prune ...string) bool {
	// A misspelt "false" must not delete.
	refused := slices.ContainsFunc(prune, func(value string) bool { return value != "" && value != "true" })
	return refused || !slices.Contains(prune, "true") && slices.Contains(keptKinds, KindOf(ref))
}

var keptKinds = []schema.GroupKind{NamespaceKind, CRDKind, {Kind: "PersistentVolumeClaim"}, {Kind: "PersistentVolume"}}

// Protected tells whether Atoll or Kubernetes itself lives on an object.
func Protected(ref appsapi.ObjectRef) bool {
	switch KindOf(ref) {
	case NamespaceKind:
		return slices.Contains([]string{SystemNamespace, appsapi.TemplateNamespace, "default", "kube-system", "kube-public", "kube-node-lease"}, ref.Name)
	case CRDKind:
		return strings.HasSuffix(ref.Name, ".apps.clusternet.io") || strings.HasSuffix(ref.Name, ".clusters.clusternet.io")
	}
	return false
}

// Contains tells whether deleting a Namespace, or a CustomResourceDefinition that defines a kind, deletes ref.
func Contains(container appsapi.ObjectRef, defines schema.GroupKind, ref appsapi.ObjectRef) bool {
	switch KindOf(container) {
	case NamespaceKind:
		return ref.Namespace == container.Name
	case CRDKind:
		return KindOf(ref) == defines
	}
	return false
}

// Replacement returns a wanted workload that may be meant to take a departed one's place and could not be created.
func Replacement(departed appsapi.ObjectRef, wanted []Outcome, inventory Inventory) (appsapi.ObjectRef, bool) {
	if IsWorkload(departed) {
		for _, outcome := range wanted {
			ref := outcome.Ref
			if outcome.State == Failed && inventory[ref].Pending && inventory[ref].UID == "" && KindOf(ref) == KindOf(departed) && ref.Namespace == departed.Namespace {
				return ref, true
			}
		}
	}
	return appsapi.ObjectRef{}, false
}
