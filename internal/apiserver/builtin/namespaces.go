package builtin

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

// namespaces get their other rules from the server.
func namespaces() apiserver.Resource {
	return rules[corev1.Namespace]{
		columns: []column[corev1.Namespace]{
			text("Status", func(n *corev1.Namespace) corev1.NamespacePhase { return n.Status.Phase }),
			age[corev1.Namespace](),
		},
	}.of(apiserver.Resource{Plural: "namespaces", ShortNames: []string{"ns"}})
}

func serviceAccounts() apiserver.Resource {
	return rules[corev1.ServiceAccount]{
		columns: []column[corev1.ServiceAccount]{
			number("Secrets", func(a *corev1.ServiceAccount) int { return len(a.Secrets) }),
			age[corev1.ServiceAccount](),
		},
	}.of(apiserver.Resource{Plural: "serviceaccounts", Namespaced: true, ShortNames: []string{"sa"}})
}

func leases() apiserver.Resource {
	return rules[coordinationv1.Lease]{
		validate: func(c *check, lease, _ *coordinationv1.Lease) {
			seconds := lease.Spec.LeaseDurationSeconds
			c.invalidIf(seconds != nil && *seconds <= 0, path("spec", "leaseDurationSeconds"), seconds, "use 1 or more")
			notNegative(c, path("spec", "leaseTransitions"), lease.Spec.LeaseTransitions)
		},
		columns: []column[coordinationv1.Lease]{
			text("Holder", func(l *coordinationv1.Lease) string { return printed(l.Spec.HolderIdentity, "") }),
			age[coordinationv1.Lease](),
		},
	}.of(apiserver.Resource{Plural: "leases", Namespaced: true, CreateOnUpdate: true})
}
