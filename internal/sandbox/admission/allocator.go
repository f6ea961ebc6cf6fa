package admission

import (
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
)

// The ranges are the usual ones. Their first numbers are left to Services that ask for one, as in Kubernetes.
const (
	serviceRange           = "10.96.0.0/12"
	firstHost, lastHost    = 257, 1<<16 - 2
	lowestPort             = 30000
	firstPort, highestPort = 30086, 32767
)

// allocator hands out addresses and node ports. The Services themselves record what is taken. Each
// search goes on where the last one ended, so requests that are not yet stored never get the same.
type allocator struct{ hosts, ports atomic.Uint32 }

// next returns 0 if all are taken.
func next(cursor *atomic.Uint32, first, last uint32, taken func(uint32) bool) uint32 {
	size := last - first + 1
	for range size {
		if candidate := first + (cursor.Add(1)-1)%size; !taken(candidate) {
			return candidate
		}
	}
	return 0
}

// allocate fills in what a Service lacks, and checks what it asks for.
func (a *allocator) allocate(spec *corev1.ServiceSpec, others []corev1.Service) field.ErrorList {
	if spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	addresses, ports := map[string]string{}, map[int32]string{}
	for _, other := range others {
		owner := other.Namespace + "/" + other.Name
		addresses[other.Spec.ClusterIP], ports[other.Spec.HealthCheckNodePort] = owner, owner
		for _, port := range other.Spec.Ports {
			ports[port.NodePort] = owner
		}
	}
	return append(a.allocateAddress(spec, addresses), a.allocatePorts(spec, ports)...)
}

func hostAddress(host uint32) string { return fmt.Sprintf("10.96.%d.%d", host>>8, host&0xff) }

func (a *allocator) allocateAddress(spec *corev1.ServiceSpec, owners map[string]string) field.ErrorList {
	at := field.NewPath("spec", "clusterIPs")
	if spec.ClusterIP == "" && len(spec.ClusterIPs) > 0 {
		spec.ClusterIP = spec.ClusterIPs[0]
	}
	switch address, err := netip.ParseAddr(spec.ClusterIP); {
	case len(spec.ClusterIPs) > 0 && spec.ClusterIPs[0] != spec.ClusterIP:
		return field.ErrorList{field.Invalid(at, spec.ClusterIPs, "the first must be the clusterIP")}
	case spec.ClusterIP == corev1.ClusterIPNone:
	case spec.ClusterIP == "":
		host := next(&a.hosts, firstHost, lastHost, func(host uint32) bool { return owners[hostAddress(host)] != "" })
		if host == 0 {
			return field.ErrorList{field.Forbidden(at, "every address is taken; delete some Services")}
		}
		spec.ClusterIP = hostAddress(host)
	case err != nil:
		return field.ErrorList{field.Invalid(at.Index(0), spec.ClusterIP, "write an IP address or None, or leave it out")}
	case !netip.MustParsePrefix(serviceRange).Contains(address):
		return field.ErrorList{field.Invalid(at, spec.ClusterIP, "use an address in "+serviceRange+", or leave it out")}
	case owners[spec.ClusterIP] != "":
		return field.ErrorList{field.Invalid(at, spec.ClusterIP, "Service "+owners[spec.ClusterIP]+" has this address")}
	}
	spec.ClusterIPs = []string{spec.ClusterIP}
	return chooseFamilies(spec)
}

// chooseFamilies is for a cluster that has only IPv4.
func chooseFamilies(spec *corev1.ServiceSpec) field.ErrorList {
	// Such a Service needs nothing of the cluster's network.
	anyFamily := spec.ClusterIP == corev1.ClusterIPNone && len(spec.Selector) == 0
	if spec.IPFamilyPolicy == nil && anyFamily {
		spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
	} else if spec.IPFamilyPolicy == nil {
		spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
	}
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
		if anyFamily && *spec.IPFamilyPolicy != corev1.IPFamilyPolicySingleStack {
			spec.IPFamilies = append(spec.IPFamilies, corev1.IPv6Protocol)
		}
	}
	switch i := slices.Index(spec.IPFamilies, corev1.IPv6Protocol); {
	case anyFamily:
	case *spec.IPFamilyPolicy == corev1.IPFamilyPolicyRequireDualStack:
		return field.ErrorList{field.Invalid(field.NewPath("spec", "ipFamilyPolicy"), spec.IPFamilyPolicy, "this cluster has only IPv4")}
	case i >= 0:
		return field.ErrorList{field.Invalid(field.NewPath("spec", "ipFamilies").Index(i), corev1.IPv6Protocol, "this cluster has only IPv4")}
	}
	return nil
}

func (a *allocator) allocatePorts(spec *corev1.ServiceSpec, owners map[int32]string) (errs field.ErrorList) {
	if !builtin.HasNodePorts(spec) {
		return nil
	}
	taken := func(port uint32) bool {
		return owners[int32(port)] != "" || spec.HealthCheckNodePort == int32(port) ||
			slices.ContainsFunc(spec.Ports, func(own corev1.ServicePort) bool { return own.NodePort == int32(port) })
	}
	settle := func(at *field.Path, port *int32) {
		switch {
		case *port == 0:
			if *port = int32(next(&a.ports, firstPort, highestPort, taken)); *port == 0 {
				errs = append(errs, field.Forbidden(at, "every node port is taken; delete some Services"))
			}
		case *port < lowestPort || *port > highestPort:
			errs = append(errs, field.Invalid(at, *port, fmt.Sprintf("use %d to %d, or leave it out", lowestPort, highestPort)))
		case owners[*port] != "":
			errs = append(errs, field.Invalid(at, *port, "Service "+owners[*port]+" has this port"))
		}
	}
	for i := range spec.Ports {
		if port := &spec.Ports[i].NodePort; *port != 0 || ptr.Deref(spec.AllocateLoadBalancerNodePorts, true) {
			settle(field.NewPath("spec", "ports").Index(i).Child("nodePort"), port)
		}
	}
	if needsHealthCheck(spec) {
		settle(field.NewPath("spec", "healthCheckNodePort"), &spec.HealthCheckNodePort)
	}
	return errs
}
