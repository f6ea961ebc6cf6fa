package builtin

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

func namespaces() apiserver.Resource {
	labelWithName := func(n *corev1.Namespace) {
		if n.Name != "" {
			metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelMetadataName, n.Name)
		}
	}
	return rules[corev1.Namespace]{
		defaults: labelWithName,
		create:   labelWithName, // a generated name is known only now
		fields:   func(n *corev1.Namespace) fields.Set { return fields.Set{"status.phase": string(n.Status.Phase)} },
		columns: []column[corev1.Namespace]{
			text("Status", func(n *corev1.Namespace) corev1.NamespacePhase { return n.Status.Phase }),
			age[corev1.Namespace](),
		},
	}.of(apiserver.Resource{Plural: "namespaces", ShortNames: []string{"ns"}, HasStatus: true, ValidateName: apivalidation.NameIsDNSLabel})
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
