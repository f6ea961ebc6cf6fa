package workloads

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func controllerRef(owner object) metav1.OwnerReference {
	version := appsv1.SchemeGroupVersion
	if _, is := owner.(*batchv1.Job); is {
		version = batchv1.SchemeGroupVersion
	}
	return *metav1.NewControllerRef(owner, version.WithKind(kindName(owner)))
}

func withoutOwner(refs []metav1.OwnerReference, owner object) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(refs), func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}

// claim lets go of the children that the selector no longer matches, and adopts the strays that it does.
func claim[T object](owner object, labelSelector *metav1.LabelSelector, owned, strays []T) []write {
	selector, err := metav1.LabelSelectorAsSelector(labelSelector)
	if err != nil || labelSelector == nil || selector.Empty() {
		return nil
	}
	var p plan
	setOwners := func(child T, refs ...metav1.OwnerReference) {
		changed := child.DeepCopyObject().(object)
		changed.SetOwnerReferences(append(withoutOwner(child.GetOwnerReferences(), owner), refs...))
		p.add(update, changed)
	}
	for _, child := range owned {
		if !selector.Matches(labels.Set(child.GetLabels())) {
			setOwners(child)
		}
	}
	for _, child := range strays {
		if child.GetDeletionTimestamp() == nil && selector.Matches(labels.Set(child.GetLabels())) && mayAdopt(owner, child) {
			setOwners(child, controllerRef(owner))
		}
	}
	if len(p.writes) == 0 {
		return nil
	}
	// The strays may be the owner's own, orphaned by a deletion that the cache has yet to show.
	return slices.Insert(p.writes, 0, write{verb: confirm, object: owner})
}

func mayAdopt(owner, child object) bool {
	set, isStateful := owner.(*appsv1.StatefulSet)
	if _, isPod := child.(*corev1.Pod); isStateful && isPod {
		return ordinalOf(set.Name, child.GetName()) >= 0
	}
	return true
}
