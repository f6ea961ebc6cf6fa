package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// lateWrites is how long a creation may take that was admitted just before its namespace was deleted.
	lateWrites = 250 * time.Millisecond
	// gatherDeletions lets one look at a namespace answer many deletions in it.
	gatherDeletions = 50 * time.Millisecond
	// recheck covers the deletions that no watch reports.
	recheck = 30 * time.Second
)

// sweep is the progress made with one namespace. Losing it costs only a second look.
type sweep struct {
	uid   types.UID
	since time.Time
	// occupied are the kinds that had objects at the last look. Until these are gone, no others are listed.
	occupied []kind
}

func (c *controller) emptyNamespace(ctx context.Context, name string) error {
	namespace, err := c.terminating(ctx, name)
	if namespace == nil {
		if err == nil {
			c.sweeps.Delete(name)
		}
		return err
	}
	known, _ := c.sweeps.Load(name)
	s, _ := known.(*sweep)
	if s == nil || s.uid != namespace.UID {
		s = &sweep{uid: namespace.UID, since: time.Now()}
		c.sweeps.Store(name, s)
	}
	if early := lateWrites - time.Since(s.since); early > 0 {
		c.namespaceQueue.AddAfter(name, early)
		return nil
	}

	left, failure := c.contents(ctx, name, s)
	// Another server may have finished meanwhile, and what was listed may belong to a new namespace of the same name.
	if namespace, err = c.terminating(ctx, name); namespace == nil || namespace.UID != s.uid {
		c.namespaceQueue.Add(name)
		return err
	}
	fresh := slices.DeleteFunc(slices.Clone(left), func(o *object) bool { return o.deleting })
	failure = cmp.Or(failure, inParallel(fresh, func(o *object) error {
		if err := c.delete(ctx, o, metav1.DeletePropagationBackground, nil); err != nil {
			return fmt.Errorf("delete %s %s: %w", o.kind, o.name, err)
		}
		return nil
	}))
	if failure == nil && len(fresh) > 0 {
		c.namespaceQueue.Add(name)
		return nil
	}
	if namespace, err = c.report(ctx, namespace, left, failure); err != nil || failure != nil {
		return cmp.Or(failure, ignoreNotFound(err))
	}
	if len(left) > 0 {
		c.namespaceQueue.AddAfter(name, recheck)
		return nil
	}
	namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(f corev1.FinalizerName) bool { return f == corev1.FinalizerKubernetes })
	_, err = c.namespaces.Finalize(ctx, namespace, metav1.UpdateOptions{})
	return ignoreNotFound(err)
}

// terminating returns the namespace if it is waiting to be emptied.
func (c *controller) terminating(ctx context.Context, name string) (*corev1.Namespace, error) {
	namespace, err := c.namespaces.Get(ctx, name, metav1.GetOptions{})
	if err != nil || namespace.DeletionTimestamp == nil || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return nil, ignoreNotFound(err)
	}
	return namespace, nil
}

// contents returns nothing, and no error, only if it has looked at every kind.
func (c *controller) contents(ctx context.Context, namespace string, s *sweep) ([]*object, error) {
	all := func(*object) bool { return true }
	left, err := c.list(ctx, s.occupied, namespace, all)
	if len(left) == 0 || err != nil {
		var kinds []kind
		if kinds, err = c.catalog.refresh(ctx); err == nil {
			left, err = c.list(ctx, kinds, namespace, all)
		}
	}
	s.occupied = nil
	for _, o := range left {
		if err == nil && !slices.Contains(s.occupied, *o.kind) {
			s.occupied = append(s.occupied, *o.kind)
		}
	}
	return left, err
}

// report writes why the namespace is still there. One that empties at once costs no write.
func (c *controller) report(ctx context.Context, namespace *corev1.Namespace, left []*object, failure error) (*corev1.Namespace, error) {
	if len(left) == 0 && failure == nil && len(namespace.Status.Conditions) == 0 {
		return namespace, nil
	}
	status := namespaceStatus(namespace.Status, left, failure, metav1.Now())
	if equality.Semantic.DeepEqual(status, namespace.Status) {
		return namespace, nil
	}
	namespace.Status = status
	return c.namespaces.UpdateStatus(ctx, namespace, metav1.UpdateOptions{})
}

func namespaceStatus(was corev1.NamespaceStatus, left []*object, failure error, now metav1.Time) corev1.NamespaceStatus {
	status := corev1.NamespaceStatus{Phase: corev1.NamespaceTerminating, Conditions: slices.Clone(was.Conditions)}
	set := func(name corev1.NamespaceConditionType, holds bool, reason, message, otherwise string) {
		next := corev1.NamespaceCondition{Type: name, Status: corev1.ConditionFalse, Reason: otherwise, LastTransitionTime: now}
		if holds {
			next.Status, next.Reason, next.Message = corev1.ConditionTrue, reason, message
		}
		i := slices.IndexFunc(status.Conditions, func(c corev1.NamespaceCondition) bool { return c.Type == name })
		if i < 0 {
			status.Conditions = append(status.Conditions, next)
			return
		}
		if status.Conditions[i].Status == next.Status {
			next.LastTransitionTime = status.Conditions[i].LastTransitionTime
		}
		status.Conditions[i] = next
	}
	kinds, finalizers := map[string]int{}, map[string]int{}
	for _, o := range left {
		kinds[o.kind.String()]++
		for _, finalizer := range o.finalizers {
			finalizers[finalizer]++
		}
	}
	set(corev1.NamespaceDeletionContentFailure, failure != nil, "ContentDeletionFailed", fmt.Sprint(failure), "ContentDeleted")
	set(corev1.NamespaceContentRemaining, len(kinds) > 0, "SomeResourcesRemain", "Waiting for these to go: "+tally(kinds), "ContentRemoved")
	set(corev1.NamespaceFinalizersRemaining, len(finalizers) > 0, "SomeFinalizersRemain", "Objects are held by these finalizers: "+tally(finalizers), "ContentHasNoFinalizers")
	return status
}

func tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}
