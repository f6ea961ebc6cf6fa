package manifests

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/tunnel"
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
			store.Rule(read, apps, "subscriptions manifests globalizations localizations helmcharts"),
			store.Rule("patch", apps, "subscriptions"),
			store.Rule(manage+" deletecollection", apps, "descriptions revisions placements"),
			store.Rule("update patch", apps, "subscriptions/status manifests/status globalizations/status localizations/status helmcharts/status descriptions/status"),
			store.Rule(manage, clusters, "managedclusters"),
			store.Rule("update patch", clusters, "managedclusters/status clusterregistrationrequests/status"),
			store.Rule(read+" delete", clusters, "clusterregistrationrequests"),
			store.Rule(manage+" deletecollection", clusters, "fitqueries"),
			// Payloads lie beside their Subscription, in any namespace, and RBAC cannot select by label.
			store.Rule(manage, core, "secrets"),
			store.Rule("create patch", "events.k8s.io", "events"),
			store.Rule("get", "apiextensions.k8s.io", "customresourcedefinitions"),

			// A member that joins by token gets a namespace, an account and a Lease.
			store.Rule(read+" create update patch", core, "namespaces"),
			store.Rule(manage, core, "serviceaccounts"),
			store.Rule("create", core, "serviceaccounts/token", clustersapi.AgentAccount),
			store.Rule(manage, rbacv1.GroupName, "rolebindings"),
			store.Rule("bind", rbacv1.GroupName, "clusterroles", clustersapi.RoleAgent),
			store.Rule(manage, coordination, "leases"),

			// The gateway publishes its address, and asks who a caller is and what they may reach.
			// A name can bound creation here, since server-side apply puts it into the URL.
			store.Rule(read+" create patch delete", core, "configmaps", tunnel.AddressName),
			store.Rule("create", "authentication.k8s.io", "tokenreviews"),
			store.Rule("create", "authorization.k8s.io", "subjectaccessreviews"),
		),
		// Leader election records its Events through the core group.
		hub.grantIn(appsapi.TemplateNamespace, name, store.Rule("create patch", core, "events")),
		hub.grantIn(metav1.NamespaceSystem, name, store.Rule(read, core, "configmaps", "extension-apiserver-authentication")),
	)
}

// HubRules returns what a hub must be allowed, by the namespace that it is needed in. The empty key stands for all.
func HubRules() map[string][]rbacv1.PolicyRule {
	rules := map[string][]rbacv1.PolicyRule{}
	for _, object := range hubRights() {
		switch role := object.(type) {
		case *rbacv1.ClusterRole:
			rules[metav1.NamespaceAll] = role.Rules
		case *rbacv1.Role:
			rules[role.Namespace] = role.Rules
		}
	}
	return rules
}

// agentRights keeps what the agent needs for itself apart, so that a narrow role has only to cover what is delivered.
func agentRights(deliveryRole string) []runtime.Object {
	const name = "atoll:member"
	agent := ComponentAgent
	return slices.Concat(
		[]runtime.Object{agent.account()},
		agent.grantEverywhere(name,
			store.Rule(read, core, "namespaces nodes pods limitranges resourcequotas"),
			store.Rule(read, "policy", "poddisruptionbudgets"),
			store.Rule(read, "scheduling.k8s.io", "priorityclasses"),
			store.Rule("get", "apiextensions.k8s.io", "customresourcedefinitions"),
		),
		agent.grantIn(Namespace, name,
			store.Rule(manage, core, "secrets"),
			store.Rule("get create update", coordination, "leases"),
			store.Rule("create patch", core, "events"),
		),
		// A binding's role is immutable, so another role makes another binding, and the old one is pruned.
		[]runtime.Object{agent.bindEverywhere(deliveryBindingPrefix+deliveryRole, deliveryRole)},
	)
}

const deliveryBindingPrefix = "atoll:deliver:"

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
