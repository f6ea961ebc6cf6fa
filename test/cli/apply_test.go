package cli_test

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// kubectl splits line at spaces, and returns the standard output.
func (s *scene) kubectl(stdin, line string) string {
	s.Helper()
	command := exec.Command(testenv.Program(s, "kubectl"), append([]string{"--kubeconfig", s.kubeconfig, "--cache-dir", s.TempDir()}, strings.Fields(s.fill(line))...)...)
	var messages strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(s.fill(stdin)), &messages
	out, err := command.Output()
	if err != nil {
		s.Fatalf("kubectl %s: %v\n%s", line, err, &messages)
	}
	return string(out)
}

// payload returns the Secret that holds the scene's Secret template.
func (s *scene) payload() *corev1.Secret {
	s.Helper()
	manifest := &appsapi.Manifest{}
	name := fleet.ManifestName(appsapi.ObjectRef{Kind: "Secret", Namespace: s.ns, Name: "login"})
	s.must(s.hub.Get(s.Context(), client.ObjectKey{Namespace: appsapi.TemplateNamespace, Name: name}, manifest))
	if strings.Contains(string(manifest.Template.Raw), "password") {
		s.Errorf("the Manifest shows the Secret's data: %s", manifest.Template.Raw)
	}
	part, err := store.SecretReader(s.Context(), s.hub, appsapi.TemplateNamespace)(manifest.Payload.Secrets[0])
	s.must(err)
	return part
}

func (s *scene) exists(object client.Object) bool {
	s.Helper()
	err := s.hub.Get(s.Context(), client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
	s.must(client.IgnoreNotFound(err))
	return err == nil
}

func TestApplyWritesOnlyWhatChanged(t *testing.T) {
	s := newScene(t)
	rest := []string{cluster, secret("hush-1"), subscription("app", everything, ""), localization("scale", setReplicas, "priority: 0")}
	s.writesNothing(func() {
		s.ok(join(append(rest, deployment("web:1"))...), "apply -f - -n SCENE --dry-run").prints("deployment.apps/web created in SCENE (dry run)")
	})
	got := s.apply(append(rest, deployment("web:1"))...)
	want := `managedcluster.clusters.clusternet.io/SCENE created in clusternet-SCENE
secret/login created in SCENE
subscription.apps.clusternet.io/app created in SCENE
localization.apps.clusternet.io/scale created in clusternet-SCENE
deployment.apps/web created in SCENE
`
	if diff := cmp.Diff(want, got.out+got.errOut); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	s.wantHolds(0)
	s.ok("", "get loc scale -n clusternet-SCENE -o yaml").prints("priority: 0", "overridePolicy: ApplyLater")

	s.writesNothing(func() { s.apply(append(rest, deployment("web:1"))...).omits("created", "configured") })
	writes := s.writesOf(func() { s.apply(append(rest, deployment("web:2"))...).prints("deployment.apps/web configured") })
	if diff := cmp.Diff([]string{"PUT manifests"}, writes); diff != "" {
		t.Errorf("one changed object needs one write, and no hold (-want +got):\n%s", diff)
	}
}

func TestApplyRefusesBadInputBeforeWriting(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, deployment("web:1"), subscription("app", webFeed, ""), localization("side", `{"op": "remove", "path": "/spec/template/spec/containers/1"}`, ""))
	tests := map[string]struct {
		input string
		says  []string
	}{
		"a wrong type":             {`{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {key: 1}}`, []string{"<stdin>:3", "ConfigMap SCENE/b"}},
		"a patch that is no patch": {localization("bad", `{"op": "mend"}`, ""), []string{"<stdin>:3", "Localization clusternet-SCENE/bad", "mend"}},
		"a path that is missing":   {localization("bad", `{"op": "remove", "path": "/spec/nope"}`, ""), []string{"<stdin>:3", "/spec/nope", "cluster SCENE"}},
		"a template that breaks an override on the hub": {
			strings.Replace(deployment("web:2"), ", {name: side, image: side}", "", 1), []string{"<stdin>:3", "Localization clusternet-SCENE/side"}},
		"a cluster that has not joined": {
			`{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: SCENE-other, labels: {a: b}}}`, []string{"<stdin>:3", "atoll join SCENE-other"}},
		"a second cluster in a namespace": {
			strings.Replace(cluster, "name: SCENE,", "name: SCENE-other, namespace: clusternet-SCENE,", 1), []string{"<stdin>:3", "belongs to another cluster"}},
		"what only the server refuses, in a new namespace": {
			strings.Replace(subscription("big", webFeed, ""), "name: big", "name: big, namespace: SCENE-new, finalizers: [not a name]", 1), []string{"<stdin>:3", "finalizers"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := *s
			s.T = t
			s.writesNothing(func() {
				s.run(join(configMap("fine", "1"), test.input), "apply -f - -n SCENE").exits(1).says(test.says...)
			})
		})
	}
}

func TestApplyNeedsEveryPermissionBeforeWriting(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, configMap("a", "1"), subscription("app", everything, ""))
	name := metav1.ObjectMeta{Name: s.ns}
	s.must(s.hub.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"apps.clusternet.io", "clusters.clusternet.io"}, Resources: []string{"*"}, Verbs: []string{"*"}},
	}}))
	s.must(s.hub.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: s.ns}, Subjects: []rbacv1.Subject{{Kind: "User", Name: s.ns}},
	}))
	noSecrets := s.as(s.ns)
	testenv.Eventually(t, func() error {
		if r := noSecrets.run(configMap("a", "2"), "apply -f - -n SCENE"); r.status != 0 {
			return errors.New(r.errOut)
		}
		return nil
	})
	s.writesNothing(func() {
		noSecrets.run(join(configMap("a", "3"), secret("hush-1")), "apply -f - -n SCENE").exits(1).says("secrets is forbidden")
	})
}

func TestApplyOnlyWarnsOfWhatItDidNotBreak(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, subscription("app", webFeed, "")).says("matches no template")
	s.apply(deployment("web:1"))
	s.must(s.hub.Create(t.Context(), s.objects(localization("broken", `{"op": "remove", "path": "/spec/nope"}`, ""))[0]))
	s.apply(deployment("web:2")).prints("configured").says("warning:", "/spec/nope", "as before")
	s.run(subscription("second", webFeed, ""), "apply -f - -n SCENE").exits(1).says("/spec/nope")
	s.apply(localization("broken", setReplicas, "")).omits("warning")
	s.apply(localization("rival", strings.Replace(setReplicas, "7", "8", 1), "")).says("rival", "broken", "/spec/replicas")
}

func TestAFieldGoesWhenItsFileDropsIt(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, configMap("a", "1"), subscription("app", everything, "adopt: true, ignoreFields: [/a]"))
	s.ok("", "patch sub app -n SCENE -p", `{"spec": {"ignoreFields": ["/b"], "suspend": true}}`).prints("configured")
	s.apply(subscription("app", everything, "")).prints("configured").says("suspended")
	if spec := s.subscription("app").Spec; spec.Adopt || spec.IgnoreFields != nil || !spec.Suspend {
		t.Errorf("what the file had must go, and what only the patch set must stay; got %+v", spec)
	}

	s.kubectl(subscription("theirs", everything, "adopt: true"), "apply -n SCENE -f -")
	s.writesNothing(func() { s.apply(subscription("theirs", everything, "adopt: true")).prints("unchanged") })
	s.apply(subscription("theirs", everything, "")).prints("configured")
	if s.subscription("theirs").Spec.Adopt {
		t.Error("a field that kubectl applied outlived its file")
	}
	s.apply(subscription("theirs", everything, "")).prints("unchanged")
}

func TestLabelsMergeIntoAJoinedCluster(t *testing.T) {
	s := newScene(t)
	s.apply(subscription("namespace-maker", "", ""))
	s.must(s.hub.Create(t.Context(), s.objects(strings.Replace(cluster, "name: SCENE,", "name: SCENE, namespace: SCENE,", 1))[0]))
	labelled := func(labels string) string {
		return `{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: SCENE, labels: {` + labels + `}}}`
	}
	s.apply(labelled("region: eu")).prints("configured in SCENE").omits("joined in")
	s.apply(strings.Replace(labelled("region: eu"), "name: SCENE,", "name: SCENE, namespace: clusternet-SCENE,", 1)).says("joined in namespace SCENE")
	s.run(join(deployment("web:1"), localization("scale", setReplicas, "")), "apply -f - -n SCENE --wait").exits(1).says("--wait fails", "that of cluster SCENE is SCENE")
	s.ok("", "get mcls SCENE -o yaml").prints("region: eu", "scene: SCENE", "syncMode: Push")
	s.apply(labelled("tier: edge"))
	s.ok("", "get mcls SCENE -o yaml").prints("tier: edge", "scene: SCENE").omits("region")
}

func TestSecretTemplatesLiveInSecrets(t *testing.T) {
	s := newScene(t)
	s.apply(secret("hush-1")).omits("hush-1")
	first := s.payload()
	s.apply(secret("two"))
	second := s.payload()
	if s.exists(first) {
		t.Error("the replaced payload is still there")
	}

	first.ResourceVersion, first.UID = "", ""
	s.must(s.hub.Create(t.Context(), first))
	s.apply(secret("hush-1"))
	if reused := s.payload(); reused.UID != first.UID || reused.ResourceVersion == first.ResourceVersion || s.exists(second) {
		t.Error("a payload that is used again must be touched, so that it is not swept")
	}

	s.must(s.hub.Delete(t.Context(), first))
	s.apply(secret("hush-1")).prints("configured")
	s.ok("", "get secret login -n SCENE -o yaml").prints("password: hush-1")
	s.ok("", "delete secret login -n SCENE")
	if s.exists(first) {
		t.Error("the payload outlived its template")
	}
}

func TestApplyUpdatesAManifestOfAnyName(t *testing.T) {
	s := newScene(t)
	wrapped := func(template string) string {
		return `{apiVersion: apps.clusternet.io/v1alpha1, kind: Manifest, metadata: {name: SCENE-mine, namespace: clusternet-reserved}, template: ` + template + `}`
	}
	s.apply(wrapped(configMap("a", "1")))
	s.apply(configMap("a", "2")).prints("configured")
	s.ok("", "get manifest SCENE-mine -o yaml").prints(`key: "2"`)
	s.run(wrapped(configMap("b", "1")), "apply -f - -n SCENE").exits(1).says("already holds ConfigMap SCENE/a")
}

func TestCustomKindsTakeTheirScopeFromTheHub(t *testing.T) {
	s := newScene(t)
	s.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gateways.SCENE.example},
  spec: {group: SCENE.example, scope: Namespaced, names: {kind: Gateway, plural: gateways}, versions: []}}`)
	s.apply(`{apiVersion: SCENE.example/v1, kind: Gateway, metadata: {name: main}}`).prints("gateway.SCENE.example/main created in SCENE")
	s.ok("", "get gateways.SCENE.example -n SCENE").prints("main")
	s.ok("", "delete crd gateways.SCENE.example")
}

func TestExportIsTakenByKubectlAndByAtoll(t *testing.T) {
	s := newScene(t)
	documents := []string{cluster, deployment("web:1"), secret("hush-1"), configMap("large", strings.Repeat("x", 300<<10)),
		subscription("app", everything, ""), localization("scale", setReplicas, "priority: 0")}
	offline := *s
	offline.kubeconfig = "/nonexistent"
	exported := offline.ok(join(documents...), "apply -f - -n SCENE --dry-run -o yaml").prints("apps.clusternet.io/hub-namespace").omits("password").out
	slices.Reverse(documents)
	if again := offline.ok(join(documents...), "apply -f - -n SCENE --dry-run -o yaml").out; again != exported {
		t.Error("the export depends on the order of the input")
	}
	if again := offline.ok(exported, "apply -f - --dry-run -o yaml").out; again != exported {
		t.Error("exporting an export changes it")
	}
	offline.run(localization("bad", `{"op": "mend"}`, ""), "apply -f - --dry-run -o yaml").exits(1).says("mend")
	offline.run(exported, "apply -f - -o yaml").exits(2)

	s.kubectl(exported, "apply -f -")
	s.writesNothing(func() {
		s.apply(documents...).omits("created", "configured")
		s.ok(exported, "apply -f -").prints("secret/login unchanged").omits("created", "configured", "namespace/")
	})
}

func TestSubscribe(t *testing.T) {
	s := newScene(t)
	s.apply(cluster)
	s.ok(join(deployment("web:1"), configMap("a", "1")), "subscribe shop -f - -n SCENE --clusters scene=SCENE,tier!=edge").prints("/shop created in SCENE").omits("warning")
	spec := s.subscription("shop").Spec
	want := []appsapi.Feed{{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.ns, Name: "a"}, {APIVersion: "apps/v1", Kind: "Deployment", Namespace: s.ns, Name: "web"}}
	if diff := cmp.Diff(want, spec.Feeds); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := metav1.FormatLabelSelector(spec.Subscribers[0].ClusterAffinity); got != s.fill("scene=SCENE,tier notin (edge)") {
		t.Errorf("selects %s", got)
	}
	s.ok(deployment("web:1"), "subscribe shop -f - -n SCENE --clusters scene=SCENE").says("no longer lists ConfigMap SCENE/a", "from the 1 cluster")
	s.ok(deployment("web:1"), "subscribe shop -f - -n SCENE").prints("shop configured").says("selected only some clusters")
	s.ok("", "get sub shop -n SCENE -o yaml").prints("clusterAffinity: {}")
	s.ok(deployment("web:1"), "subscribe shop -f - --dry-run -o yaml").prints("clusterAffinity: {}")
	s.run(deployment("web:1"), "subscribe Shop -f -").exits(2)
	s.run(subscription("x", everything, ""), "subscribe shop -f -").exits(1).says("atoll apply")
}

func TestAsTemplate(t *testing.T) {
	s := newScene(t)
	s.ok(subscription("inner", everything, ""), "apply -f - -n SCENE --as-template")
	s.run("", "get sub inner -n SCENE").exits(1)
	s.ok("", "patch sub inner -n SCENE --as-template -p", "spec: {adopt: true}")
	s.ok("", "get sub inner -n SCENE --as-template -o yaml").prints("adopt: true")
	s.ok("", "delete sub inner -n SCENE --as-template").prints("deleted")
}

func TestApplyWaitsEvenWhenNothingChanged(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, deployment("web:1"), subscription("app", webFeed, ""))
	s.run(deployment("web:1"), "apply -f - -n SCENE --wait --timeout 2s").exits(1).prints("unchanged").says("gave up after 2s", "SCENE/app")
	s.ok(configMap("a", "1"), "apply -f - -n SCENE --wait").says("nothing to wait for")
}
