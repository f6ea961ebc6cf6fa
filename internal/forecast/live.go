package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// livePod is a pod of the snapshot that belongs to a workload of the input.
type livePod struct {
	owner *run
	name  string
	// node is where it is bound or, for a DaemonSet's, meant to be.
	node, nominated           string
	bound, ready, terminating bool
	created                   time.Time
	priority                  int32
	look, revision            string
	// gone is set once the plan has removed it.
	gone bool
}

func (p *livePod) lose() {
	if !p.gone && !p.terminating {
		p.owner.remaining--
	}
	p.gone = true
}

func (f *Forecast) addPod(pod *corev1.Pod) {
	f.cluster.SetPod(pod)
	id, r := key(pod.Namespace, pod.Name), f.owners.of(pod)
	f.reserve(pod.Namespace, pod.Name)
	if admit.Finished(pod) {
		if r != nil && pod.Status.Phase == corev1.PodSucceeded {
			r.succeeded++
		}
		return
	}
	bound, terminating := pod.Spec.NodeName != "", pod.DeletionTimestamp != nil
	if !terminating {
		for _, budget := range f.budgets {
			budget.count(pod)
		}
	}
	if r == nil {
		f.noteNamesake(pod)
		if !bound && !terminating && pod.Status.NominatedNodeName == "" && len(pod.Spec.SchedulingGates) == 0 {
			f.queued[id] = ptr.Deref(pod.Spec.Priority, 0)
		}
		return
	}
	f.live[id] = &livePod{
		owner: r, name: pod.Name, node: cmp.Or(pod.Spec.NodeName, workload.PinnedNode(pod)), nominated: pod.Status.NominatedNodeName,
		bound: bound, ready: isReady(pod), terminating: terminating, created: pod.CreationTimestamp.Time,
		priority: ptr.Deref(pod.Spec.Priority, 0), look: look(&pod.Spec), revision: pod.Labels[revisionLabel(r.Ref.Kind)],
	}
	r.old = append(r.old, f.live[id])
}

// noteNamesake finds the workload that would own a pod, had it not been left in the default namespace.
func (f *Forecast) noteNamesake(pod *corev1.Pod) {
	if pod.Namespace == metav1.NamespaceDefault || metav1.GetControllerOfNoCopy(pod) == nil {
		return
	}
	moved := corev1.Pod{ObjectMeta: pod.ObjectMeta}
	moved.Namespace = metav1.NamespaceDefault
	if r := f.owners.of(&moved); r != nil && (r.namesakeIn == "" || pod.Namespace < r.namesakeIn) {
		r.namesakeIn = pod.Namespace
	}
}

// isReady gives a bound pod that says nothing of its readiness the benefit of the doubt.
func isReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodPending
}

// look sums up what a snapshot shows of a pod's template.
func look(spec *corev1.PodSpec) string {
	var text strings.Builder
	write := func(resources *corev1.ResourceRequirements) {
		for _, list := range []corev1.ResourceList{resources.Requests, resources.Limits} {
			amounts := make([]string, 0, len(list))
			for name, quantity := range list {
				amounts = append(amounts, fmt.Sprint(name, "=", quantity.MilliValue()))
			}
			slices.Sort(amounts)
			fmt.Fprint(&text, amounts)
		}
	}
	fmt.Fprint(&text, ptr.Deref(spec.Priority, 0), spec.NodeSelector)
	write(cmp.Or(spec.Resources, &corev1.ResourceRequirements{}))
	for container := range admit.Containers(spec) {
		fmt.Fprintln(&text, container.Name, container.Image)
		write(&container.Resources)
	}
	return text.String()
}

// revisionLabel is the label by which a controller tells its templates' pods apart, if it has one.
func revisionLabel(kind string) string {
	switch kind {
	case workload.KindDeployment:
		return appsv1.DefaultDeploymentUniqueLabelKey
	case workload.KindStatefulSet, workload.KindDaemonSet:
		return appsv1.ControllerRevisionHashLabelKey
	}
	return ""
}

// deletionOrder puts first the pods that a controller misses least.
func deletionOrder(a, b *livePod) int {
	worth := func(p *livePod) int {
		switch {
		case p.ready:
			return 2
		case p.bound:
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(worth(a), worth(b)), b.created.Compare(a.created), cmp.Compare(a.name, b.name))
}

type ownerID struct{ kind, namespace, name string }

// owners tell to which workload a pod belongs.
type owners struct {
	byID map[ownerID]*run
	// adopting are those that take over matching pods that have no controller.
	adopting []*run
}

func newOwners(runs []*run) owners {
	o := owners{byID: make(map[ownerID]*run, len(runs))}
	for _, r := range runs {
		o.byID[ownerID{r.Ref.Kind, r.Pod.Namespace, r.Ref.Name}] = r
		if r.Selector != nil && !r.Selector.Empty() && r.Ref.Kind != workload.KindDeployment {
			o.adopting = append(o.adopting, r)
		}
	}
	return o
}

func (o owners) of(pod *corev1.Pod) *run {
	if r := o.byID[ownerID{workload.KindPod, pod.Namespace, pod.Name}]; r != nil {
		return r
	}
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil {
		for _, r := range o.adopting {
			_, hasOrdinal := r.ordinalOf(pod.Name)
			if r.Pod.Namespace == pod.Namespace && r.Selector.Matches(labels.Set(pod.Labels)) && (hasOrdinal || r.Ref.Kind != workload.KindStatefulSet) {
				return r
			}
		}
		return nil
	}
	if r := o.byID[ownerID{controller.Kind, pod.Namespace, controller.Name}]; r != nil {
		return r
	}
	// A snapshot has no ReplicaSets or Jobs, but their names end in a hash or a time after their owner's.
	dash := strings.LastIndex(controller.Name, "-")
	if dash < 0 {
		return nil
	}
	owner, suffix := controller.Name[:dash], controller.Name[dash+1:]
	switch controller.Kind {
	case workload.KindReplicaSet:
		r := o.byID[ownerID{workload.KindDeployment, pod.Namespace, owner}]
		if r != nil && (pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == suffix || r.Selector.Matches(labels.Set(pod.Labels))) {
			return r
		}
	case workload.KindJob:
		if strings.Trim(suffix, "0123456789") == "" {
			return o.byID[ownerID{workload.KindCronJob, pod.Namespace, owner}]
		}
	}
	return nil
}
