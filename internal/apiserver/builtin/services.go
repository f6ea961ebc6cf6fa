package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

func services() apiserver.Resource {
	return rules[corev1.Service]{
		defaults: defaultService,
		validate: validateService,
		fields: func(s *corev1.Service) fields.Set {
			return fields.Set{"spec.clusterIP": s.Spec.ClusterIP, "spec.type": string(s.Spec.Type)}
		},
		columns: []column[corev1.Service]{
			text("Type", func(s *corev1.Service) corev1.ServiceType { return s.Spec.Type }),
			text("Cluster-IP", func(s *corev1.Service) string { return orNone(s.Spec.ClusterIP) }),
			text("External-IP", externalAddresses),
			text("Port(s)", func(s *corev1.Service) string { return orNone(commas(each(s.Spec.Ports, servicePortCell))) }),
			age[corev1.Service](),
			text("Selector", func(s *corev1.Service) string { return labels.FormatLabels(s.Spec.Selector) }).wide(),
		},
	}.of(apiserver.Resource{
		Plural: "services", Namespaced: true, ShortNames: []string{"svc"}, Categories: inAll(), HasStatus: true, CreateOnUpdate: true,
		ValidateName: apivalidation.NameIsDNS1035Label,
	})
}

// HasNodePorts tells whether a Service is of a type that is reached through the nodes.
func HasNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
}

// IsExternal tells whether a Service takes traffic from outside its cluster.
func IsExternal(spec *corev1.ServiceSpec) bool {
	return HasNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
}

func defaultService(s *corev1.Service) {
	spec := &s.Spec
	fill(&spec.Type, corev1.ServiceTypeClusterIP)
	fill(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		fillPointer(&spec.SessionAffinityConfig, corev1.SessionAffinityConfig{})
		fillPointer(&spec.SessionAffinityConfig.ClientIP, corev1.ClientIPConfig{})
		fillPointer(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, corev1.DefaultClientIPServiceAffinitySeconds)
	} else {
		spec.SessionAffinityConfig = nil
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		fill(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if IsExternal(spec) {
		fill(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if spec.Type != corev1.ServiceTypeExternalName {
		fillPointer(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		fillPointer(&spec.AllocateLoadBalancerNodePorts, true)
	}
}

func validateService(c *check, s, old *corev1.Service) {
	spec, at := &s.Spec, path("spec")
	oneOf(c, at.Child("type"), spec.Type, corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	oneOf(c, at.Child("sessionAffinity"), spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	c.labels(at.Child("selector"), spec.Selector)
	headless, alias := spec.ClusterIP == corev1.ClusterIPNone, spec.Type == corev1.ServiceTypeExternalName
	c.requiredIf(len(spec.Ports) == 0 && !headless && !alias, at.Child("ports"), "")
	c.invalidIf(headless && HasNodePorts(spec), at.Child("clusterIPs").Index(0), spec.ClusterIP, "only a Service of type ClusterIP can be headless")
	if alias {
		c.forbiddenIf(spec.ClusterIP != "", at.Child("clusterIPs"), "a Service of type ExternalName has no address")
		c.requiredFormat(at.Child("externalName"), strings.TrimSuffix(spec.ExternalName, "."), validation.IsDNS1123Subdomain)
	}
	if IsExternal(spec) {
		oneOf(c, at.Child("externalTrafficPolicy"), spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	} else {
		c.invalidIf(spec.ExternalTrafficPolicy != "", at.Child("externalTrafficPolicy"), spec.ExternalTrafficPolicy, "this Service takes no traffic from outside; remove the field")
	}
	checkServicePorts(c, at.Child("ports"), spec)
	if old == nil {
		return
	}
	if !alias && old.Spec.ClusterIP != "" {
		c.immutable(at.Child("clusterIPs").Index(0), spec.ClusterIP, old.Spec.ClusterIP)
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer && old.Spec.Type == spec.Type {
		c.immutable(at.Child("loadBalancerClass"), spec.LoadBalancerClass, old.Spec.LoadBalancerClass)
	}
	if spec.HealthCheckNodePort != 0 && old.Spec.HealthCheckNodePort != 0 {
		c.frozen(at.Child("healthCheckNodePort"), spec.HealthCheckNodePort, old.Spec.HealthCheckNodePort, apivalidation.FieldImmutableErrorMsg)
	}
}

func checkServicePorts(c *check, list *field.Path, spec *corev1.ServiceSpec) {
	names, ports, nodePorts := sets.New[string](), sets.New[string](), sets.New[string]()
	for i, port := range spec.Ports {
		at := list.Index(i)
		c.requiredIf(port.Name == "" && len(spec.Ports) > 1, at.Child("name"), "each of several ports needs one")
		c.optionalFormat(at.Child("name"), port.Name, validation.IsDNS1123Label)
		c.unique(at.Child("name"), port.Name, names)
		c.port(at.Child("port"), port.Port)
		c.portOrName(at.Child("targetPort"), port.TargetPort)
		checkProtocol(c, at.Child("protocol"), port.Protocol)
		c.unique(at, fmt.Sprintf("%d/%s", port.Port, port.Protocol), ports)
		if port.NodePort != 0 {
			c.forbiddenIf(spec.Type == corev1.ServiceTypeClusterIP, at.Child("nodePort"), "it needs the type NodePort or LoadBalancer")
			c.unique(at.Child("nodePort"), fmt.Sprintf("%d/%s", port.NodePort, port.Protocol), nodePorts)
		}
	}
}

func servicePortCell(port corev1.ServicePort) string {
	if port.NodePort != 0 {
		return fmt.Sprintf("%d:%d/%s", port.Port, port.NodePort, port.Protocol)
	}
	return fmt.Sprintf("%d/%s", port.Port, port.Protocol)
}

func externalAddresses(s *corev1.Service) string {
	switch s.Spec.Type {
	case corev1.ServiceTypeExternalName:
		return s.Spec.ExternalName
	case corev1.ServiceTypeLoadBalancer:
		given := each(s.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) string { return cmp.Or(i.IP, i.Hostname) })
		return cmp.Or(commas(slices.Concat(given, s.Spec.ExternalIPs)), "<pending>")
	}
	return orNone(commas(s.Spec.ExternalIPs))
}
