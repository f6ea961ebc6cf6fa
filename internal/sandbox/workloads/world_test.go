package workloads

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/sandbox/sim"
	"github.com/atoll-fleet/atoll/internal/workload"
)

const brokenImage = "app:" + sim.NeverReadyTag

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a cluster in memory, with a clock that only the test moves.
type world struct {
	view
	t      failer
	now    time.Time
	serial int
	// log has each creation and deletion of a pod, as "+name" or "-name".
	log []string
}

func newWorld(t failer, objects ...object) *world {
	w := &world{view: view{}, t: t, now: time.Unix(1_800_000_000, 0)}
	for _, o := range []object{
		&corev1.Pod{}, &corev1.Node{}, &corev1.Namespace{}, &corev1.ServiceAccount{}, &corev1.Service{}, &corev1.PersistentVolumeClaim{},
		&appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &appsv1.ControllerRevision{},
		&batchv1.Job{}, &policyv1.PodDisruptionBudget{},
	} {
		w.view[reflect.TypeOf(o)] = cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{controllerIndex: byController})
	}
	for _, o := range objects {
		w.apply(write{verb: create, object: o})
	}
	return w
}

func (w *world) apply(change write) {
	o := change.object.DeepCopyObject().(object)
	store := w.view[reflect.TypeOf(o)]
	pod, isPod := o.(*corev1.Pod)
	was := w.get(keyOf(o))
	if (was == nil) != (change.verb == create) {
		w.t.Fatalf("cannot %s %s", change.verb, keyOf(o))
	}
	switch change.verb {
	case create:
		w.serial++
		o.SetName(cmp.Or(o.GetName(), fmt.Sprintf("%s%04d", o.GetGenerateName(), w.serial)))
		o.SetUID(types.UID(strconv.Itoa(w.serial)))
		o.SetGeneration(1)
		o.SetCreationTimestamp(metav1.NewTime(w.now))
		if isPod {
			w.log = append(w.log, "+"+pod.Name)
		}
	case update:
		spec := func(o object) reflect.Value { return reflect.ValueOf(o).Elem().FieldByName("Spec") }
		if spec(o).IsValid() && !equality.Semantic.DeepEqual(spec(o).Interface(), spec(was).Interface()) {
			o.SetGeneration(was.GetGeneration() + 1)
		}
	case remove:
		o = was.DeepCopyObject().(object)
		o.SetDeletionTimestamp(new(metav1.NewTime(w.now)))
		if pod, isPod = o.(*corev1.Pod); isPod {
			w.log = append(w.log, "-"+pod.Name)
		}
	}
	if o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) == 0 && (!isPod || admit.Finished(pod) || pod.Spec.NodeName == "") {
		_ = store.Delete(o)
	} else {
		_ = store.Update(o)
	}
}

func edit[T object](w *world, name string, change func(T)) {
	o := named[T](w, name).DeepCopyObject().(T)
	change(o)
	w.apply(write{verb: update, object: o})
}

func named[T object](w *world, name string) T { return find[T](w.view, "", name) }

func (w *world) pods() []*corev1.Pod { return filed[*corev1.Pod](w.view, "") }

func (w *world) keys() (keys []key) {
	for _, store := range w.view {
		for _, item := range store.List() {
			keys = append(keys, keyOf(item.(object)))
		}
	}
	slices.SortFunc(keys, func(a, b key) int {
		return cmp.Or(cmp.Compare(a.kind.String(), b.kind.String()), cmp.Compare(a.Name, b.Name))
	})
	return keys
}

// control makes one pass of an object's controller, and tells whether it wrote.
func (w *world) control(k key) bool {
	o := w.get(k)
	if o == nil {
		return false
	}
	before := o.DeepCopyObject()
	p := w.decide(o, w.now)
	if !reflect.DeepEqual(before, runtime.Object(o)) {
		w.t.Fatalf("deciding has changed the cached %s", k)
	}
	if len(p.writes) == 0 && p.status != nil && !equality.Semantic.DeepEqual(p.status, o) {
		p.add(updateStatus, p.status)
	}
	for _, change := range p.writes {
		w.apply(change)
	}
	return len(p.writes) > 0
}

// runPod does what a node would do next, but never ends a pod unasked.
func (w *world) runPod(k key) bool {
	pod, _ := w.get(k).(*corev1.Pod)
	switch {
	case pod == nil || admit.Finished(pod):
		return false
	case terminating(pod):
		w.end(pod.Name, corev1.PodFailed)
	case pod.Status.Phase == corev1.PodRunning:
		return false
	default:
		edit(w, pod.Name, func(pod *corev1.Pod) {
			pod.Spec.NodeName, pod.Status.Phase = cmp.Or(workload.PinnedNode(pod), "node"), corev1.PodRunning
			if pod.Spec.Containers[0].Image != brokenImage {
				pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now)}}
			}
		})
	}
	return true
}

func (w *world) end(pod string, phase corev1.PodPhase) {
	edit(w, pod, func(pod *corev1.Pod) { pod.Status.Phase = phase })
}

// settle runs controllers and nodes until neither writes.
func (w *world) settle() *world {
	w.t.Helper()
	for range 500 {
		wrote := false
		for _, k := range w.keys() {
			wrote = w.control(k) || wrote
			wrote = w.runPod(k) || wrote
		}
		if !wrote {
			return w
		}
	}
	w.t.Fatalf("the controllers never come to rest; pods: %v", w.log)
	return w
}

func (w *world) after(d time.Duration) *world {
	w.now = w.now.Add(d)
	return w.settle()
}

// wake returns how soon any plan asks for another pass, or 0.
func (w *world) wake() time.Duration {
	var all plan
	for _, k := range w.keys() {
		if p := w.decide(w.get(k), w.now); !p.wake.IsZero() {
			all.wakeAt(p.wake)
		}
	}
	return max(0, all.wake.Sub(w.now))
}

// images counts the active pods.
func (w *world) images() map[string]int {
	counts := map[string]int{}
	for _, pod := range where(w.pods(), active) {
		counts[pod.Spec.Containers[0].Image]++
	}
	return counts
}

func (w *world) takeLog() []string {
	log := w.log
	w.log = nil
	return log
}

func healthOf(t failer, o object) status.Status {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		t.Fatalf("%v", err)
	}
	kinds, _, _ := scheme.Scheme.ObjectKinds(o)
	u := &unstructured.Unstructured{Object: fields}
	u.SetGroupVersionKind(kinds[0])
	result, err := status.Compute(u)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return result.Status
}

func expect[T any](t failer, what string, got, want T) {
	t.Helper()
	if !equality.Semantic.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func webSelector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
}

func webTemplate() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: webSelector().MatchLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "v1"}}},
	}
}

func web() metav1.ObjectMeta { return metav1.ObjectMeta{Name: "web"} }

func deployment(n int32) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: web(), Spec: appsv1.DeploymentSpec{
		Replicas: &n, Selector: webSelector(), Template: webTemplate(), ProgressDeadlineSeconds: new(int32(600)),
	}}
}

func statefulSet(n int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: web(), Spec: appsv1.StatefulSetSpec{Replicas: &n, Selector: webSelector(), Template: webTemplate()}}
}

func daemonSet() *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: web(), Spec: appsv1.DaemonSetSpec{Selector: webSelector(), Template: webTemplate()}}
}

func job(completions, parallelism int32) *batchv1.Job {
	j := &batchv1.Job{ObjectMeta: web(), Spec: batchv1.JobSpec{Completions: &completions, Parallelism: &parallelism, Template: webTemplate()}}
	j.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return j
}

func node(name string, taints ...corev1.Taint) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Taints: taints}}
}

func templateOf(o object) *corev1.PodTemplateSpec {
	return reflect.ValueOf(o).Elem().FieldByName("Spec").FieldByName("Template").Addr().Interface().(*corev1.PodTemplateSpec)
}

func setImage[T object](w *world, image string) *world {
	edit(w, "web", func(o T) { templateOf(o).Spec.Containers[0].Image = image })
	return w
}
