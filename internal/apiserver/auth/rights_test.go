package auth_test

import (
	"fmt"
	"slices"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

func TestANewAccountMayOnlyAskAboutItself(t *testing.T) {
	ctx, s := t.Context(), shared()
	name, token := newAccount(ctx, connect(s.admin()))
	client := connect(s.bearer(token))
	if got, err := whoami(ctx, client); got != "system:serviceaccount:default:"+name {
		t.Fatalf("got %q, %v", got, err)
	}
	_, lists, err := client.Discovery().ServerGroupsAndResources()
	if err != nil {
		t.Fatal(err)
	}
	var may []string
	for _, list := range lists {
		group := must(schema.ParseGroupVersion(list.GroupVersion)).Group
		for _, resource := range list.APIResources {
			for _, verb := range resource.Verbs {
				review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
					ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "default", Verb: verb, Group: group, Resource: resource.Name},
				}}
				if must(client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})).Status.Allowed {
					may = append(may, resource.Name)
				}
			}
		}
	}
	if slices.Sort(may); fmt.Sprint(may) != "[selfsubjectaccessreviews selfsubjectreviews selfsubjectrulesreviews]" {
		t.Errorf("it may use %v", may)
	}
	for _, path := range []string{"/metrics", "/api/v1/secrets", "/api/v1/namespaces"} {
		if err := client.Discovery().RESTClient().Get().AbsPath(path).Do(ctx).Error(); !apierrors.IsForbidden(err) {
			t.Errorf("GET %s: got %v", path, err)
		}
	}
	if _, err := client.CoreV1().ServiceAccounts("default").CreateToken(ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("asking for another token: got %v", err)
	}
}

func TestImpersonationNeedsARole(t *testing.T) {
	ctx, s := t.Context(), shared()
	admin := connect(s.admin())
	name, token := newAccount(ctx, admin)
	objects := grant("", "deputies", rbacv1.PolicyRule{Verbs: []string{"impersonate"}, APIGroups: []string{""}, Resources: []string{"users"}, ResourceNames: []string{"reader"}})
	objects[1].Subjects = []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: name}}
	install(t, admin, objects)
	as := func(user string, groups ...string) (string, error) {
		config := s.bearer(token)
		config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
		return whoami(ctx, connect(config))
	}
	if got, err := as("reader"); got != "reader" {
		t.Errorf("as the named user: got %q, %v", got, err)
	}
	if _, err := as("writer"); !apierrors.IsForbidden(err) {
		t.Errorf("as another user: got %v", err)
	}
	if _, err := as("reader", "system:masters"); !apierrors.IsForbidden(err) {
		t.Errorf("with a group: got %v", err)
	}
}

func TestALabelAddsARoleToViewEditAndAdmin(t *testing.T) {
	ctx, roles := t.Context(), connect(shared().admin()).RbacV1().ClusterRoles()
	expect := func(want bool) {
		t.Helper()
		testenv.Eventually(t, func() error {
			for _, name := range []string{"view", "edit", "admin"} {
				rules := must(roles.Get(ctx, name, metav1.GetOptions{})).Rules
				if got := slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "widgets") }); got != want {
					return fmt.Errorf("%s grants widgets: %t", name, got)
				}
			}
			return nil
		})
	}
	must(roles.Create(ctx, &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "widgets", Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"}},
		Rules:      []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{"example.com"}, Resources: []string{"widgets"}}},
	}, metav1.CreateOptions{}))
	expect(true)
	if err := roles.Delete(ctx, "widgets", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	expect(false)
}

func TestTokenReview(t *testing.T) {
	ctx, admin := t.Context(), connect(shared().admin())
	name, token := newAccount(ctx, admin, "vault")
	review := func(audiences ...string) authenticationv1.TokenReviewStatus {
		return must(admin.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{
			Spec:   authenticationv1.TokenReviewSpec{Token: token, Audiences: audiences},
			Status: authenticationv1.TokenReviewStatus{Authenticated: true},
		}, metav1.CreateOptions{})).Status
	}
	got := review("mesh", "vault")
	want := fmt.Sprintf("true [vault] system:serviceaccount:default:%s [system:serviceaccounts system:serviceaccounts:default system:authenticated]", name)
	if text := fmt.Sprintf("%t %v %s %v", got.Authenticated, got.Audiences, got.User.Username, got.User.Groups); text != want {
		t.Errorf("got %s, want %s", text, want)
	}
	if got := review(); got.Authenticated || got.Error == "" {
		t.Errorf("for the API server: got %+v", got)
	}
}

func TestMalformedReviews(t *testing.T) {
	api := connect(shared().admin()).AuthorizationV1().RESTClient()
	for _, c := range []struct {
		path, spec string
		want       int
	}{
		{"subjectaccessreviews", `{"user":"a"}`, 422},
		{"subjectaccessreviews", `{"resourceAttributes":{}}`, 422},
		{"selfsubjectaccessreviews", `{"resourceAttributes":{},"nonResourceAttributes":{}}`, 422},
		{"selfsubjectrulesreviews", `{}`, 400},
		{"namespaces/default/localsubjectaccessreviews", `{"user":"a","resourceAttributes":{"namespace":"default"}}`, 201},
		{"namespaces/default/localsubjectaccessreviews", `{"user":"a","resourceAttributes":{"namespace":"kube-system"}}`, 422},
		{"namespaces/default/localsubjectaccessreviews", `{"user":"a","nonResourceAttributes":{"path":"/"}}`, 422},
	} {
		var got int
		api.Post().Suffix(c.path).SetHeader("Content-Type", "application/json").Body([]byte(`{"spec":` + c.spec + `}`)).Do(t.Context()).StatusCode(&got)
		if got != c.want {
			t.Errorf("%s %s: got status %d, want %d", c.path, c.spec, got, c.want)
		}
	}
}
