package manifests

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/store"
)

// GatewayService is in front of the gateway of every replica.
const GatewayService = "atoll-gateway"

// DefaultHubMemoryLimit is used where Pod.MemoryLimit is empty.
const DefaultHubMemoryLimit = "2Gi"

// HubOptions are the choices in an installation of the hub.
type HubOptions struct {
	Pod
	// GatewayURL is where callers and agents reach the gateway from outside the cluster.
	GatewayURL string
}

// Hub returns what every hub needs, followed by what runs one inside the cluster, in the order of creation.
func Hub(options HubOptions) ([]*unstructured.Unstructured, error) {
	base, err := store.Installation()
	if err != nil {
		return nil, err
	}
	deployment, err := hubDeployment(options)
	if err != nil {
		return nil, err
	}
	own, err := asWritten(slices.Concat(
		[]runtime.Object{namespace()},
		hubRights(),
		queues(),
		[]runtime.Object{gatewayService(), hubBudget(), deployment},
	)...)
	return append(base, own...), err
}

func hubDeployment(options HubOptions) (*appsv1.Deployment, error) {
	args := []string{
		"--gateway-addr=" + bindAddress(EnvGatewayPort),
		// The brackets are for IPv6, and net.SplitHostPort takes them around IPv4 too.
		"--gateway-peer-addr=[$(" + EnvPodIP + ")]:$(" + EnvGatewayPort + ")",
	}
	if options.GatewayURL != "" {
		args = append(args, "--gateway-url="+options.GatewayURL)
	}
	deployment, err := ComponentHub.deployment(options.Pod, sizing{cpu: "100m", memory: "256Mi", memoryLimit: DefaultHubMemoryLimit}, args...)
	if err != nil {
		return nil, err
	}
	deployment.Spec.Replicas = ptr.To[int32](2)
	// An image that does not start then costs no replica.
	deployment.Spec.Strategy = appsv1.DeploymentStrategy{
		Type:          appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: ptr.To(intstr.FromInt32(0)), MaxSurge: ptr.To(intstr.FromInt32(1))},
	}
	pod := &deployment.Spec.Template.Spec
	for _, key := range []string{corev1.LabelHostname, corev1.LabelTopologyZone} {
		pod.TopologySpreadConstraints = append(pod.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: 1,
			WhenUnsatisfiable: corev1.ScheduleAnyway, // a cluster of one node runs both
			LabelSelector:     &metav1.LabelSelector{MatchLabels: ComponentHub.selector()},
		})
	}
	container := &pod.Containers[0]
	container.Env = append(container.Env, corev1.EnvVar{Name: EnvGatewayPort, Value: strconv.Itoa(gatewayPort)}, podField(EnvPodIP, "status.podIP"))
	container.Ports = append(container.Ports, port("gateway", gatewayPort))
	return deployment, nil
}

// gatewayService names no type, so an upgrade keeps the one that an administrator chose.
func gatewayService() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: ComponentHub.meta(Namespace, GatewayService),
		Spec: corev1.ServiceSpec{
			Selector: ComponentHub.selector(),
			Ports:    []corev1.ServicePort{{Name: "https", Port: gatewayPort, TargetPort: intstr.FromString("gateway"), Protocol: corev1.ProtocolTCP}},
		},
	}
}

func hubBudget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: ComponentHub.meta(Namespace, ComponentHub.Name()),
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       &metav1.LabelSelector{MatchLabels: ComponentHub.selector()},
			MaxUnavailable: ptr.To(intstr.FromInt32(1)),
			// A hub that does not start must not block the draining of a node.
			UnhealthyPodEvictionPolicy: ptr.To(policyv1.AlwaysAllow),
		},
	}
}
