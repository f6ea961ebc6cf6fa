package up

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// The clusters have no credentials, so the hub describes what they get and reaches none.
func TestAThousandClustersCauseOneDownload(t *testing.T) {
	const clusters = 1000
	files := charts.ShopFiles(t, "1.0.0")
	for i := range 10000 {
		files[fmt.Sprint("ballast/", i%10)] += rand.Text()
	}
	archive := charts.Archive(t, files)
	repo := charts.Repository(t, charts.Options{}, archive)
	h := start(t, newDir(t))
	var input strings.Builder
	for i := range clusters {
		fmt.Fprintf(&input, "---\n{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: c%d}, spec: {syncMode: Push}}\n", i)
	}
	const own = "---\n{apiVersion: apps.clusternet.io/v1alpha1, kind: %s, metadata: {name: shop}, spec: {%s}}\n"
	const feed = "{apiVersion: apps.clusternet.io/v1alpha1, kind: HelmChart, name: shop}"
	fmt.Fprintf(&input, own, "HelmChart", "repo: '"+repo.URL+"', chart: shop, version: 1.x, targetNamespace: shop")
	fmt.Fprintf(&input, own, "Globalization", "feed: "+feed+", overrides: [{type: Helm, substitute: true, value: 'settings: {at: \"${cluster.name}\"}'}]")
	fmt.Fprintf(&input, own, "Subscription", "subscribers: [{clusterAffinity: {}}], feeds: ["+feed+"]")
	rig.Command{Args: []string{"apply", "-f", "-"}, Stdin: input.String(), Kubeconfig: h.kubeconfig()}.Run(t)

	hub, err := client.New(h.config(t, ""), client.Options{Scheme: scheme.Hub()})
	must(t, err)
	testenv.Eventually(t, func() error {
		sub := &appsapi.Subscription{}
		must(t, hub.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "shop"}, sub))
		last := &appsapi.DescriptionList{}
		must(t, hub.List(t.Context(), last, client.InNamespace("clusternet-c999")))
		if len(last.Items) == 0 {
			return fmt.Errorf("the last cluster has no Description: %v", sub.Status.Conditions)
		}
		return nil
	})
	descriptions, secrets := &appsapi.DescriptionList{}, &corev1.SecretList{}
	testenv.Eventually(t, func() error {
		if must(t, hub.List(t.Context(), descriptions)); len(descriptions.Items) != clusters {
			return fmt.Errorf("there are %d Descriptions", len(descriptions.Items))
		}
		return nil
	})
	must(t, hub.List(t.Context(), secrets))
	inSecrets := 0
	for _, secret := range secrets.Items {
		for _, data := range secret.Data {
			inSecrets += len(data)
		}
	}
	encoded, err := json.Marshal(descriptions)
	must(t, err)
	each := len(encoded) / clusters
	t.Logf("the archive has %d bytes, all Secrets %d, and a Description %d", len(archive), inSecrets, each)
	if downloads := repo.Downloads.Load(); downloads != 1 || inSecrets > len(archive)*3/2 || each > len(archive)/20 {
		t.Errorf("%d downloads, want one, and one stored copy", downloads)
	}
}
