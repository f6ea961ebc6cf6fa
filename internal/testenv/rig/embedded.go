package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// embeddedServer is the hub of an 'atoll up', or one of its simulated members.
type embeddedServer struct {
	name, dir string
}

func (s embeddedServer) Stop(tb testing.TB)  { tb.Helper(); s.sandbox(tb, "disconnect") }
func (s embeddedServer) Start(tb testing.TB) { tb.Helper(); s.sandbox(tb, "reconnect") }

func (s embeddedServer) sandbox(tb testing.TB, verb string) {
	tb.Helper()
	Command{Args: []string{"sandbox", verb, s.name}, Kubeconfig: filepath.Join(s.dir, "data", "kubeconfig")}.Run(tb)
}

func (s embeddedServer) AtollWrites(tb testing.TB) []kube.Write {
	tb.Helper()
	return kube.ByAtoll(kube.ReadWrites(tb, filepath.Join(s.dir, "audit", s.name+".log")))
}

// FinalizeNamespaces has nothing to start: the server does it by itself.
func (embeddedServer) FinalizeNamespaces(testing.TB) {}

// embeddedClusters starts 'atoll up' with the given simulated members. The controllers
// run apart from it, so that tests can kill them and put a proxy in their way.
func (f *Fleet) embeddedClusters(tb testing.TB, members ...string) (*Cluster, []*Cluster) {
	tb.Helper()
	dir := filepath.Join(workDir, "up")
	kubeconfig := filepath.Join(dir, "data", "kubeconfig")
	f.up = Command{Args: []string{
		"up", "--data-dir", filepath.Dir(kubeconfig), "--sandbox", strconv.Itoa(len(members)), "--audit-dir", filepath.Join(dir, "audit"), "--controllers=false",
	}}.Start(tb)
	testenv.Eventually(tb, func() error {
		select {
		case <-f.up.Exited():
			tb.Fatalf("atoll up ended:\n%s", f.up.LogTail())
		default:
		}
		_, err := os.Stat(kubeconfig)
		return err
	})
	var clusters []*Cluster
	for _, name := range append([]string{"hub"}, members...) {
		config, err := administrator(kubeconfig, name)
		own := filepath.Join(dir, name+".kubeconfig")
		if err == nil {
			err = kube.WriteKubeconfig(own, name, config)
		}
		if err != nil {
			tb.Fatalf("make an administrator of %s: %v", name, err)
		}
		cluster := newCluster(tb, embeddedServer{name, dir}, name, own, config)
		cluster.Simulated = true
		clusters = append(clusters, cluster)
	}
	return clusters[0], clusters[1:]
}

// administrator returns a credential that is a token, since a Proxy cannot pass on a certificate.
func administrator(kubeconfig, contextName string) (*rest.Config, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName}).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS, config.UserAgent, config.WarningHandler = -1, "test", rest.NoWarnings{}
	c, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	ctx := context.Background()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "tester"}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}
	err = errors.Join(
		c.Create(ctx, account),
		c.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: account.Name},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
		}),
		c.SubResource("token").Create(ctx, account, request),
	)
	if err != nil {
		return nil, fmt.Errorf("create its account: %w", err)
	}
	config = rest.AnonymousClientConfig(config)
	config.BearerToken = request.Status.Token
	return config, nil
}
