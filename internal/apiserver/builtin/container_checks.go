package builtin

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

func checkContainer(c *check, at *field.Path, container *corev1.Container, names, volumeNames sets.Set[string]) {
	c.requiredFormat(at.Child("name"), container.Name, validation.IsDNS1123Label)
	c.unique(at.Child("name"), container.Name, names)
	c.required(at.Child("image"), container.Image)
	oneOf(c, at.Child("imagePullPolicy"), container.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	checkContainerPorts(c, at.Child("ports"), container.Ports)
	checkEnv(c, at.Child("env"), container.Env)
	checkMounts(c, at.Child("volumeMounts"), container.VolumeMounts, volumeNames)
	checkResources(c, at.Child("resources"), &container.Resources)
	checkProbe(c, at.Child("readinessProbe"), container.ReadinessProbe, false)
	checkProbe(c, at.Child("livenessProbe"), container.LivenessProbe, true)
	checkProbe(c, at.Child("startupProbe"), container.StartupProbe, true)
	if security := container.SecurityContext; security != nil {
		c.invalidIf(ptr.Deref(security.Privileged, false) && !ptr.Deref(security.AllowPrivilegeEscalation, true),
			at.Child("securityContext"), field.OmitValueType{}, "privileged contradicts allowPrivilegeEscalation: false; remove one")
	}
}

func checkInitContainer(c *check, at *field.Path, container *corev1.Container) {
	if admit.IsSidecar(container) {
		return
	}
	const advice = "of the init containers only a sidecar, with restartPolicy: Always, may have it"
	c.forbiddenIf(container.Lifecycle != nil, at.Child("lifecycle"), advice)
	c.forbiddenIf(container.LivenessProbe != nil, at.Child("livenessProbe"), advice)
	c.forbiddenIf(container.ReadinessProbe != nil, at.Child("readinessProbe"), advice)
	c.forbiddenIf(container.StartupProbe != nil, at.Child("startupProbe"), advice)
}

func checkContainerPorts(c *check, list *field.Path, ports []corev1.ContainerPort) {
	names := sets.New[string]()
	for i, port := range ports {
		at := list.Index(i)
		c.optionalFormat(at.Child("name"), port.Name, validation.IsValidPortName)
		c.unique(at.Child("name"), port.Name, names)
		if c.requiredIf(port.ContainerPort == 0, at.Child("containerPort"), ""); port.ContainerPort != 0 {
			c.port(at.Child("containerPort"), port.ContainerPort)
		}
		if port.HostPort != 0 {
			c.port(at.Child("hostPort"), port.HostPort)
		}
		checkProtocol(c, at.Child("protocol"), port.Protocol)
	}
}

func checkProtocol(c *check, at *field.Path, protocol corev1.Protocol) {
	oneOf(c, at, protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
}

func checkEnv(c *check, list *field.Path, variables []corev1.EnvVar) {
	for i, variable := range variables {
		c.requiredFormat(list.Index(i).Child("name"), variable.Name, validation.IsRelaxedEnvVarName)
		from, at := variable.ValueFrom, list.Index(i).Child("valueFrom")
		if from == nil {
			continue
		}
		c.invalidIf(variable.Value != "" || len(chosen(*from)) != 1, at, "", "give either a value or exactly one source")
		if ref := from.ConfigMapKeyRef; ref != nil {
			c.format(at.Child("configMapKeyRef", "name"), ref.Name, validation.IsDNS1123Subdomain)
			c.requiredFormat(at.Child("configMapKeyRef", "key"), ref.Key, validation.IsConfigMapKey)
		}
		if ref := from.SecretKeyRef; ref != nil {
			c.format(at.Child("secretKeyRef", "name"), ref.Name, validation.IsDNS1123Subdomain)
			c.requiredFormat(at.Child("secretKeyRef", "key"), ref.Key, validation.IsConfigMapKey)
		}
	}
}

func checkMounts(c *check, list *field.Path, mounts []corev1.VolumeMount, volumeNames sets.Set[string]) {
	taken := sets.New[string]()
	for i, mount := range mounts {
		at := list.Index(i)
		if c.required(at.Child("name"), mount.Name); !volumeNames.Has(mount.Name) {
			c.add(field.NotFound(at.Child("name"), mount.Name))
		}
		c.required(at.Child("mountPath"), mount.MountPath)
		c.invalidIf(taken.Has(mount.MountPath), at.Child("mountPath"), mount.MountPath, "another volume is mounted there")
		taken.Insert(mount.MountPath)
	}
}

func checkProbe(c *check, at *field.Path, probe *corev1.Probe, restarts bool) {
	if probe == nil {
		return
	}
	checkUnion(c, at, probe.ProbeHandler)
	switch {
	case probe.HTTPGet != nil:
		c.portOrName(at.Child("httpGet", "port"), probe.HTTPGet.Port)
		oneOf(c, at.Child("httpGet", "scheme"), probe.HTTPGet.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS)
	case probe.TCPSocket != nil:
		c.portOrName(at.Child("tcpSocket", "port"), probe.TCPSocket.Port)
	case probe.GRPC != nil:
		c.port(at.Child("grpc", "port"), probe.GRPC.Port)
	case probe.Exec != nil:
		c.requiredIf(len(probe.Exec.Command) == 0, at.Child("exec", "command"), "")
	}
	notNegative(c, at.Child("initialDelaySeconds"), &probe.InitialDelaySeconds)
	notNegative(c, at.Child("timeoutSeconds"), &probe.TimeoutSeconds)
	notNegative(c, at.Child("periodSeconds"), &probe.PeriodSeconds)
	notNegative(c, at.Child("failureThreshold"), &probe.FailureThreshold)
	c.invalidIf(restarts && probe.SuccessThreshold != 1, at.Child("successThreshold"), probe.SuccessThreshold, "only a readiness probe may have another than 1")
}

func checkResources(c *check, at *field.Path, resources *corev1.ResourceRequirements) {
	checkContainerAmounts(c, at.Child("limits"), resources.Limits)
	checkContainerAmounts(c, at.Child("requests"), resources.Requests)
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		request := resources.Requests[name]
		limit, limited := resources.Limits[name]
		switch exact := admit.IsExact(name); {
		case !limited:
			c.requiredIf(exact, at.Child("limits"), fmt.Sprintf("%s cannot be overcommitted; set its limit to its request", name))
		case exact:
			c.invalidIf(request.Cmp(limit) != 0, at.Child("requests"), request.String(), fmt.Sprintf("%s cannot be overcommitted; request its limit, %s", name, &limit))
		default:
			c.invalidIf(request.Cmp(limit) > 0, at.Child("requests"), request.String(), fmt.Sprintf("it is above the %s limit of %s; lower the request or raise the limit", name, &limit))
		}
	}
}

func checkContainerAmounts(c *check, at *field.Path, amounts corev1.ResourceList) {
	checkAmounts(c, at, amounts)
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		c.invalidIf(!admit.IsResource(name), at.Key(string(name)), name, "use cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME")
	}
}

func checkAmounts(c *check, at *field.Path, amounts corev1.ResourceList) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		amount := amounts[name]
		c.invalidIf(amount.Sign() < 0, at.Key(string(name)), amount.String(), "it cannot be negative")
	}
}
