package auth_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"
	"regexp"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// dice draws roles, bindings and requests from so few words that they often meet.
type dice struct{ *rand.Rand }

func (d dice) one(words string) string {
	list := strings.Split(words, " ")
	return list[d.IntN(len(list))]
}

func (d dice) some(words string) []string {
	return sets.List(sets.New(d.one(words), d.one(words)))
}

func (d dice) numbered(prefix string, count int) string { return fmt.Sprint(prefix, d.IntN(count)) }

const (
	roleCount, bindingCount, userCount = 12, 10, 12
	namespaces                         = "one two"
)

func (d dice) rules(namespaced bool) (rules []rbacv1.PolicyRule) {
	for range 1 + d.IntN(2) {
		rule := rbacv1.PolicyRule{Verbs: d.some("get get list impersonate *"), APIGroups: d.some("  apps *"), Resources: d.some("pods pods/log */log pods/* users *")}
		names := "a b user0 *"
		switch kind := d.IntN(6); {
		case kind == 0 && !namespaced:
			rules = append(rules, rbacv1.PolicyRule{Verbs: d.some("get post *"), NonResourceURLs: d.some("/x /x/* /x* /x/y /y *")})
			continue
		case kind == 1:
			rule = rbacv1.PolicyRule{Verbs: []string{d.one("bind escalate")}, APIGroups: []string{rbacv1.GroupName}, Resources: d.some("roles clusterroles")}
			names = "role0 role1 role2 role3 new"
		}
		if d.IntN(3) == 0 {
			rule.ResourceNames = d.some(names)
		}
		rules = append(rules, rule)
	}
	return rules
}

func (d dice) subjects(namespaced bool) (subjects []rbacv1.Subject) {
	for range 1 + d.IntN(2) {
		switch d.IntN(5) {
		case 0:
			subjects = append(subjects, rbacv1.Subject{Kind: "Group", Name: d.one("group0 group1 group2 user0 system:serviceaccounts:two")})
		case 1:
			account := rbacv1.Subject{Kind: "ServiceAccount", Name: d.one("a b"), Namespace: d.one(namespaces)}
			if namespaced && d.IntN(2) == 0 {
				account.Namespace = ""
			}
			subjects = append(subjects, account)
		default:
			subjects = append(subjects, rbacv1.Subject{Kind: "User", Name: d.numbered("user", userCount)})
		}
	}
	return subjects
}

func (d dice) user() (name string, groups []string) {
	if namespace := d.one(namespaces); d.IntN(4) == 0 {
		return "system:serviceaccount:" + namespace + ":" + d.one("a b"), []string{"writers", "system:serviceaccounts:" + namespace}
	}
	return d.numbered("user", userCount), []string{"writers", d.numbered("group", 9)}
}

// object is any of RBAC's four kinds.
type object struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta       `json:"metadata"`
	Rules           []rbacv1.PolicyRule     `json:"rules,omitempty"`
	AggregationRule *rbacv1.AggregationRule `json:"aggregationRule,omitempty"`
	RoleRef         *rbacv1.RoleRef         `json:"roleRef,omitempty"`
	Subjects        []rbacv1.Subject        `json:"subjects,omitempty"`
}

func newObject(kind, namespace, name string) object {
	if namespace == "" {
		kind = "Cluster" + kind
	}
	return object{TypeMeta: metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}, Metadata: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func (o object) collection() string {
	root := "/apis/" + o.APIVersion
	if o.Metadata.Namespace != "" {
		root += "/namespaces/" + o.Metadata.Namespace
	}
	return path.Join(root, strings.ToLower(o.Kind)+"s")
}

func (o object) String() string { return string(must(json.Marshal(o))) }

func (d dice) role(namespace, name string) object {
	role := newObject("Role", namespace, name)
	role.Rules = d.rules(namespace != "")
	if namespace == "" && (name == "role5" || d.IntN(15) == 0) {
		role.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"gather": "true"}}}}
		role.Rules = nil
	}
	return role
}

func (d dice) binding(namespace, name string) object {
	binding := newObject("RoleBinding", namespace, name)
	binding.Subjects = d.subjects(namespace != "")
	// One name in the range has no role.
	binding.RoleRef = &rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: d.numbered("role", roleCount+1)}
	if namespace != "" && d.IntN(2) == 0 {
		binding.RoleRef.Kind = "Role"
	}
	return binding
}

// grant returns a role and its binding to a group.
func grant(namespace, group string, rule rbacv1.PolicyRule) []object {
	role, binding := newObject("Role", namespace, group), newObject("RoleBinding", namespace, group)
	role.Rules = []rbacv1.PolicyRule{rule}
	binding.RoleRef, binding.Subjects = &rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.Kind, Name: group}, []rbacv1.Subject{{Kind: "Group", Name: group}}
	return []object{role, binding}
}

func allowed(ctx context.Context, client kubernetes.Interface, spec authorizationv1.SubjectAccessReviewSpec) bool {
	return must(client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})).Status.Allowed
}

// install creates the objects until the test ends, and waits until the server goes by them.
func install(t *testing.T, client kubernetes.Interface, objects []object) {
	ctx, api := context.WithoutCancel(t.Context()), client.RbacV1().RESTClient()
	for _, namespace := range strings.Fields(namespaces) {
		_, _ = client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	}
	// Caches learn of each kind in order, so these come last.
	marker := rbacv1.PolicyRule{Verbs: []string{t.Name()}, APIGroups: []string{""}, Resources: []string{"markers"}}
	for _, o := range append(append(objects, grant("", "last", marker)...), grant("one", "last-one", marker)...) {
		must(api.Post().AbsPath(o.collection()).SetHeader("Content-Type", "application/json").Body([]byte(o.String())).DoRaw(ctx))
		t.Cleanup(func() { must(api.Delete().AbsPath(o.collection(), o.Metadata.Name).DoRaw(ctx)) })
	}
	testenv.Eventually(t, func() error {
		for _, group := range []string{"last", "last-one"} {
			about := &authorizationv1.ResourceAttributes{Namespace: "one", Verb: t.Name(), Resource: "markers"}
			if !allowed(ctx, client, authorizationv1.SubjectAccessReviewSpec{Groups: []string{group}, ResourceAttributes: about}) {
				return fmt.Errorf("the binding %s has no effect", group)
			}
		}
		return nil
	})
}

// question is asked of both servers. Answers are counted by its sort.
type question struct {
	sort, text string
	ask        func(context.Context, kubernetes.Interface) string
}

func (d dice) accessQuestion() question {
	var spec authorizationv1.SubjectAccessReviewSpec
	spec.User, spec.Groups = d.user()
	sort := "resource"
	if d.IntN(4) == 0 {
		sort, spec.NonResourceAttributes = "url", &authorizationv1.NonResourceAttributes{Verb: d.one("get post"), Path: d.one("/x /x/ /xy /x/y /y /y/z")}
	} else {
		spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Namespace: d.one(namespaces + " "), Verb: d.one("get list delete *"), Group: d.one(" apps batch"),
			Resource: d.one("pods pods nodes *"), Subresource: d.one("  log exec"), Name: d.one(" a c *"),
		}
	}
	return question{sort, string(must(json.Marshal(spec))), func(ctx context.Context, client kubernetes.Interface) string {
		return fmt.Sprint(allowed(ctx, client, spec))
	}}
}

// writeQuestion is a dry run, by a user who may write roles and bindings, of one that exists or a new one.
func (d dice) writeQuestion(existing []object) question {
	old := existing[d.IntN(len(existing))]
	name, method := old.Metadata.Name, d.one("create update patch apply apply-new finalizer label")
	if method == "create" || method == "apply-new" {
		name = "new"
	}
	sort, next := "role", d.role(old.Metadata.Namespace, name)
	if old.RoleRef != nil {
		if sort, next = "binding", d.binding(old.Metadata.Namespace, name); name != "new" {
			next.RoleRef = old.RoleRef
		}
	}
	if method == "update" {
		// Kubernetes checks a PUT that changes nothing but leaves out the UID. Atoll lets it pass.
		next.Metadata.Annotations = map[string]string{"changed": "true"}
	}
	body := map[string]string{"finalizer": `{"metadata":{"finalizers":["example.com/hold"]}}`, "label": `{"metadata":{"labels":{"gather":"true"}}}`}[method]
	if body == "" {
		body = next.String()
	}
	user, groups := d.user()
	return question{method + " " + sort, fmt.Sprintf("%s %v on %s/%s: %s", user, groups, old.collection(), name, body), func(ctx context.Context, client kubernetes.Interface) string {
		api := client.RbacV1().RESTClient()
		var request *rest.Request
		switch method {
		case "create":
			request = api.Post().AbsPath(old.collection()).SetHeader("Content-Type", "application/json")
		case "update":
			request = api.Put().AbsPath(old.collection(), name).SetHeader("Content-Type", "application/json")
		case "apply", "apply-new":
			request = api.Patch(types.ApplyPatchType).AbsPath(old.collection(), name).Param("fieldManager", "test").Param("force", "true")
		default:
			request = api.Patch(types.MergePatchType).AbsPath(old.collection(), name)
		}
		var status int
		request.SetHeader("Impersonate-User", user).SetHeader("Impersonate-Group", groups...).Param("dryRun", "All").Body([]byte(body)).Do(ctx).StatusCode(&status)
		return fmt.Sprint(status)
	}}
}

func TestDecisionsAreThoseOfKubernetes(t *testing.T) {
	theirs, ours := connect(kube.Server(t, "real").Config), connect(shared().admin())
	answers := map[string]int{}
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			d := dice{rand.New(rand.NewPCG(seed, 0))}
			var objects []object
			for _, namespace := range strings.Split(namespaces+" ", " ") {
				for i := range roleCount {
					objects = append(objects, d.role(namespace, fmt.Sprint("role", i)))
				}
				for i := range bindingCount {
					objects = append(objects, d.binding(namespace, fmt.Sprint("binding", i)))
				}
			}
			writers := grant("", "writers", rbacv1.PolicyRule{Verbs: []string{"create", "update", "patch"}, APIGroups: []string{rbacv1.GroupName}, Resources: []string{"*"}})
			install(t, theirs, append(writers, objects...))
			install(t, ours, append(writers, objects...))
			for range 250 {
				for _, q := range []question{d.accessQuestion(), d.writeQuestion(objects)} {
					got, want := q.ask(t.Context(), ours), q.ask(t.Context(), theirs)
					if answers[q.sort+" "+want]++; got != want {
						t.Errorf("%s: got %s, but Kubernetes says %s\n%s", q.sort, got, want, q.text)
					}
				}
			}
		})
	}
	t.Log(answers)
	wanted := []string{"resource true", "resource false", "url true", "url false", "create binding 404", "finalizer role 200", "finalizer binding 200"}
	for _, sort := range []string{"role", "binding"} {
		for method, success := range map[string]string{"create": "201", "apply-new": "201", "update": "200", "patch": "200", "apply": "200", "label": "200"} {
			wanted = append(wanted, method+" "+sort+" "+success, method+" "+sort+" 403")
		}
	}
	for _, answer := range wanted {
		if answers[answer] == 0 {
			t.Errorf("no question had the outcome %q", answer)
		}
	}
}

func TestDefaultRolesGrantWhatThoseOfKubernetesDo(t *testing.T) {
	theirs, ours := connect(kube.Server(t, "real").Config), connect(shared().admin())
	notServed := regexp.MustCompile(`^\[(extensions|resource\.k8s\.io)\]|deployments/rollback`)
	for _, name := range strings.Fields("cluster-admin system:discovery system:basic-user system:auth-delegator system:aggregate-to-view system:aggregate-to-edit system:aggregate-to-admin") {
		rules := func(client kubernetes.Interface) []rbacv1.PolicyRule {
			return must(client.RbacV1().ClusterRoles().Get(t.Context(), name, metav1.GetOptions{})).Rules
		}
		if _, extra := validation.Covers(rules(theirs), rules(ours)); len(extra) > 0 {
			t.Errorf("%s also grants %v", name, extra)
		}
		_, lacking := validation.Covers(rules(ours), rules(theirs))
		for _, rule := range lacking {
			if !notServed.MatchString(fmt.Sprint(rule.APIGroups, rule.Resources)) {
				t.Errorf("%s lacks %v", name, rule)
			}
		}
	}
}
