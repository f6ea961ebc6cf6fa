package workloads

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// view is the caches. Nothing that comes from them may be changed.
type view map[kind]cache.Indexer

// controllerIndex files each object under its namespace, and under its namespace and controller, if only "none".
const controllerIndex = "workloads/controller"

func byController(item any) ([]string, error) {
	o := item.(object)
	var controller types.UID
	if ref := metav1.GetControllerOfNoCopy(o); ref != nil {
		controller = ref.UID
	}
	return []string{o.GetNamespace(), o.GetNamespace() + "/" + string(controller)}, nil
}

func (v view) get(k key) object {
	item, _, _ := v[k.kind].GetByKey(k.ObjectName.String()) // a cache never fails
	o, _ := item.(object)
	return o
}

func keyFor[T object](namespace, name string) key {
	return key{reflect.TypeFor[T](), cache.NewObjectName(namespace, name)}
}

func find[T object](v view, namespace, name string) T {
	o, _ := v.get(keyFor[T](namespace, name)).(T)
	return o
}

// filed returns the objects under a value of controllerIndex, such as a namespace, by name.
func filed[T object](v view, value string) []T {
	items, _ := v[reflect.TypeFor[T]()].ByIndex(controllerIndex, value) // fails only while Run has yet to add the index
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects
}

func controlledBy[T object](v view, owner object) []T {
	return filed[T](v, owner.GetNamespace()+"/"+string(owner.GetUID()))
}

// controllerOf returns nil unless the cache has o's controller as a T.
func controllerOf[T interface {
	object
	comparable
}](v view, o object) (none T) {
	if ref := metav1.GetControllerOfNoCopy(o); ref != nil {
		if owner := find[T](v, o.GetNamespace(), ref.Name); owner != none && owner.GetUID() == ref.UID {
			return owner
		}
	}
	return none
}

// children returns those that owner controls, and adds to p what it takes to make them the ones that it selects.
func children[T object](v view, p *plan, owner object, selector *metav1.LabelSelector) []T {
	owned := controlledBy[T](v, owner)
	p.writes = append(p.writes, claim(owner, selector, owned, filed[T](v, owner.GetNamespace()+"/"))...)
	return owned
}

// decide gathers what the object's controller needs, and asks it.
func (v view) decide(subject object, now time.Time) plan {
	if pod, is := subject.(*corev1.Pod); is {
		return planUntrackedPod(pod, controllerOf[*batchv1.Job](v, pod))
	}
	if subject.GetDeletionTimestamp() != nil {
		return plan{}
	}
	var claims, p plan
	namespace := subject.GetNamespace()
	switch o := subject.(type) {
	case *appsv1.Deployment:
		taken := func(name string) bool { return find[*appsv1.ReplicaSet](v, namespace, name) != nil }
		p = planDeployment(o, children[*appsv1.ReplicaSet](v, &claims, o, o.Spec.Selector), taken, now)
	case *appsv1.ReplicaSet:
		p = planReplicaSet(o, children[*corev1.Pod](v, &claims, o, o.Spec.Selector), now)
	case *appsv1.StatefulSet:
		pods := children[*corev1.Pod](v, &claims, o, o.Spec.Selector)
		revisions := children[*appsv1.ControllerRevision](v, &claims, o, o.Spec.Selector)
		p = planStatefulSet(o, pods, revisions, filed[*corev1.PersistentVolumeClaim](v, namespace), now)
	case *appsv1.DaemonSet:
		pods := children[*corev1.Pod](v, &claims, o, o.Spec.Selector)
		revisions := children[*appsv1.ControllerRevision](v, &claims, o, o.Spec.Selector)
		p = planDaemonSet(o, pods, revisions, filed[*corev1.Node](v, ""), now)
	case *batchv1.Job:
		p = planJob(o, controlledBy[*corev1.Pod](v, o), now)
	case *policyv1.PodDisruptionBudget:
		p = planBudget(o, filed[*corev1.Pod](v, namespace), v.scaleOf, now)
	case *corev1.Namespace:
		p = planNamespace(o, find[*corev1.ServiceAccount](v, o.Name, defaultAccount))
	case *corev1.Service:
		p = planService(o, v.addressInUse)
	case *corev1.PersistentVolumeClaim:
		p = planClaim(o)
	}
	if len(claims.writes) > 0 {
		return claims
	}
	return p
}

// scaleOf returns the workload that says how many of these pods there should be, and that number.
func (v view) scaleOf(pod *corev1.Pod) (types.UID, int32) {
	if set := controllerOf[*appsv1.StatefulSet](v, pod); set != nil {
		return set.UID, replicas(set.Spec.Replicas)
	}
	set := controllerOf[*appsv1.ReplicaSet](v, pod)
	if set == nil {
		return pod.UID, 1
	}
	if deployment := controllerOf[*appsv1.Deployment](v, set); deployment != nil {
		return deployment.UID, replicas(deployment.Spec.Replicas)
	}
	return set.UID, replicas(set.Spec.Replicas)
}

func (v view) addressInUse(address string) bool {
	return slices.ContainsFunc(v[reflect.TypeFor[*corev1.Service]()].List(), func(item any) bool {
		ingress := item.(*corev1.Service).Status.LoadBalancer.Ingress
		return len(ingress) > 0 && ingress[0].IP == address
	})
}

// concerned returns the other objects whose plans may depend on this one.
func (v view) concerned(changed object) []key {
	namespace := changed.GetNamespace()
	budgets := func() []key { return keysOf(filed[*policyv1.PodDisruptionBudget](v, namespace)) }
	switch o := changed.(type) {
	case *corev1.Pod:
		return slices.Concat(budgets(), claimants[*appsv1.ReplicaSet](v, o), claimants[*appsv1.StatefulSet](v, o),
			claimants[*appsv1.DaemonSet](v, o), claimants[*batchv1.Job](v, o))
	case *appsv1.ReplicaSet:
		return claimants[*appsv1.Deployment](v, o)
	case *appsv1.ControllerRevision:
		return slices.Concat(claimants[*appsv1.StatefulSet](v, o), claimants[*appsv1.DaemonSet](v, o))
	case *appsv1.Deployment, *appsv1.StatefulSet:
		return budgets()
	case *batchv1.Job:
		return keysOf(slices.DeleteFunc(controlledBy[*corev1.Pod](v, o), func(pod *corev1.Pod) bool { return !tracked(pod) }))
	case *corev1.PersistentVolumeClaim:
		return keysOf(filed[*appsv1.StatefulSet](v, namespace))
	case *corev1.ServiceAccount:
		return []key{keyFor[*corev1.Namespace]("", namespace)}
	case *corev1.Node:
		var keys []key
		for _, set := range v[reflect.TypeFor[*appsv1.DaemonSet]()].List() {
			keys = append(keys, keyOf(set.(object)))
		}
		return keys
	}
	return nil
}

// claimants returns the T that controls child or, if nothing does, all that might adopt it.
func claimants[T object](v view, child object) []key {
	switch ref := metav1.GetControllerOfNoCopy(child); {
	case ref == nil:
		return keysOf(filed[T](v, child.GetNamespace()))
	case ref.Kind == reflect.TypeFor[T]().Elem().Name():
		return []key{keyFor[T](child.GetNamespace(), ref.Name)}
	}
	return nil
}

func keysOf[T object](objects []T) []key {
	keys := make([]key, len(objects))
	for i, o := range objects {
		keys[i] = keyOf(o)
	}
	return keys
}
