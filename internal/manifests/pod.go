package manifests

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// The variables that the containers' arguments refer to. See Command.
const (
	EnvBindHost            = "BIND_HOST"
	EnvHealthPort          = "HEALTH_PORT"
	EnvMetricsPort         = "METRICS_PORT"
	EnvGatewayPort         = "GATEWAY_PORT"
	EnvPodIP               = "POD_IP"
	EnvPodName             = "POD_NAME"
	EnvBootstrapKubeconfig = "BOOTSTRAP_KUBECONFIG"
)

const (
	containerName = "atoll"
	healthPort    = 8081
	metricsPort   = 8080
	gatewayPort   = 8443
)

// Pod holds the choices that both components offer.
type Pod struct {
	// Image is DefaultImage if empty.
	Image string
	// ImagePullSecret names a Secret in Namespace.
	ImagePullSecret string
	// MemoryLimit is a quantity. If empty, the component has a default.
	MemoryLimit string
	// ExtraArgs follow the container's own arguments, each as --FLAG or --FLAG=VALUE.
	ExtraArgs []string
}

// sizing is what a component asks of a node.
type sizing struct{ cpu, memory, memoryLimit string }

func (s sizing) resources(memoryLimit string) (corev1.ResourceRequirements, error) {
	request := resource.MustParse(s.memory)
	limit, err := resource.ParseQuantity(cmp.Or(memoryLimit, s.memoryLimit))
	if err != nil || limit.Cmp(request) < 0 {
		return corev1.ResourceRequirements{}, fmt.Errorf("the memory limit %q is not a quantity of at least %s; give one such as %s", memoryLimit, s.memory, s.memoryLimit)
	}
	// There is no CPU limit, since a throttled leader can miss the renewal of its Lease.
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(s.cpu), corev1.ResourceMemory: request},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: limit},
	}, nil
}

// deployment returns what both components have in common. It passes the restricted Pod Security level.
func (c Component) deployment(options Pod, size sizing, args ...string) (*appsv1.Deployment, error) {
	resources, err := size.resources(options.MemoryLimit)
	if err != nil {
		return nil, err
	}
	if err := c.checkExtraArgs(options.ExtraArgs); err != nil {
		return nil, err
	}
	common := []string{
		string(c),
		"--leader-elect",
		"--identity=$(" + EnvPodName + ")",
		"--health-addr=" + bindAddress(EnvHealthPort),
		"--metrics-addr=" + bindAddress(EnvMetricsPort),
	}
	container := corev1.Container{
		Name:  containerName,
		Image: cmp.Or(options.Image, DefaultImage),
		Args:  slices.Concat(common, args, options.ExtraArgs),
		Env: []corev1.EnvVar{
			{Name: EnvBindHost}, // empty means every address, of either IP family
			{Name: EnvHealthPort, Value: strconv.Itoa(healthPort)},
			{Name: EnvMetricsPort, Value: strconv.Itoa(metricsPort)},
			podField(EnvPodName, "metadata.name"),
			{Name: "GOMEMLIMIT", ValueFrom: &corev1.EnvVarSource{
				ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.memory", Divisor: resource.MustParse("1")},
			}},
		},
		Ports:     []corev1.ContainerPort{port("health", healthPort), port("metrics", metricsPort)},
		Resources: resources,
		// The first listing of a large fleet may take minutes.
		StartupProbe:             probe("/healthz", 2, 150),
		LivenessProbe:            probe("/healthz", 20, 3),
		ReadinessProbe:           probe("/readyz", 5, 3),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts:             []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: ptr.To(false),
			ReadOnlyRootFilesystem:   ptr.To(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	pod := corev1.PodSpec{
		ServiceAccountName: c.Name(),
		Containers:         []corev1.Container{container},
		EnableServiceLinks: ptr.To(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   ptr.To(true),
			RunAsUser:      ptr.To[int64](UserID),
			RunAsGroup:     ptr.To[int64](UserID),
			FSGroup:        ptr.To[int64](UserID),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		// The manager takes up to 30 seconds to stop, and only then releases the Lease.
		TerminationGracePeriodSeconds: ptr.To[int64](45),
		Volumes: []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{
			EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: ptr.To(resource.MustParse("256Mi"))},
		}}},
	}
	if options.ImagePullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: options.ImagePullSecret}}
	}
	return &appsv1.Deployment{
		ObjectMeta: c.meta(Namespace, c.Name()),
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: c.selector()},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: c.selector()}, Spec: pod},
		},
	}, nil
}

func bindAddress(portVariable string) string { return "$(" + EnvBindHost + "):$(" + portVariable + ")" }

func podField(variable, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: path}}}
}

func port(name string, number int32) corev1.ContainerPort {
	return corev1.ContainerPort{Name: name, ContainerPort: number, Protocol: corev1.ProtocolTCP}
}

func probe(path string, period, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("health")}},
		PeriodSeconds: period, FailureThreshold: failures, TimeoutSeconds: 5,
	}
}
