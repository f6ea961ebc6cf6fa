package builtin

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

func ingresses() apiserver.Resource {
	type ingress = networkingv1.Ingress
	return rules[ingress]{
		validate: validateIngress,
		columns: []column[ingress]{
			text("Class", func(i *ingress) string { return printed(i.Spec.IngressClassName, none) }),
			text("Hosts", func(i *ingress) string {
				hosts := each(i.Spec.Rules, func(rule networkingv1.IngressRule) string { return rule.Host })
				return cmp.Or(firstFew(slices.DeleteFunc(hosts, func(host string) bool { return host == "" }), 3, ","), "*")
			}),
			text("Address", func(i *ingress) string {
				return commas(each(i.Status.LoadBalancer.Ingress, func(in networkingv1.IngressLoadBalancerIngress) string { return cmp.Or(in.IP, in.Hostname) }))
			}),
			text("Ports", func(i *ingress) string {
				if len(i.Spec.TLS) > 0 {
					return "80, 443"
				}
				return "80"
			}),
			age[ingress](),
		},
	}.of(apiserver.Resource{Plural: "ingresses", Namespaced: true, ShortNames: []string{"ing"}, HasStatus: true, Generation: true})
}

func validateIngress(c *check, ingress, _ *networkingv1.Ingress) {
	spec := &ingress.Spec
	c.invalidIf(len(spec.Rules) == 0 && spec.DefaultBackend == nil, path("spec"), field.OmitValueType{}, "give rules or a defaultBackend")
	if spec.DefaultBackend != nil {
		checkBackend(c, path("spec", "defaultBackend"), spec.DefaultBackend)
	}
	for i, rule := range spec.Rules {
		at := path("spec", "rules").Index(i)
		c.optionalFormat(at.Child("host"), strings.TrimPrefix(rule.Host, "*."), validation.IsDNS1123Subdomain)
		if rule.HTTP == nil {
			continue
		}
		c.requiredIf(len(rule.HTTP.Paths) == 0, at.Child("http", "paths"), "")
		for j, route := range rule.HTTP.Paths {
			checkRoute(c, at.Child("http", "paths").Index(j), &route)
		}
	}
}

func checkRoute(c *check, at *field.Path, route *networkingv1.HTTPIngressPath) {
	pathType := networkingv1.PathType(printed(route.PathType, ""))
	requiredOneOf(c, at.Child("pathType"), pathType, networkingv1.PathTypeExact, networkingv1.PathTypeImplementationSpecific, networkingv1.PathTypePrefix)
	needed := route.Path != "" || pathType == networkingv1.PathTypeExact || pathType == networkingv1.PathTypePrefix
	c.invalidIf(needed && !strings.HasPrefix(route.Path, "/"), at.Child("path"), route.Path, `start it with "/"`)
	checkBackend(c, at.Child("backend"), &route.Backend)
}

func checkBackend(c *check, at *field.Path, backend *networkingv1.IngressBackend) {
	c.invalidIf(len(chosen(*backend)) != 1, at, field.OmitValueType{}, "give either a service or a resource")
	if service := backend.Service; service != nil {
		c.requiredFormat(at.Child("service", "name"), service.Name, validation.IsDNS1035Label)
		c.requiredIf(service.Port == networkingv1.ServiceBackendPort{}, at, "give the name or the number of the service's port")
		c.invalidIf(service.Port.Name != "" && service.Port.Number != 0, at, field.OmitValueType{}, "give the port's name or its number, not both")
	}
}

func ingressClasses() apiserver.Resource {
	type class = networkingv1.IngressClass
	return rules[class]{
		defaults: func(i *class) {
			if i.Spec.Parameters != nil {
				fillPointer(&i.Spec.Parameters.Scope, networkingv1.IngressClassParametersReferenceScopeCluster)
			}
		},
		validate: func(c *check, i, old *class) {
			c.add(validation.IsDomainPrefixedPath(path("spec", "controller"), i.Spec.Controller)...)
			if old != nil {
				c.immutable(path("spec", "controller"), i.Spec.Controller, old.Spec.Controller)
			}
		},
		columns: []column[class]{
			text("Controller", func(i *class) string { return i.Spec.Controller }),
			text("Parameters", func(i *class) string {
				ref := i.Spec.Parameters
				if ref == nil {
					return none
				}
				return strings.TrimSuffix(ref.Kind+"."+printed(ref.APIGroup, ""), ".") + "/" + ref.Name
			}),
			age[class](),
		},
	}.of(apiserver.Resource{Plural: "ingressclasses", Generation: true})
}

func networkPolicies() apiserver.Resource {
	type policy = networkingv1.NetworkPolicy
	return rules[policy]{
		defaults: defaultNetworkPolicy,
		validate: validateNetworkPolicy,
		columns: []column[policy]{
			text("Pod-Selector", func(p *policy) string { return metav1.FormatLabelSelector(&p.Spec.PodSelector) }),
			age[policy](),
		},
	}.of(apiserver.Resource{Plural: "networkpolicies", Namespaced: true, ShortNames: []string{"netpol"}, Generation: true})
}

func defaultNetworkPolicy(policy *networkingv1.NetworkPolicy) {
	spec := &policy.Spec
	defaultPorts := func(ports []networkingv1.NetworkPolicyPort) {
		for i := range ports {
			fillPointer(&ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	for _, rule := range spec.Ingress {
		defaultPorts(rule.Ports)
	}
	for _, rule := range spec.Egress {
		defaultPorts(rule.Ports)
	}
	if len(spec.PolicyTypes) == 0 {
		spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(spec.Egress) > 0 {
			spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
}

func validateNetworkPolicy(c *check, policy, _ *networkingv1.NetworkPolicy) {
	spec, at := &policy.Spec, path("spec")
	c.selector(at.Child("podSelector"), &spec.PodSelector)
	for i, policyType := range spec.PolicyTypes {
		oneOf(c, at.Child("policyTypes").Index(i), policyType, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)
	}
	for i, rule := range spec.Ingress {
		checkTraffic(c, at.Child("ingress").Index(i), rule.Ports, "from", rule.From)
	}
	for i, rule := range spec.Egress {
		checkTraffic(c, at.Child("egress").Index(i), rule.Ports, "to", rule.To)
	}
}

func checkTraffic(c *check, rule *field.Path, ports []networkingv1.NetworkPolicyPort, direction string, peers []networkingv1.NetworkPolicyPeer) {
	for i, port := range ports {
		checkProtocol(c, rule.Child("ports").Index(i).Child("protocol"), *port.Protocol)
		if port.Port != nil {
			c.portOrName(rule.Child("ports").Index(i).Child("port"), *port.Port)
		}
	}
	for i, peer := range peers {
		at := rule.Child(direction).Index(i)
		c.requiredIf(len(chosen(peer)) == 0, at, "give a podSelector, a namespaceSelector or an ipBlock")
		c.selector(at.Child("podSelector"), peer.PodSelector)
		c.selector(at.Child("namespaceSelector"), peer.NamespaceSelector)
		if peer.IPBlock != nil {
			c.add(validation.IsValidCIDRForLegacyField(at.Child("ipBlock", "cidr"), peer.IPBlock.CIDR, false, nil)...)
		}
	}
}
