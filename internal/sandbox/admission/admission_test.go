package admission

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/kubernetes"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
)

// The tests of package builtin compare single requests with Kubernetes. These are about sequences.
func TestAdmission(t *testing.T) {
	client := embedded.Start(t, apiserver.Config{
		Resources: builtin.Member(), Admission: []func(*apiserver.Env) (admission.Interface, error){New},
	}).Client
	t.Run("a pod sees what was created just before it", func(t *testing.T) { testFreshSettings(t, client) })
	t.Run("system classes exist and stay", func(t *testing.T) { testSystemClasses(t, client) })
	t.Run("there is one default class", func(t *testing.T) { testGlobalDefault(t, client) })
	t.Run("services created at once share nothing", func(t *testing.T) { testConcurrentServices(t, client) })
}

func createClass(t *testing.T, client kubernetes.Interface, name string, value int32, isDefault bool) error {
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, GlobalDefault: isDefault}
	_, err := client.SchedulingV1().PriorityClasses().Create(t.Context(), class, metav1.CreateOptions{})
	return err
}

func admitted(t *testing.T, client kubernetes.Interface, class string) corev1.PodSpec {
	t.Helper()
	pod, err := client.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "web-"},
		Spec:       corev1.PodSpec{PriorityClassName: class, Containers: []corev1.Container{{Name: "main", Image: "web"}}},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return pod.Spec
}

func testFreshSettings(t *testing.T, client kubernetes.Interface) {
	for i := range int32(20) {
		name := fmt.Sprint("class-", i)
		_, err := client.CoreV1().LimitRanges("default").Update(t.Context(), &corev1.LimitRange{
			ObjectMeta: metav1.ObjectMeta{Name: "defaults"},
			Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
				Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(i), resource.DecimalSI)},
			}}},
		}, metav1.UpdateOptions{})
		if err := errors.Join(err, createClass(t, client, name, i, false)); err != nil {
			t.Fatal(err)
		}
		spec := admitted(t, client, name)
		if cpu := spec.Containers[0].Resources.Requests.Cpu().Value(); *spec.Priority != i || cpu != int64(i) {
			t.Errorf("priority %d and %d cores, want %d of each", *spec.Priority, cpu, i)
		}
	}
}

func testSystemClasses(t *testing.T, client kubernetes.Interface) {
	classes := client.SchedulingV1().PriorityClasses()
	for _, name := range []string{admit.SystemClusterCritical, admit.SystemNodeCritical} {
		if err := classes.Delete(t.Context(), name, metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("deleting %s: %v", name, err)
		}
		if err := classes.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "metadata.name=" + name}); !apierrors.IsForbidden(err) {
			t.Errorf("deleting a collection with %s: %v", name, err)
		}
	}
}

func testGlobalDefault(t *testing.T, client kubernetes.Interface) {
	if err := createClass(t, client, "usual", 7, true); err != nil {
		t.Fatal(err)
	}
	if err := createClass(t, client, "rival", 8, true); !apierrors.IsForbidden(err) {
		t.Errorf("a second default: %v", err)
	}
	if spec := admitted(t, client, ""); spec.PriorityClassName != "usual" || *spec.Priority != 7 {
		t.Errorf("a pod without a class got %q and %d", spec.PriorityClassName, *spec.Priority)
	}
}

func nodePortService() corev1.ServiceSpec {
	return corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}}
}

func testConcurrentServices(t *testing.T, client kubernetes.Interface) {
	const count = 20
	services := client.CoreV1().Services("default")
	var creations sync.WaitGroup
	for range count {
		creations.Go(func() {
			service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{GenerateName: "web-"}, Spec: nodePortService()}
			if _, err := services.Create(t.Context(), service, metav1.CreateOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
	creations.Wait()
	stored, err := services.List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	// A restarted server has only the Services to go by.
	later := nodePortService()
	if errs := new(allocator).allocate(&later, stored.Items); len(errs) > 0 {
		t.Fatal(errs)
	}
	addresses, ports := sets.New(later.ClusterIP), sets.New(later.Ports[0].NodePort)
	for _, service := range stored.Items {
		addresses.Insert(service.Spec.ClusterIP)
		ports.Insert(service.Spec.Ports[0].NodePort)
	}
	if len(addresses) != count+1 || len(ports) != count+1 {
		t.Errorf("%d Services have the addresses %v and the ports %v", count+1, sets.List(addresses), sets.List(ports))
	}
}

func TestSearchWrapsAroundAndEnds(t *testing.T) {
	var cursor atomic.Uint32
	var got []uint32
	for _, taken := range [][]uint32{{5}, {}, {5}, {5, 6, 7}} {
		got = append(got, next(&cursor, 5, 7, func(n uint32) bool { return slices.Contains(taken, n) }))
	}
	if want := []uint32{6, 7, 6, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
