package embedded

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validation/path"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

func defaultResources() []apiserver.Resource {
	return []apiserver.Resource{
		{Object: &corev1.Namespace{}, Plural: "namespaces", ShortNames: []string{"ns"}},
		{Object: &corev1.Secret{}, Plural: "secrets", Namespaced: true},
		{Object: &corev1.ConfigMap{}, Plural: "configmaps", Namespaced: true},
		{Object: &corev1.ServiceAccount{}, Plural: "serviceaccounts", Namespaced: true},
		{Object: &corev1.Event{}, Plural: "events", Namespaced: true},
		{Object: &coordinationv1.Lease{}, Plural: "leases", Namespaced: true},
		{Object: &rbacv1.Role{}, Plural: "roles", Namespaced: true, ValidateName: path.ValidatePathSegmentName},
		{Object: &rbacv1.RoleBinding{}, Plural: "rolebindings", Namespaced: true, ValidateName: path.ValidatePathSegmentName},
		{Object: &rbacv1.ClusterRole{}, Plural: "clusterroles", ValidateName: path.ValidatePathSegmentName},
		{Object: &rbacv1.ClusterRoleBinding{}, Plural: "clusterrolebindings", ValidateName: path.ValidatePathSegmentName},
	}
}
