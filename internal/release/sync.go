package release

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Kubernetes limits all of an object's annotations to 256 KiB.
const maxClusterSyncs = 128 << 10

// RequestSync sets the annotations that make the named clusters due, or with no names, all of them.
func RequestSync(sub *appsapi.Subscription, clusters []string, now time.Time) error {
	token := now.UTC().Format(time.RFC3339Nano)
	if len(clusters) == 0 {
		metav1.SetMetaDataAnnotation(&sub.ObjectMeta, appsapi.AnnotationSync, token)
		for _, key := range append(Applies(sub), appsapi.AnnotationSyncClusters) {
			delete(sub.Annotations, key)
		}
		return nil
	}
	if len(Applies(sub)) > 0 {
		return fmt.Errorf("an unfinished apply holds up all clusters of Subscription %s; run it again, or release it everywhere with %s",
			fleet.RefTo(sub), Command("sync", fleet.RefTo(sub)))
	}
	requests := ClusterSyncs(sub)
	if requests == nil {
		requests = map[string]string{}
	}
	for _, cluster := range clusters {
		requests[cluster] = token
	}
	encoded, err := json.Marshal(requests)
	if err != nil {
		return err
	}
	if len(encoded) > maxClusterSyncs {
		return fmt.Errorf("too many clusters were synced singly; sync them all, or remove the annotation %s", appsapi.AnnotationSyncClusters)
	}
	metav1.SetMetaDataAnnotation(&sub.ObjectMeta, appsapi.AnnotationSyncClusters, string(encoded))
	return nil
}

// ClusterSyncs returns the sync requests for single clusters, by cluster name.
func ClusterSyncs(sub *appsapi.Subscription) map[string]string {
	var requests map[string]string
	if json.Unmarshal([]byte(sub.Annotations[appsapi.AnnotationSyncClusters]), &requests) != nil {
		return nil // absent or mangled: nothing is asked for, and the next sync writes it afresh
	}
	return requests
}
