package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// replay stands in for the API server of a large hub. It serves what a real one stored for one cluster, with copies of that cluster.
type replay struct {
	kubeconfig string
	lists      map[string]*unstructured.UnstructuredList
	// localizations are sent to the one watch of that kind.
	localizations chan string
}

func newReplay(b *testing.B, copies, applications int) *replay {
	hub := rig.StartHubs(b, []string{"hub"}, "--sandbox", "1")[0]
	hub.Atoll(b, "apply", "-f", "test/dashboard/testdata/stores.yaml", "--wait")
	for i := 1; i < applications; i++ {
		more := hub.Command("apply", "--wait", "-f", "-")
		more.Stdin = fmt.Sprintf(sharedTill, i)
		more.Run(b)
	}
	r := &replay{kubeconfig: filepath.Join(b.TempDir(), "kubeconfig"), lists: map[string]*unstructured.UnstructuredList{}, localizations: make(chan string, 1)}
	for _, resource := range kindname.Atoll {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(resource.GroupVersion().WithKind(resource.Kind + "List"))
		must(b, hub.Client.List(b.Context(), list))
		r.lists[resource.Plural()] = list
		for _, original := range list.Items {
			switch resource.Kind {
			case appsapi.KindSubscription:
				must(b, unstructured.SetNestedField(original.Object, int64(copies), "status", "omittedClusters"))
			case clustersapi.KindManagedCluster, appsapi.KindDescription:
				for i := range copies {
					list.Items = append(list.Items, copyFor(storeName(i), &original))
				}
			}
		}
	}
	hub.Process.Kill()
	server := httptest.NewServer(r)
	b.Cleanup(server.Close)
	must(b, kube.WriteKubeconfig(r.kubeconfig, "replay", &rest.Config{Host: server.URL}))
	return r
}

const sharedTill = `{apiVersion: apps.clusternet.io/v1alpha1, kind: Subscription, metadata: {name: till-%d},
  spec: {subscribers: [{clusterAffinity: {}}], feeds: [{apiVersion: apps/v1, kind: Deployment, namespace: default, name: till}]}}`

func copyFor(cluster string, original *unstructured.Unstructured) unstructured.Unstructured {
	own := original.DeepCopy()
	if own.SetNamespace(clustersapi.NamespacePrefix + cluster); own.GetKind() == clustersapi.KindManagedCluster {
		own.SetName(cluster)
		own.SetLabels(map[string]string{"district": cluster[len(cluster)-1:]})
	}
	return *own
}

// override gives a cluster a Localization that waits for a sync.
func (r *replay) override(cluster string) {
	r.localizations <- `{"apiVersion": "apps.clusternet.io/v1alpha1", "kind": "Localization", "metadata": {"name": "more", "namespace": "clusternet-` + cluster + `"},
		"spec": {"overridePolicy": "ApplyLater", "feed": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": "till"},
		"overrides": [{"name": "replicas", "type": "MergePatch", "value": "spec: {replicas: 2}"}]}}`
}

func (r *replay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	plural, query := path.Base(request.URL.Path), request.URL.Query()
	all := r.lists[plural]
	w.Header().Set("Content-Type", "application/json")
	switch {
	case all == nil:
		w.WriteHeader(http.StatusNotFound)
	case query.Has("watch"):
		var events chan string
		if plural == "localizations" {
			events = r.localizations
		}
		for http.NewResponseController(w).Flush() == nil {
			select {
			case <-request.Context().Done():
				return
			case object := <-events:
				fmt.Fprintf(w, `{"type": "ADDED", "object": %s}`+"\n", object)
			}
		}
	default:
		first, _ := strconv.Atoi(query.Get("continue"))
		page := &unstructured.UnstructuredList{Items: all.Items[first:min(len(all.Items), first+500)]}
		if page.SetGroupVersionKind(all.GroupVersionKind()); first+len(page.Items) < len(all.Items) {
			page.SetContinue(strconv.Itoa(first + len(page.Items)))
		}
		_ = json.NewEncoder(w).Encode(page) // the dashboard would report what it missed
	}
}
