package lifecycle

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// object is all that is kept of an object. It is never changed.
type object struct {
	kind                     *kind
	namespace, name, version string
	uid                      types.UID
	owners                   []metav1.OwnerReference
	finalizers               []string
	deleting                 bool
}

func objectOf(k *kind, m *metav1.PartialObjectMetadata) *object {
	return &object{k, m.Namespace, m.Name, m.ResourceVersion, m.UID, m.OwnerReferences, m.Finalizers, m.DeletionTimestamp != nil}
}

func (o *object) orphaning() bool {
	return o.deleting && slices.Contains(o.finalizers, metav1.FinalizerOrphanDependents)
}

// waiting tells whether it is being deleted in the foreground.
func (o *object) waiting() bool {
	return o.deleting && slices.Contains(o.finalizers, metav1.FinalizerDeleteDependents)
}

func (o *object) ownedBy(owner *object) bool {
	return slices.ContainsFunc(o.owners, func(ref metav1.OwnerReference) bool { return ref.UID == owner.uid }) && owner.mayOwn(o)
}

func (o *object) mayOwn(dependent *object) bool {
	return o.namespace == "" || o.namespace == dependent.namespace
}

func (o *object) blocks(owner *object) bool {
	return o.uid != owner.uid && owner.mayOwn(o) && slices.ContainsFunc(o.owners, func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.uid && ptr.Deref(ref.BlockOwnerDeletion, false)
	})
}

// graph is who owns whom, as far as the watches have told. It calls wake with each object that may need work.
type graph struct {
	wake func(types.UID)

	mu      sync.Mutex
	objects map[types.UID]*object
	owned   map[types.UID]sets.Set[types.UID]
}

func newGraph(wake func(types.UID)) *graph {
	return &graph{wake: wake, objects: map[types.UID]*object{}, owned: map[types.UID]sets.Set[types.UID]{}}
}

func (g *graph) get(uid types.UID) *object {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.objects[uid]
}

func (g *graph) dependents(uid types.UID) []*object {
	g.mu.Lock()
	defer g.mu.Unlock()
	var found []*object
	for dependent := range g.owned[uid] {
		found = append(found, g.objects[dependent])
	}
	return found
}

func (g *graph) set(o *object) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.link(o)
}

func (g *graph) remove(uid types.UID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unlink(uid)
	g.wakeDependents(uid)
}

// replace sets all the objects of a kind.
func (g *graph) replace(k *kind, objects []*object) {
	g.mu.Lock()
	defer g.mu.Unlock()
	listed := sets.New[types.UID]()
	for _, o := range objects {
		listed.Insert(o.uid)
		g.link(o)
	}
	for uid, o := range g.objects {
		if o.kind == k && !listed.Has(uid) {
			g.unlink(uid)
			g.wakeDependents(uid)
		}
	}
	// An owner may have come and gone while its kind was not being watched.
	for owner := range g.owned {
		if g.objects[owner] == nil {
			g.wakeDependentsOfKind(owner, k.name)
		}
	}
}

func (g *graph) link(o *object) {
	g.unlink(o.uid)
	g.objects[o.uid] = o
	for _, ref := range o.owners {
		if g.owned[ref.UID] == nil {
			g.owned[ref.UID] = sets.New[types.UID]()
		}
		g.owned[ref.UID].Insert(o.uid)
		if owner := g.objects[ref.UID]; owner == nil || owner.waiting() || !owner.mayOwn(o) {
			g.wake(o.uid)
		}
	}
	if o.waiting() {
		g.wakeDependents(o.uid)
	}
	if o.waiting() || o.orphaning() {
		g.wake(o.uid)
	}
}

func (g *graph) unlink(uid types.UID) {
	o := g.objects[uid]
	if o == nil {
		return
	}
	delete(g.objects, uid)
	for _, ref := range o.owners {
		if g.owned[ref.UID].Delete(uid).Len() == 0 {
			delete(g.owned, ref.UID)
		}
		if owner := g.objects[ref.UID]; owner != nil && owner.waiting() {
			g.wake(ref.UID)
		}
	}
}

func (g *graph) wakeDependents(owner types.UID) {
	for dependent := range g.owned[owner] {
		g.wake(dependent)
	}
}

func (g *graph) wakeDependentsOfKind(owner types.UID, kindName string) {
	for dependent := range g.owned[owner] {
		if slices.ContainsFunc(g.objects[dependent].owners, func(ref metav1.OwnerReference) bool { return ref.Kind == kindName }) {
			g.wake(dependent)
		}
	}
}
