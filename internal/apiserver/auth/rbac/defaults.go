package rbac

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
)

const (
	read  = "get list watch"
	write = "create update patch delete deletecollection"

	aggregateTo = "rbac.authorization.k8s.io/aggregate-to-"
)

// rule takes lists of words.
func rule(verbs, group, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources)}
}

func everything() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule("*", "*", "*"), {Verbs: []string{"*"}, NonResourceURLs: []string{"*"}}}
}

// defaultMeta marks an object as Kubernetes marks its own, since tools go by that.
func defaultMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:        name,
		Labels:      map[string]string{"kubernetes.io/bootstrapping": "rbac-defaults"},
		Annotations: map[string]string{rbacv1.AutoUpdateAnnotationKey: "true"},
	}
}

// defaultRoles name only Kubernetes' own API groups, apart from cluster-admin: no other may reach a custom resource.
func defaultRoles() []*rbacv1.ClusterRole {
	role := func(name string, rules ...rbacv1.PolicyRule) *rbacv1.ClusterRole {
		return &rbacv1.ClusterRole{ObjectMeta: defaultMeta(name), Rules: rules}
	}
	roles := []*rbacv1.ClusterRole{
		role("cluster-admin", everything()...),
		role("system:discovery", rbacv1.PolicyRule{
			Verbs:           []string{"get"},
			NonResourceURLs: strings.Fields("/api /api/* /apis /apis/* /openapi /openapi/* /version /version/ /healthz /livez /readyz"),
		}),
		role("system:basic-user",
			rule("create", "authorization.k8s.io", "selfsubjectaccessreviews selfsubjectrulesreviews"),
			rule("create", "authentication.k8s.io", "selfsubjectreviews")),
		role("system:auth-delegator",
			rule("create", "authorization.k8s.io", "subjectaccessreviews"),
			rule("create", "authentication.k8s.io", "tokenreviews")),
	}
	// Each level gathers the one before it, its own rules, and those of any role that carries its label.
	var below *rbacv1.ClusterRole
	for _, level := range []*rbacv1.ClusterRole{role("view", viewRules()...), role("edit", editRules()...), role("admin", adminRules()...)} {
		label := aggregateTo + level.Name
		own := role("system:aggregate-to-"+level.Name, level.Rules...)
		own.Labels[label] = "true"
		if below != nil {
			below.Labels[label] = "true"
		}
		level.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{label: "true"}}}}
		roles = append(roles, own, level)
		level.Rules = gather(level, roles)
		below = level
	}
	return roles
}

// workloads are the kinds, by API group, that "view" reads and "edit" writes.
func workloads(verbs string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(verbs, "", "configmaps events persistentvolumeclaims pods replicationcontrollers replicationcontrollers/scale serviceaccounts services"),
		rule(verbs, "apps", "daemonsets deployments deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale"),
		rule(verbs, "autoscaling", "horizontalpodautoscalers"),
		rule(verbs, "batch", "cronjobs jobs"),
		rule(verbs, "networking.k8s.io", "ingresses networkpolicies"),
		rule(verbs, "policy", "poddisruptionbudgets"),
	}
}

func viewRules() []rbacv1.PolicyRule {
	return slices.Concat(workloads(read), []rbacv1.PolicyRule{
		rule(read, "", "bindings endpoints limitranges namespaces pods/log resourcequotas"),
		rule(read, "", "namespaces/status persistentvolumeclaims/status pods/status replicationcontrollers/status resourcequotas/status services/status"),
		rule(read, "apps", "controllerrevisions daemonsets/status deployments/status replicasets/status statefulsets/status"),
		rule(read, "autoscaling", "horizontalpodautoscalers/status"),
		rule(read, "batch", "cronjobs/status jobs/status"),
		rule(read, "discovery.k8s.io", "endpointslices"),
		rule(read, "networking.k8s.io", "ingresses/status"),
		rule(read, "policy", "poddisruptionbudgets/status"),
	})
}

func editRules() []rbacv1.PolicyRule {
	return slices.Concat(workloads(write), []rbacv1.PolicyRule{
		rule(read+" "+write, "", "secrets pods/attach pods/exec pods/portforward pods/proxy services/proxy"),
		rule(read+" "+write, "coordination.k8s.io", "leases"),
		rule("create", "", "pods/eviction serviceaccounts/token"),
		rule("impersonate", "", "serviceaccounts"),
	})
}

func adminRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(read+" "+write, rbacv1.GroupName, "roles rolebindings"),
		rule("create", "authorization.k8s.io", "localsubjectaccessreviews"),
	}
}

func defaultBindings() []*rbacv1.ClusterRoleBinding {
	bind := func(role, group string) *rbacv1.ClusterRoleBinding {
		return &rbacv1.ClusterRoleBinding{
			ObjectMeta: defaultMeta(role),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kindClusterRole, Name: role},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: group}},
		}
	}
	return []*rbacv1.ClusterRoleBinding{
		bind("cluster-admin", user.SystemPrivilegedGroup),
		bind("system:discovery", user.AllAuthenticated),
		bind("system:basic-user", user.AllAuthenticated),
	}
}
