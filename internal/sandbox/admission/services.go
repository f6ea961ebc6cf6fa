package admission

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
)

// admitService gets a nil old for a creation.
func (p *plugin) admitService(ctx context.Context, request admission.Attributes, service, old *corev1.Service) error {
	if old != nil {
		dropUnneeded(&service.Spec, &old.Spec)
		keepAllocated(&service.Spec, &old.Spec)
	}
	all, err := p.client.CoreV1().Services("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(all.Items, func(other corev1.Service) bool {
		return other.Namespace == request.GetNamespace() && other.Name == service.Name
	})
	if errs := p.allocator.allocate(&service.Spec, others); len(errs) > 0 {
		return apierrors.NewInvalid(request.GetKind().GroupKind(), service.Name, errs)
	}
	return nil
}

func needsHealthCheck(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeLoadBalancer && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// keepAllocated gives a Service that leaves them out the address and ports that it had.
func keepAllocated(spec, old *corev1.ServiceSpec) {
	if slices.Equal(spec.ClusterIPs, old.ClusterIPs) {
		spec.ClusterIPs = nil // the client may know only clusterIP, from which they are made again
	}
	if spec.Type != corev1.ServiceTypeExternalName && len(spec.ClusterIPs) == 0 {
		spec.ClusterIP = cmp.Or(spec.ClusterIP, old.ClusterIP)
	}
	if needsHealthCheck(spec) {
		spec.HealthCheckNodePort = cmp.Or(spec.HealthCheckNodePort, old.HealthCheckNodePort)
	}
	if !builtin.HasNodePorts(spec) {
		return
	}
	for _, before := range old.Ports {
		moved := slices.ContainsFunc(spec.Ports, func(port corev1.ServicePort) bool {
			return port.NodePort == before.NodePort && port.Protocol == before.Protocol
		})
		if i := slices.IndexFunc(spec.Ports, func(port corev1.ServicePort) bool { return port.Name == before.Name }); i >= 0 && !moved {
			spec.Ports[i].NodePort = cmp.Or(spec.Ports[i].NodePort, before.NodePort)
		}
	}
}

// dropUnneeded clears what only the Service's former type had a use for, unless the client has changed it.
func dropUnneeded(spec, old *corev1.ServiceSpec) {
	if spec.Type == corev1.ServiceTypeExternalName && spec.ClusterIP == old.ClusterIP {
		spec.ClusterIP, spec.ClusterIPs, spec.IPFamilies, spec.IPFamilyPolicy, spec.InternalTrafficPolicy = "", nil, nil, nil, nil
	}
	if !builtin.HasNodePorts(spec) {
		for i, port := range spec.Ports {
			if slices.ContainsFunc(old.Ports, func(before corev1.ServicePort) bool { return before.NodePort == port.NodePort }) {
				spec.Ports[i].NodePort = 0
			}
		}
	}
	if !builtin.IsExternal(spec) && spec.ExternalTrafficPolicy == old.ExternalTrafficPolicy {
		spec.ExternalTrafficPolicy = ""
	}
	if !needsHealthCheck(spec) && spec.HealthCheckNodePort == old.HealthCheckNodePort {
		spec.HealthCheckNodePort = 0
	}
	if spec.Type != corev1.ServiceTypeLoadBalancer && ptr.Equal(spec.AllocateLoadBalancerNodePorts, old.AllocateLoadBalancerNodePorts) {
		spec.AllocateLoadBalancerNodePorts = nil
	}
	if spec.Type != corev1.ServiceTypeLoadBalancer && ptr.Equal(spec.LoadBalancerClass, old.LoadBalancerClass) {
		spec.LoadBalancerClass = nil
	}
}
