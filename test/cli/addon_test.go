package cli_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/hub"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func (s *scene) in(t *testing.T) *scene {
	other := *s
	other.T = t
	return &other
}

func inSystem(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: manifests.Namespace, Name: name}
}

func (s *scene) installed(component manifests.Component) *appsv1.Deployment {
	s.Helper()
	deployment := &appsv1.Deployment{ObjectMeta: inSystem(component.Name())}
	s.must(s.hub.Get(s.Context(), client.ObjectKeyFromObject(deployment), deployment))
	return deployment
}

func (s *scene) wantContainer(component manifests.Component, image string, args ...string) {
	s.Helper()
	container := s.installed(component).Spec.Template.Spec.Containers[0]
	if container.Image != image {
		s.Errorf("the image is %s, want %s", container.Image, image)
	}
	if diff := cmp.Diff(args, container.Args[len(container.Args)-len(args):]); diff != "" {
		s.Errorf("the last arguments (-want +got):\n%s", diff)
	}
}

// wantRestricted has the server's own admission judge the pod, and shows that it does judge.
func (s *scene) wantRestricted(component manifests.Component) {
	s.Helper()
	pod := &corev1.Pod{ObjectMeta: inSystem("trial"), Spec: s.installed(component).Spec.Template.Spec}
	s.must(s.hub.Create(s.Context(), pod.DeepCopy(), client.DryRunAll))
	pod.Spec.SecurityContext.SeccompProfile = nil // the baseline level allows this
	if err := s.hub.Create(s.Context(), pod, client.DryRunAll); !apierrors.IsForbidden(err) {
		s.Errorf("a pod without a seccomp profile gives %v, want a refusal", err)
	}
}

func TestHubAsAnAddOn(t *testing.T) {
	kube.Servers(t, "add-on", "other")
	s := sceneOn(t, "add-on")

	t.Run("a refusal changes nothing", func(t *testing.T) {
		s := s.in(t)
		guest := s.as("guest")
		s.must(s.hub.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "all-but-roles"}, Rules: []rbacv1.PolicyRule{
			{Verbs: []string{"get", "list"}, APIGroups: []string{"*"}, Resources: []string{"*"}},
			{Verbs: []string{"*"}, APIGroups: []string{"", "apiextensions.k8s.io"}, Resources: []string{"*"}},
		}}))
		s.kubectl("", "create clusterrolebinding guest --clusterrole all-but-roles --user guest")
		testenv.Eventually(t, func() error {
			if r := guest.run("", "install"); !strings.Contains(r.errOut, "nothing was changed") {
				return errors.New(r.errOut)
			}
			return nil
		})
		s.ok("", "uninstall").prints("nothing of the hub")
	})

	t.Run("install twice", func(t *testing.T) {
		s := s.in(t)
		s.ok("", "install").says("no image is published").prints("deployment.apps/atoll-hub created in atoll-system").omits("PodSecurity")
		s.ok("", "install").omits("created", "configured", "deleted")
		s.ok("", "install --crds-only").omits("created", "configured", "deleted")
		s.wantRestricted(manifests.ComponentHub)
	})

	t.Run("the hub's rights end where its work does", func(t *testing.T) {
		s := s.in(t)
		type request = authorizationv1.ResourceAttributes
		const apps, rbac = "apps.clusternet.io", rbacv1.GroupName
		for asked, want := range map[*request]bool{
			{Verb: "create", Group: apps, Resource: "descriptions"}:                        true,
			{Verb: "create", Group: apps, Resource: "subscriptions"}:                       false,
			{Verb: "update", Group: apps, Resource: "manifests"}:                           false,
			{Verb: "create", Resource: "pods", Namespace: manifests.Namespace}:             false,
			{Verb: "delete", Resource: "namespaces"}:                                       false,
			{Verb: "patch", Resource: "configmaps", Namespace: "kube-system", Name: "dns"}: false,
			{Verb: "bind", Group: rbac, Resource: "clusterroles", Name: "atoll:agent"}:     true,
			{Verb: "bind", Group: rbac, Resource: "clusterroles", Name: "cluster-admin"}:   false,
			{Verb: "create", Group: rbac, Resource: "clusterrolebindings"}:                 false,
			{Verb: "create", Resource: "serviceaccounts", Subresource: "token", Name: "a"}: false,
		} {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:atoll-system:atoll-hub", ResourceAttributes: asked}}
			if s.must(s.hub.Create(t.Context(), review)); review.Status.Allowed != want {
				t.Errorf("%+v is allowed: %t, want %t", *asked, review.Status.Allowed, want)
			}
		}
	})

	t.Run("upgrade", func(t *testing.T) {
		s := s.in(t)
		old := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "atoll:old", Labels: map[string]string{manifests.LabelInstalledAs: "hub"}}}
		s.must(s.hub.Create(t.Context(), old))
		s.kubectl("", `patch -n atoll-system service atoll-gateway -p {"spec":{"type":"LoadBalancer"}}`)
		s.kubectl("", `patch -n atoll-system deployment atoll-hub -p {"spec":{"template":{"spec":{"nodeSelector":{"pool":"system"}}}}}`)
		uid := s.installed(manifests.ComponentHub).UID

		s.ok("", "install --image example.com/atoll:2 --gateway-url https://hub.example --memory-limit 4Gi --image-pull-secret pull --extra-arg=--disable-preemption").
			prints("deployment.apps/atoll-hub configured", "/atoll:old deleted", "service/atoll-gateway unchanged").omits("warning")
		s.ok("", "install").says("keeping the installed image example.com/atoll:2").omits("configured", "warning")
		s.ok("", "install --image example.com/atoll:3")
		s.wantContainer(manifests.ComponentHub, "example.com/atoll:3", "--gateway-url=https://hub.example", "--disable-preemption")
		s.ok("", "install --extra-arg=")
		s.wantContainer(manifests.ComponentHub, "example.com/atoll:3", "--gateway-url=https://hub.example")
		if now := s.installed(manifests.ComponentHub); now.UID != uid || now.Spec.Template.Spec.NodeSelector["pool"] != "system" || s.exists(old) {
			t.Errorf("the Deployment was replaced or lost its node selector, or the old role is still there: %v", now)
		}
	})

	t.Run("wait", func(t *testing.T) {
		s := s.in(t)
		deployment := s.installed(manifests.ComponentHub)
		pod := &corev1.Pod{ObjectMeta: inSystem("hub-1"), Spec: deployment.Spec.Template.Spec}
		pod.Labels = deployment.Spec.Template.Labels
		s.must(s.hub.Create(t.Context(), pod))
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "atoll", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}}}}
		s.must(s.hub.Status().Update(t.Context(), pod))
		deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: 2, UpdatedReplicas: 2}
		s.must(s.hub.Status().Update(t.Context(), deployment))
		s.run("", "install --wait --timeout 1ms").exits(1).says("not ready", "pod hub-1: ErrImagePull: not found")
		deployment.Status.ReadyReplicas, deployment.Status.AvailableReplicas = 2, 2
		s.must(s.hub.Status().Update(t.Context(), deployment))
		s.ok("", "install --wait").prints("The hub is ready")
	})

	t.Run("a release of Helm's is left to Helm", func(t *testing.T) {
		s := s.in(t)
		s.kubectl("", "annotate -n atoll-system deployment atoll-hub meta.helm.sh/release-name=fleet")
		s.writesNothing(func() {
			s.run("", "install").exits(1).says("Helm release fleet")
			s.run("", "uninstall").exits(1).says("helm uninstall")
		})
		s.kubectl("", "annotate -n atoll-system deployment atoll-hub meta.helm.sh/release-name-")
	})

	t.Run("uninstall", func(t *testing.T) { testUninstall(s.in(t), sceneOn(t, "other")) })
}

// runHub runs the controllers with an administrator's rights, which an uninstallation does not take away.
func (s *scene) runHub() (stop func()) {
	ctx, cancel := context.WithCancel(s.Context())
	done := make(chan error, 1)
	go func() { done <- hub.Run(ctx, s.server.Config, hub.Options{Log: logr.Discard()}) }()
	s.Cleanup(cancel)
	return func() {
		cancel()
		s.must(<-done)
	}
}

func testUninstall(s, member *scene) {
	stop := s.runHub()
	s.ok("", "join east --label scene=SCENE --member-kubeconfig "+member.kubeconfig)
	s.ok(join(`{apiVersion: v1, kind: Namespace, metadata: {name: SCENE}}`, configMap("a", "1"), secret("hunter2"),
		subscription("app", everything+`, {apiVersion: v1, kind: Namespace, name: SCENE}`, "")), "apply -f - -n SCENE --wait")
	stop()
	workloads := func() string { return member.kubectl("", "get configmaps,secrets -o yaml -n "+s.ns) }
	before := workloads()
	contains(s.T, before, []string{"name: a\n", "name: login\n"})

	s.writesNothing(func() {
		s.ok("", "uninstall --dry-run").prints("ManagedCluster (1)", "Subscription (1)", "deployment.apps/atoll-hub deleted from atoll-system (dry run)")
	})
	s.ok("", "uninstall --keep-data").prints("deployment.apps/atoll-hub deleted").omits("customresourcedefinition", "namespace/")
	s.subscription("app")
	s.ok("", "install --image atoll").prints("deployment.apps/atoll-hub created")

	// No hub runs, so Atoll's finalizer must be removed for it. Somebody else's is only reported.
	s.kubectl("", `patch -n SCENE subscription app --type json -p [{"op":"add","path":"/metadata/finalizers/-","value":"example.com/backup"}]`)
	s.run("", "uninstall --timeout 1s").exits(1).says("Subscription SCENE/app", "example.com/backup", "run it again")
	if got := s.subscription("app").Finalizers; !cmp.Equal(got, []string{"example.com/backup"}) {
		s.Errorf("the finalizers are %v", got)
	}

	// A hub that comes upon a half-finished uninstallation must remove nothing from members either.
	stop = s.runHub()
	s.run("", "uninstall --timeout 1s").exits(1)
	s.kubectl("", `patch -n SCENE subscription app --type merge -p {"metadata":{"finalizers":null}}`)
	cut := s.through(s.proxy(&proxy{before: func(r *http.Request) bool { return !strings.HasSuffix(r.URL.Path, "/revisions.apps.clusternet.io") }}))
	cut.run("", "uninstall").exits(1).prints("cluster east left").says("run it again")
	s.ok("", "uninstall").prints("/revisions.apps.clusternet.io deleted", "namespace/atoll-system deleted")
	stop()

	if diff := cmp.Diff(before, workloads()); diff != "" {
		s.Errorf("the member's objects changed:\n%s", diff)
	}
	for _, cluster := range []*scene{s, member} {
		if left := cluster.kubectl("", "get -A -o name clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts"); strings.Contains(left, "atoll") {
			s.Errorf("%s still has rights of Atoll's:\n%s", cluster.server.Name, left)
		}
	}
	if left := s.kubectl("", "get -A -o name crds,secrets,deployments,pdb"); left != "" {
		s.Errorf("the hub still has:\n%s", left)
	}
	s.ok("", "uninstall").prints("nothing of the hub")
	// This server has no controller to finish the deletion of namespaces.
	s.run("", "install").exits(1).says("nothing was changed", "still being deleted")
}

func TestAgentAsAnAddOn(t *testing.T) {
	s := sceneOn(t, "other")
	const first = "install --agent --name east --image example.com/atoll:1 --bootstrap-kubeconfig -"
	s.writesNothing(func() {
		s.run("", "install --agent --name east").exits(2).says("--bootstrap-kubeconfig")
		s.run(testenv.BootstrapKubeconfig("one"), first+" --cluster-role editt").exits(1).says("no ClusterRole editt")
	})
	s.ok(testenv.BootstrapKubeconfig("one"), first+" --tunnel").prints("secret/atoll-agent-bootstrap created", "/atoll:deliver:cluster-admin created").omits("customresourcedefinition", "PodSecurity")
	s.wantRestricted(manifests.ComponentAgent)
	s.ok("", "install --agent").omits("created", "configured", "deleted")

	s.ok("", "install --agent --image example.com/atoll:2 --cluster-role edit").prints("/atoll:deliver:edit created", "/atoll:deliver:cluster-admin deleted", "atoll-agent-bootstrap unchanged")
	s.ok("", "install --agent").omits("cluster-admin")
	s.wantContainer(manifests.ComponentAgent, "example.com/atoll:2", "--name=east", "--bootstrap-kubeconfig=$(BOOTSTRAP_KUBECONFIG)", "--tunnel")
	s.ok(testenv.BootstrapKubeconfig("two"), "install --agent --bootstrap-kubeconfig -").prints("atoll-agent-bootstrap configured", "deployment.apps/atoll-agent configured")

	credential, inventory := &corev1.Secret{ObjectMeta: inSystem(manifests.CredentialSecret)}, &corev1.Secret{ObjectMeta: inSystem("an-inventory")}
	s.must(errors.Join(s.hub.Create(t.Context(), credential), s.hub.Create(t.Context(), inventory)))
	s.run("", "install --agent --name west").exits(1).says("joined as east", "atoll leave east")

	s.ok("", "uninstall --agent --keep-data").omits("secret/")
	s.ok("", "install --agent --name east --image atoll").prints("deployment.apps/atoll-agent created")
	s.ok("", "uninstall --agent").prints("deployment.apps/atoll-agent deleted", "atoll-system is kept")
	if s.exists(credential) || !s.exists(inventory) {
		t.Error("the credential must go, and the inventory stay")
	}
}

func TestInstallRefusesWrongFlags(t *testing.T) {
	s := &scene{T: t, ns: "nowhere", kubeconfig: "absent"}
	for flags, want := range map[string]string{
		"--name east":                            "add --agent",
		"--crds-only --image atoll":              "--crds-only",
		"--agent --gateway-url https://a":        "for the hub",
		"--image https://example.com/atoll":      "not an image's name",
		"--image=":                               "not an image's name",
		"--gateway-url hub.example":              "--gateway-url",
		"--memory-limit 512":                     "at least 256Mi",
		"--extra-arg=--disable-premption":        "atoll hub --help",
		"--extra-arg=--health-addr=:1":           "sets itself",
		"-n fleet":                               "atoll-system",
		"--agent --name East":                    "lower-case",
		"--agent --name east --cluster-role a/b": "ClusterRole",
	} {
		s.run("", "install --dry-run "+flags).exits(2).says(want)
	}
	good := testenv.BootstrapKubeconfig("abc")
	for text, want := range map[string]string{
		"":          "it is empty",
		"{}":        "current-context",
		"abcdef.01": "not a kubeconfig",
		strings.Replace(good, "https", "http", 1):                                 "https",
		strings.Replace(good, "token:", "client-key-data: YQ==, token:", 1):       "no other credential",
		strings.Replace(good, "token: ", "token: admin", 1):                       "not a bootstrap token",
		strings.Replace(good, "server:", "certificate-authority: ca, server:", 1): "other files",
		strings.Replace(good, "users: [", "users: [{name: admin, user: {}}, ", 1): "several users",
	} {
		s.run(text, "install --dry-run --agent --name east --bootstrap-kubeconfig -").exits(1).says(want, "atoll token create")
	}
	s.ok(strings.Replace(good, "hub.example", "127.0.0.1:6443", 1), "install --dry-run --agent --name east --bootstrap-kubeconfig -").says("the pod itself", "no certificate-authority-data")
}
