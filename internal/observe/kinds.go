package observe

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// object is of one of the kinds. Marshal gives the same bytes for the same content.
type object interface {
	runtime.Object
	metav1.Object
	Marshal() ([]byte, error)
}

type kind struct {
	resource string
	empty    object
	group    func(kubernetes.Interface) rest.Interface
	// selector is a field selector.
	selector string
	// measured is set for the kinds that a cluster's capacity depends on.
	measured bool
}

func core(c kubernetes.Interface) rest.Interface       { return c.CoreV1().RESTClient() }
func policy(c kubernetes.Interface) rest.Interface     { return c.PolicyV1().RESTClient() }
func scheduling(c kubernetes.Interface) rest.Interface { return c.SchedulingV1().RESTClient() }

var kinds = []kind{
	{resource: "nodes", empty: &corev1.Node{}, group: core, measured: true},
	{resource: "pods", empty: &corev1.Pod{}, group: core, measured: true, selector: "status.phase!=Succeeded,status.phase!=Failed"},
	{resource: "namespaces", empty: &corev1.Namespace{}, group: core},
	{resource: "limitranges", empty: &corev1.LimitRange{}, group: core},
	{resource: "resourcequotas", empty: &corev1.ResourceQuota{}, group: core},
	{resource: "priorityclasses", empty: &schedulingv1.PriorityClass{}, group: scheduling},
	{resource: "poddisruptionbudgets", empty: &policyv1.PodDisruptionBudget{}, group: policy},
}
