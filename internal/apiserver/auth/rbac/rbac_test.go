package rbac

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestOnlyClusterAdminReachesCustomResources(t *testing.T) {
	for _, role := range defaultRoles() {
		for _, rule := range role.Rules {
			for _, group := range rule.APIGroups {
				if !scheme.Scheme.IsGroupRegistered(group) && role.Name != "cluster-admin" {
					t.Errorf("%s grants the API group %q", role.Name, group)
				}
			}
		}
	}
}

func TestDefaultRolesAreAlreadyAggregated(t *testing.T) {
	all := defaultRoles()
	for _, role := range all {
		if diff := cmp.Diff(role.Rules, gather(role, all)); diff != "" {
			t.Errorf("%s would be rewritten after every start:\n%s", role.Name, diff)
		}
	}
}

func TestGatherFollowsChainsAndSurvivesCycles(t *testing.T) {
	role := func(name, resource string, selects ...string) *rbacv1.ClusterRole {
		role := &rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"name": name}},
			Rules:      []rbacv1.PolicyRule{rule("get", "", resource)},
		}
		if selects != nil {
			role.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{
				MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "name", Operator: metav1.LabelSelectorOpIn, Values: selects}},
			}}}
		}
		return role
	}
	all := []*rbacv1.ClusterRole{
		role("a", "stale", "a", "b", "pods"), role("b", "stale", "a", "secrets", "pods-again"),
		role("secrets", "secrets"), role("pods", "pods"), role("pods-again", "pods"), role("other", "nodes"),
	}
	want := []rbacv1.PolicyRule{rule("get", "", "pods"), rule("get", "", "secrets")}
	for _, role := range slices.Clone(all[:2]) {
		if diff := cmp.Diff(want, gather(role, all)); diff != "" {
			t.Errorf("%s:\n%s", role.Name, diff)
		}
		slices.Reverse(all)
	}
}

func TestDescribeIsShort(t *testing.T) {
	rules := []rbacv1.PolicyRule{{Verbs: []string{"get"}, NonResourceURLs: []string{"/metrics"}}, rule("list", "apps", "deployments")}
	got := describe(slices.Repeat(rules, 20))
	if !strings.HasPrefix(got, "get /metrics, list deployments.apps, ") || !strings.HasSuffix(got, ", and 30 more") {
		t.Errorf("got %q", got)
	}
}

// BenchmarkAuthorize shows that an answer costs the same however many others have bindings.
func BenchmarkAuthorize(b *testing.B) {
	for _, agents := range []int{10, 10_000} {
		b.Run(fmt.Sprint(agents, " agents"), func(b *testing.B) {
			policy, err := New(nil, informers.NewSharedInformerFactory(nil, 0))
			if err != nil {
				b.Fatal(err)
			}
			for _, role := range defaultRoles() {
				_ = policy.clusterRoles.GetStore().Add(role)
			}
			for _, binding := range defaultBindings() {
				_ = policy.clusterBindings.GetStore().Add(binding)
			}
			requests := make([]authorizer.Attributes, agents)
			for i := range requests {
				namespace := fmt.Sprint("cluster-", i)
				subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: "agent"}}
				_ = policy.clusterBindings.GetStore().Add(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: namespace},
					Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: kindClusterRole, Name: "system:basic-user"}})
				_ = policy.bindings.GetStore().Add(&rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "agent"},
					Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: kindClusterRole, Name: "edit"}})
				requests[i] = authorizer.AttributesRecord{User: serviceaccount.UserInfo(namespace, "agent", ""),
					ResourceRequest: true, Verb: "update", APIGroup: "coordination.k8s.io", Resource: "leases", Namespace: namespace}
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if decision, _, _ := policy.Authorize(b.Context(), requests[i%agents]); decision != authorizer.DecisionAllow {
					b.Fatal("refused")
				}
			}
		})
	}
}
