package builtin

import (
	"cmp"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

const endpointsShown = 3

//nolint:staticcheck // deprecated, but charts still bring them
type legacyEndpoints = corev1.Endpoints

func endpoints() apiserver.Resource {
	return rules[legacyEndpoints]{
		defaults: func(e *legacyEndpoints) {
			for _, subset := range e.Subsets {
				for i := range subset.Ports {
					fill(&subset.Ports[i].Protocol, corev1.ProtocolTCP)
				}
			}
		},
		columns: []column[legacyEndpoints]{text("Endpoints", endpointsCell), age[legacyEndpoints]()},
	}.of(apiserver.Resource{Plural: "endpoints", Namespaced: true, ShortNames: []string{"ep"}, CreateOnUpdate: true})
}

func endpointsCell(e *legacyEndpoints) string {
	var all []string
	for _, subset := range e.Subsets {
		for _, address := range subset.Addresses {
			if len(subset.Ports) == 0 {
				all = append(all, address.IP)
			}
			for _, port := range subset.Ports {
				all = append(all, net.JoinHostPort(address.IP, strconv.Itoa(int(port.Port))))
			}
		}
	}
	return orNone(firstFew(all, endpointsShown, ","))
}

func endpointSlices() apiserver.Resource {
	type slice = discoveryv1.EndpointSlice
	return rules[slice]{
		defaults: func(s *slice) {
			for i := range s.Ports {
				fillPointer(&s.Ports[i].Name, "")
				fillPointer(&s.Ports[i].Protocol, corev1.ProtocolTCP)
			}
		},
		validate: func(c *check, s, old *slice) {
			requiredOneOf(c, path("addressType"), s.AddressType, discoveryv1.AddressTypeFQDN, discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6)
			if old != nil {
				c.immutable(path("addressType"), s.AddressType, old.AddressType)
			}
		},
		columns: []column[slice]{
			text("AddressType", func(s *slice) discoveryv1.AddressType { return s.AddressType }),
			text("Ports", func(s *slice) string {
				ports := each(s.Ports, func(p discoveryv1.EndpointPort) string { return printed(p.Port, "*") })
				return cmp.Or(firstFew(ports, endpointsShown, ","), unset)
			}),
			text("Endpoints", func(s *slice) string {
				var addresses []string
				for _, endpoint := range s.Endpoints {
					addresses = append(addresses, endpoint.Addresses...)
				}
				return cmp.Or(firstFew(addresses, endpointsShown, ","), unset)
			}),
			age[slice](),
		},
	}.of(apiserver.Resource{Plural: "endpointslices", Namespaced: true, Generation: true})
}
