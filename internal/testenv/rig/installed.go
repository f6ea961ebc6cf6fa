package rig

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// pod stands in for the kubelet of one installed component: it knows the container's arguments and its account's token.
type pod struct {
	args   []string
	token  string
	health string
}

// newPod takes the objects that 'atoll install' printed, and the cluster that has them.
func newPod(tb testing.TB, cluster *Cluster, component manifests.Component, objects []*unstructured.Unstructured, values map[string]string) *pod {
	tb.Helper()
	values[manifests.EnvBindHost], values[manifests.EnvPodIP], values[manifests.EnvPodName] = "127.0.0.1", "127.0.0.1", component.Name()+"-0"
	for _, variable := range []string{manifests.EnvHealthPort, manifests.EnvMetricsPort, manifests.EnvGatewayPort} {
		address, err := testenv.FreeAddress()
		if err == nil && values[variable] == "" {
			_, values[variable], err = net.SplitHostPort(address)
		}
		must(tb, err)
	}
	args, err := manifests.Command(objects, values)
	must(tb, err)
	return &pod{args: args, token: TokenOf(tb, cluster, manifests.Namespace, component.Name()), health: "http://127.0.0.1:" + values[manifests.EnvHealthPort]}
}

// start runs the container against the server that a kubeconfig names.
func (p *pod) start(tb testing.TB, kubeconfig string, flags ...string) *testenv.Process {
	tb.Helper()
	config := addressIn(tb, kubeconfig)
	config.BearerToken = p.token
	path := filepath.Join(scratch(tb), "kubeconfig")
	must(tb, kube.WriteKubeconfig(path, "pod", config))
	return Command{Args: append(p.args[:len(p.args):len(p.args)], flags...), Kubeconfig: path}.Start(tb)
}

// TokenOf returns a token of a ServiceAccount that lasts a day.
func TokenOf(tb testing.TB, cluster *Cluster, namespace, account string) string {
	tb.Helper()
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}
	must(tb, cluster.Client.SubResource("token").Create(context.Background(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}}, request))
	return request.Status.Token
}

// addressIn returns a kubeconfig's server and authority, without its credential.
func addressIn(tb testing.TB, kubeconfig string) *rest.Config {
	tb.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(tb, err)
	return rest.AnonymousClientConfig(config)
}

func printedObjects(tb testing.TB, install Command) []*unstructured.Unstructured {
	tb.Helper()
	install.Args = append(install.Args[:len(install.Args):len(install.Args)], "--dry-run", "-o", "json")
	var list struct{ Items []*unstructured.Unstructured }
	must(tb, json.Unmarshal([]byte(install.Run(tb).Stdout), &list))
	return list.Items
}

// Install makes the hub one. On a real API server, its controllers then run with the arguments and the account of the installation.
func (f *Fleet) Install(tb testing.TB) {
	tb.Helper()
	if f.Hub.Simulated { // it serves no Deployments
		f.Atoll(tb, "install", "--crds-only")
		return
	}
	gateway, err := testenv.FreeAddress()
	must(tb, err)
	_, port, err := net.SplitHostPort(gateway)
	must(tb, err)
	f.GatewayURL = "https://" + gateway
	install := f.Command("install", "--gateway-url", f.GatewayURL)
	install.Run(tb)
	f.hubPod = newPod(tb, f.Hub, manifests.ComponentHub, printedObjects(tb, install), map[string]string{manifests.EnvGatewayPort: port})
}

// scratch returns a new directory that lasts as long as the test binary.
func scratch(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp(workDir, "files-")
	must(tb, err)
	return dir
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
