package manifests

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

const (
	read   = "get list watch"
	manage = read + " create update patch delete"

	core         = corev1.GroupName
	coordination = "coordination.k8s.io"
)

func hubRights() []runtime.Object {
	apps, clusters := appsapi.GroupVersion.Group, clustersapi.GroupVersion.Group
	const name = "atoll:hub"
	hub := ComponentHub
	return slices.Concat(
		[]runtime.Object{hub.account()},
		hub.grantEverywhere(name,
			// What people write, the hub only reads. Its one change to a Subscription is the finalizer.
			allow(read, apps, "subscriptions manifests globalizations localizations helmcharts"),
			allow("patch", apps, "subscriptions"),
			allow(manage+" deletecollection", apps, "descriptions revisions placements"),
			allow("update patch", apps, "subscriptions/status manifests/status globalizations/status localizations/status helmcharts/status descriptions/status"),
			allow(manage, clusters, "managedclusters"),
			allow("update patch", clusters, "managedclusters/status clusterregistrationrequests/status"),
			allow(read+" delete", clusters, "clusterregistrationrequests"),
			allow(manage+" deletecollection", clusters, "fitqueries"),
			// Payloads lie beside their Subscription, in any namespace, and RBAC cannot select by label.
			allow(manage, core, "secrets"),
			allow("create patch", "events.k8s.io", "events"),
			allow("get", "apiextensions.k8s.io", "customresourcedefinitions"),

			// A member that joins by token gets a namespace, an account and a Lease.
			allow(read+" create update patch", core, "namespaces"),
			allow(manage, core, "serviceaccounts"),
			allow("create", core, "serviceaccounts/token", "atoll-agent"),
			allow(manage, rbacv1.GroupName, "rolebindings"),
			allow("bind", rbacv1.GroupName, "clusterroles", "atoll:agent"),
			allow(manage, coordination, "leases"),
			allow(manage, core, "configmaps"),

			// The gateway asks who a caller is, and what they may reach.
			allow("create", "authentication.k8s.io", "tokenreviews"),
			allow("create", "authorization.k8s.io", "subjectaccessreviews"),
		),
		// Leader election records its Events through the core group.
		hub.grantIn(appsapi.TemplateNamespace, name, allow("create patch", core, "events")),
		hub.grantIn(metav1.NamespaceSystem, name, allow(read, core, "configmaps", "extension-apiserver-authentication")),
	)
}

// agentRights keeps what the agent needs for itself apart, so that a narrow role has only to cover what is delivered.
func agentRights(deliveryRole string) []runtime.Object {
	const name = "atoll:member"
	agent := ComponentAgent
	return slices.Concat(
		[]runtime.Object{agent.account()},
		agent.grantEverywhere(name,
			allow(read, core, "namespaces nodes pods limitranges resourcequotas"),
			allow(read, "policy", "poddisruptionbudgets"),
			allow(read, "scheduling.k8s.io", "priorityclasses"),
			allow("get", "apiextensions.k8s.io", "customresourcedefinitions"),
		),
		agent.grantIn(Namespace, name,
			allow(manage, core, "secrets"),
			allow("get create update", coordination, "leases"),
			allow("create patch", core, "events"),
		),
		// A binding's role is immutable, so another role makes another binding, and the old one is pruned.
		[]runtime.Object{agent.bindEverywhere(deliveryBindingPrefix+deliveryRole, deliveryRole)},
	)
}

const deliveryBindingPrefix = "atoll:deliver:"

// allow takes verbs and resources as words.
func allow(verbs, group, resources string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources), ResourceNames: names}
}

func (c Component) account() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: c.meta(Namespace, c.Name())}
}

func (c Component) subjects() []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: Namespace, Name: c.Name()}}
}

func (c Component) bindEverywhere(name, role string) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: c.meta("", name), Subjects: c.subjects(),
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
	}
}

func (c Component) grantEverywhere(name string, rules ...rbacv1.PolicyRule) []runtime.Object {
	return []runtime.Object{&rbacv1.ClusterRole{ObjectMeta: c.meta("", name), Rules: rules}, c.bindEverywhere(name, name)}
}

func (c Component) grantIn(namespace, name string, rules ...rbacv1.PolicyRule) []runtime.Object {
	return []runtime.Object{
		&rbacv1.Role{ObjectMeta: c.meta(namespace, name), Rules: rules},
		&rbacv1.RoleBinding{
			ObjectMeta: c.meta(namespace, name), Subjects: c.subjects(),
			RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
		},
	}
}
