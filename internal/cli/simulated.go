package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/store"
)

// noteSimulated says which of the clusters are simulated. It is no warning, so --strict allows it.
func (a *app) noteSimulated(clusters ...fleet.Cluster) {
	var names []string
	for _, cluster := range clusters {
		if cluster.Simulated() {
			names = append(names, cluster.Name)
		}
	}
	a.noteSimulatedNames(names...)
}

func (a *app) noteSimulatedNames(names ...string) {
	switch last := len(names) - 1; {
	case last == 0:
		fmt.Fprintf(a.errOut, "note: %s is simulated; no container runs\n", names[0])
	case last >= planRows:
		fmt.Fprintf(a.errOut, "note: %s are simulated; no container runs\n", phrase.FirstFew(names, maxNamedClusters))
	case last > 0:
		fmt.Fprintf(a.errOut, "note: %s and %s are simulated; no container runs\n", strings.Join(names[:last], ", "), names[last])
	}
}

// noteSimulatedIn does the same for the clusters of Subscriptions.
func (a *app) noteSimulatedIn(ctx context.Context, hub client.Reader, standings []standing) {
	simulated, err := store.List[*clustersapi.ManagedCluster](ctx, hub, &clustersapi.ManagedClusterList{}, client.MatchingLabels{clustersapi.LabelSimulated: "true"})
	if err != nil {
		return // status also serves those who may read only Subscriptions
	}
	listed, omits := map[string]bool{}, false
	for _, s := range standings {
		omits = omits || s.OmittedClusters > 0
		for _, c := range s.Clusters {
			listed[c.Name] = true
		}
	}
	a.noteSimulated(slices.DeleteFunc(clustersOf(simulated), func(cluster fleet.Cluster) bool { return !omits && !listed[cluster.Name] })...)
}

// notingSimulatedSnapshot adds to visit a note for a snapshot that was taken of a simulated cluster.
func (a *app) notingSimulatedSnapshot(visit func(runtime.Object) error) func(runtime.Object) error {
	return func(object runtime.Object) error {
		if namespace, is := object.(*corev1.Namespace); is && namespace.Name == metav1.NamespaceSystem && namespace.Labels[clustersapi.LabelSimulated] == "true" {
			a.noteSimulatedNames("the snapshot's cluster")
		}
		return visit(object)
	}
}

func clustersOf(managed []*clustersapi.ManagedCluster) []fleet.Cluster {
	clusters := make([]fleet.Cluster, len(managed))
	for i, mc := range managed {
		clusters[i] = fleet.NewCluster(mc)
	}
	return clusters
}
