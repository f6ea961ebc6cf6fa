package store

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// Rule takes its verbs and its resources as lists of words.
func Rule(verbs, group, resources string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources), ResourceNames: names}
}

// accessObjects say what bootstrap tokens, agents and users of the gateway may do.
func accessObjects() ([]*unstructured.Unstructured, error) {
	apps, clusters, own := appsapi.GroupVersion.Group, clustersapi.GroupVersion.Group, clustersapi.AgentAccount
	rbac := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
	}
	role := func(name string, rules ...rbacv1.PolicyRule) *rbacv1.ClusterRole {
		return &rbacv1.ClusterRole{TypeMeta: rbac("ClusterRole"), ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}
	}
	var objects []*unstructured.Unstructured
	for _, typed := range []runtime.Object{
		&corev1.ServiceAccount{
			TypeMeta:                     metav1.TypeMeta{APIVersion: "v1", Kind: rbacv1.ServiceAccountKind},
			ObjectMeta:                   metav1.ObjectMeta{Namespace: clustersapi.AgentsNamespace, Name: clustersapi.BootstrapAccount},
			AutomountServiceAccountToken: new(false),
		},
		// Without list, a request can be read only by whoever made up its name.
		role(clustersapi.RoleBootstrap, Rule("create get", clusters, "clusterregistrationrequests")),
		role(clustersapi.RoleAgent,
			Rule("get list watch", apps, "descriptions"),
			Rule("patch", apps, "descriptions/status"),
			Rule("get list watch", clusters, "fitqueries managedclusters"),
			Rule("patch", clusters, "fitqueries/status"),
			Rule("get", "", "configmaps secrets"),
			Rule("get create update patch", "coordination.k8s.io", "leases", own),
			Rule("create", "", "serviceaccounts/token", own)),
		role(clustersapi.RoleClusterAccess,
			Rule("access", clusters, "managedclusters/proxy"),
			Rule("get", clusters, "managedclusters"),
			Rule("get", "", "configmaps", "atoll-gateway")),
		&rbacv1.ClusterRoleBinding{
			TypeMeta: rbac("ClusterRoleBinding"), ObjectMeta: metav1.ObjectMeta{Name: clustersapi.RoleBootstrap},
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clustersapi.RoleBootstrap},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: clustersapi.AgentsNamespace, Name: clustersapi.BootstrapAccount}},
		},
	} {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		if err != nil {
			return nil, err
		}
		objects = append(objects, &unstructured.Unstructured{Object: fields})
	}
	return objects, nil
}
