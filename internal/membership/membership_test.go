package membership

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func TestMain(m *testing.M) { os.Exit(kube.Main(m)) }

// fixture is one server that is both the hub and the member.
type fixture struct {
	*testing.T
	server          *kube.APIServer
	hub             client.Client
	name, namespace string
}

func newFixture(t *testing.T, name string) *fixture {
	server := kube.Server(t, "hub")
	kube.InstallCRDs(t, server)
	hub, err := store.Connect(server.Config)
	wantError(t, err, "")
	t.Cleanup(func() {
		if _, err := Leave(context.Background(), hub, LeaveRequest{Name: name}); err != nil && !errors.Is(err, ErrNotMember) {
			t.Error(err)
		}
	})
	return &fixture{t, server, hub, name, fleet.DefaultClusterNamespace(name)}
}

func (f *fixture) must(err error) {
	f.Helper()
	wantError(f.T, err, "")
}

func (f *fixture) join(labels map[string]string) (*Joined, Credential) {
	f.Helper()
	joined, err := Join(f.Context(), f.hub, JoinRequest{Name: f.name, Labels: labels, Member: f.server.Config})
	f.must(err)
	secret := emptyCredentialSecret(joined.Cluster.Namespace)
	f.must(f.hub.Get(f.Context(), client.ObjectKeyFromObject(secret), secret))
	credential, err := ParseCredential(secret)
	f.must(err)
	return joined, credential
}

func (f *fixture) exists(namespace, name string, kind client.Object) bool {
	f.Helper()
	err := f.hub.Get(f.Context(), client.ObjectKey{Namespace: namespace, Name: name}, kind)
	f.must(client.IgnoreNotFound(err))
	return err == nil
}

func (f *fixture) describe() (*appsapi.Description, *corev1.Secret) {
	f.Helper()
	packed, err := payload.Pack([]byte("content"), true)
	f.must(err)
	stored, secrets := packed.For(payload.Owner{Kind: appsapi.KindDescription, Namespace: f.namespace, Name: "shop.web"})
	description := &appsapi.Description{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "shop.web"},
		Spec:       appsapi.DescriptionSpec{Subscription: appsapi.SubscriptionRef{Namespace: "shop", Name: "web"}, Payload: stored, Sources: stored},
	}
	f.must(client.IgnoreAlreadyExists(f.hub.Create(f.Context(), secrets[0])))
	f.must(f.hub.Create(f.Context(), description))
	return description, secrets[0]
}

func TestJoinTwiceThenLeave(t *testing.T) {
	f := newFixture(t, "east")
	first, firstCredential := f.join(map[string]string{"env": "test", "region": "eu"})
	second, credential := f.join(map[string]string{"env": "prod"})

	system := &corev1.Namespace{}
	f.exists("", "kube-system", system)
	id := string(system.UID)
	wantLabels := map[string]string{"env": "prod", "region": "eu", clustersapi.LabelClusterName: "east", clustersapi.LabelClusterID: id}
	if diff := cmp.Diff(wantLabels, second.Cluster.Labels); diff != "" {
		t.Error(diff)
	}
	if first.Again || !second.Again || second.Cluster.UID != first.Cluster.UID || second.Cluster.Spec.ClusterID != id {
		t.Errorf("the second join did not update the first: %+v, then %+v", first, second)
	}
	if token := credential.Token.Value; token == firstCredential.Token.Value || token == f.server.Config.BearerToken {
		t.Error("the stored token is not a fresh one")
	}
	f.must(credential.verify(t.Context()))

	description, part := f.describe()
	localization := &appsapi.Localization{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "mine"}}
	ownSecret := &corev1.Secret{ObjectMeta: localization.ObjectMeta}
	f.must(f.hub.Create(t.Context(), localization))
	f.must(f.hub.Create(t.Context(), ownSecret))
	left, err := Leave(t.Context(), f.hub, LeaveRequest{Name: "east"})
	f.must(err)
	if diff := cmp.Diff(&Left{Namespace: f.namespace, Abandoned: []string{"shop/web"}, Localizations: 1}, left); diff != "" {
		t.Error(diff)
	}
	for object, want := range map[client.Object]bool{
		second.Cluster: false, description: false, part: false, emptyCredentialSecret(f.namespace): false, localization: true, ownSecret: true,
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: AccountNamespace, Name: credential.Account}}: false,
		&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: credential.Account}}:                          false,
	} {
		if got := f.exists(object.GetNamespace(), object.GetName(), object); got != want {
			t.Errorf("%T %s exists: %t, want %t", object, object.GetName(), got, want)
		}
	}
	member, err := credential.client()
	f.must(err)
	testenv.Eventually(t, func() error {
		if _, err := Identify(t.Context(), member); !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("the token is not refused"), err)
		}
		return nil
	})
	_, err = Leave(t.Context(), f.hub, LeaveRequest{Name: "east"})
	wantError(t, err, "not a member")
}

func TestJoinCompletesADeclaredCluster(t *testing.T) {
	f := newFixture(t, "declared")
	taints := []corev1.Taint{{Key: "new", Effect: corev1.TaintEffectNoSchedule}}
	f.must(f.hub.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "clusternet-5l82l"}}))
	f.must(f.hub.Create(t.Context(), &clustersapi.ManagedCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "clusternet-5l82l", Name: f.name, Labels: map[string]string{"env": "prod"}},
		Spec:       clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Dual, ClusterID: "00000000-0000-0000-0000-000000000001", Taints: taints},
	}))
	joined, credential := f.join(nil)
	if diff := cmp.Diff(clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Push, ClusterID: credential.ClusterID, Taints: taints}, joined.Cluster.Spec); diff != "" {
		t.Error(diff)
	}
	if joined.Cluster.Namespace != "clusternet-5l82l" || joined.Cluster.Labels["env"] != "prod" || len(joined.Warnings) != 2 {
		t.Errorf("want the namespace and labels kept, and warnings on mode and ID; got %+v, %q", joined.Cluster.ObjectMeta, joined.Warnings)
	}
}

func TestARefusedJoinWritesNothing(t *testing.T) {
	f := newFixture(t, "refused")
	reader := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "reader"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}},
	}
	f.must(f.hub.Create(t.Context(), reader))
	f.must(f.hub.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "reader"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "reader"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "reader"}},
	}))
	readOnly := rest.CopyConfig(f.server.Config)
	readOnly.Impersonate.UserName = "reader"
	readOnlyHub, err := store.Connect(readOnly)
	f.must(err)
	testenv.Eventually(t, func() error { return readOnlyHub.List(t.Context(), &corev1.NamespaceList{}) })

	refuse := func(hub client.Client, name string, member *rest.Config, want string) {
		t.Helper()
		before := len(f.server.Writes(t))
		_, err := Join(t.Context(), hub, JoinRequest{Name: name, Member: member})
		wantError(t, err, want)
		for _, write := range f.server.Writes(t)[before:] {
			if !write.DryRun {
				t.Errorf("refused with %q, but first: %s", want, write)
			}
		}
	}
	refuse(f.hub, f.name, readOnly, "needs an administrator of the member")
	refuse(readOnlyHub, f.name, f.server.Config, "on the hub")
	f.join(nil)
	refuse(f.hub, "second-name", f.server.Config, "already joined as refused")
}

func TestLeaveWaitsForTheWorkloads(t *testing.T) {
	f := newFixture(t, "evacuated")
	joined, _ := f.join(nil)
	description, _ := f.describe()

	_, err := Leave(t.Context(), f.hub, LeaveRequest{Name: f.name, DeleteWorkloads: true, Timeout: time.Millisecond})
	wantError(t, err, "add --force")
	if !f.exists(f.namespace, f.name, joined.Cluster) || !fleet.NewCluster(joined.Cluster).Evacuating || !f.exists(f.namespace, description.Name, description) {
		t.Fatal("after a timeout, the cluster must still be a member, and be evacuating")
	}
	if joined, _ = f.join(nil); fleet.NewCluster(joined.Cluster).Evacuating {
		t.Error("joining again did not call the evacuation off")
	}

	var progress []string
	left, err := Leave(t.Context(), f.hub, LeaveRequest{Name: f.name, DeleteWorkloads: true, Progress: func(awaited []string) {
		progress = awaited
		f.must(f.hub.Delete(t.Context(), description)) // as the hub does once the member confirms
	}})
	f.must(err)
	if !strings.Contains(fmt.Sprint(progress), "shop/web") || len(left.Abandoned) > 0 || f.exists(f.namespace, f.name, joined.Cluster) {
		t.Errorf("got progress %q and %+v", progress, left)
	}
}

func TestLeaveDoubtsTheHubOnlyAfterAWhile(t *testing.T) {
	for waited, want := range map[time.Duration]bool{0: false, quietTime: true} {
		if lines := awaited(fleet.Cluster{}, []*appsapi.Description{{}}, waited); strings.Contains(lines[0], "'atoll hub'") != want {
			t.Errorf("after %s: %q", waited, lines)
		}
	}
}

func TestForcedLeaveOfALostClusterSaysWhatRemains(t *testing.T) {
	f := newFixture(t, "lost")
	joined, credential := f.join(nil)
	f.describe()
	unused, err := testenv.FreeAddress()
	f.must(err)
	secret := &corev1.Secret{}
	f.exists(f.namespace, CredentialName, secret)
	credential.Server = "https://" + unused
	credential.Store(secret)
	f.must(f.hub.Update(t.Context(), secret))
	joined.Cluster.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "False", Reason: "Unreachable", LastTransitionTime: metav1.Now()}}
	f.must(f.hub.Status().Update(t.Context(), joined.Cluster))

	left, err := Leave(t.Context(), f.hub, LeaveRequest{Name: f.name, DeleteWorkloads: true, Force: true})
	f.must(err)
	if len(left.Abandoned) != 1 || !strings.Contains(fmt.Sprint(left.Warnings), "clusterrolebinding/"+credential.Account) || f.exists(f.namespace, CredentialName, secret) {
		t.Errorf("got %+v", left)
	}
}

func TestLeaveFinishesAfterAnInterruption(t *testing.T) {
	f := newFixture(t, "halfway")
	joined, credential := f.join(nil)
	description, _ := f.describe()
	f.must(f.hub.Delete(t.Context(), joined.Cluster))

	_, err := Leave(t.Context(), f.hub, LeaveRequest{Name: f.name})
	f.must(err)
	if f.exists(f.namespace, description.Name, description) || f.exists(f.namespace, CredentialName, &corev1.Secret{}) || f.exists("", credential.Account, &rbacv1.ClusterRoleBinding{}) {
		t.Error("the second run left something behind")
	}
}
