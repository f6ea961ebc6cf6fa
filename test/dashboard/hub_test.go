package dashboard

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func startDashboard(tb testing.TB, kubeconfig string, flags ...string) *testenv.Process {
	process := rig.Command{Args: append([]string{"dashboard"}, flags...), Kubeconfig: kubeconfig}.Start(tb)
	tb.Cleanup(process.Kill)
	return process
}

func storeName(i int) string { return fmt.Sprintf("store-%05d", i) }

// addStores adds clusters in pull mode whose agents never come.
func addStores(tb testing.TB, hub *rig.Hub, count int) {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error {
			return rig.DeclareCluster(tb.Context(), hub.Client, storeName(i), map[string]string{"district": fmt.Sprint("d", i%20)})
		})
	}
	must(tb, group.Wait())
}

// readerOf returns a way to the hub for somebody who may read some kinds, in one namespace or in all. A write on it fails the test.
func readerOf(t *testing.T, hub *rig.Hub, name, namespace string, resources ...string) *rig.Proxy {
	named := metav1.ObjectMeta{Name: name}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "default", Name: name}}
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}
	must(t, hub.Client.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}))
	must(t, hub.Client.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: named, Rules: []rbacv1.PolicyRule{{
		Verbs: []string{"get", "list", "watch"}, APIGroups: []string{"*"}, Resources: resources,
	}}}))
	if named.Namespace = namespace; namespace == "" {
		must(t, hub.Client.Create(t.Context(), &rbacv1.ClusterRoleBinding{ObjectMeta: named, Subjects: subjects, RoleRef: role}))
	} else {
		must(t, hub.Client.Create(t.Context(), &rbacv1.RoleBinding{ObjectMeta: named, Subjects: subjects, RoleRef: role}))
	}
	config := rest.AnonymousClientConfig(hub.Config)
	config.BearerToken = rig.TokenOf(t, hub.Cluster, "default", name)
	proxy := rig.NewProxy(t, &rig.Cluster{Name: name, Config: config})
	proxy.SetHook(onlyReads(t))
	return proxy
}

func onlyReads(t *testing.T) rig.Hook {
	return func(request rig.Request, _ rig.Moment) bool {
		if request.Write {
			t.Errorf("the dashboard wrote: %+v", request)
		}
		return true
	}
}
