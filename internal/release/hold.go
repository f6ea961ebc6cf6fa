package release

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Kubernetes limits all of an object's annotations to 256 KiB, and sync requests may take half.
const maxHolds = 96 << 10

// Hold keeps a cluster on what a rollback gave it.
type Hold struct {
	Revision int64 `json:"revision"`
	// Change is the number of the change to bring back. Without it, the cluster keeps its Localizations.
	Change int64 `json:"change,omitempty"`
	// OrEarlier leaves a cluster alone that never got as far as the Revision.
	OrEarlier bool      `json:"orEarlier,omitempty"`
	Since     time.Time `json:"since,omitzero"`
}

// Holds is the content of the hold annotation.
type Holds struct {
	All *Hold `json:"all,omitempty"`
	// Clusters beat All. One with nil has been resumed.
	Clusters map[string]*Hold `json:"clusters,omitempty"`
}

// ReadHolds reads a Subscription's annotation.
func ReadHolds(sub *appsapi.Subscription) (Holds, error) {
	var holds Holds
	if text := sub.Annotations[appsapi.AnnotationHold]; text != "" {
		if err := json.Unmarshal([]byte(text), &holds); err != nil {
			return Holds{}, fmt.Errorf("annotation %s cannot be read (%w); lift all holds with %s", appsapi.AnnotationHold, err, Command("resume", fleet.RefTo(sub)))
		}
	}
	return holds, nil
}

// Of returns the hold on a cluster, or nil.
func (h Holds) Of(cluster string) *Hold {
	if hold, own := h.Clusters[cluster]; own {
		return hold
	}
	return h.All
}

// Set holds one cluster or, with nil, resumes it.
func (h *Holds) Set(cluster string, hold *Hold) {
	if hold == nil && h.All == nil {
		delete(h.Clusters, cluster)
		return
	}
	if h.Clusters == nil {
		h.Clusters = map[string]*Hold{}
	}
	h.Clusters[cluster] = hold
}

// Write sets a Subscription's annotation.
func (h Holds) Write(sub *appsapi.Subscription) error {
	if h.All == nil && len(h.Clusters) == 0 {
		delete(sub.Annotations, appsapi.AnnotationHold)
		return nil
	}
	encoded, err := json.Marshal(h)
	if err != nil {
		return err
	}
	if len(encoded) > maxHolds {
		return fmt.Errorf("%d clusters are too many to hold one by one; roll all of them back, or resume some", len(h.Clusters))
	}
	metav1.SetMetaDataAnnotation(&sub.ObjectMeta, appsapi.AnnotationHold, string(encoded))
	return nil
}

// metBy tells whether a Description is what the hold asks for.
func (h *Hold) metBy(spec *appsapi.DescriptionSpec) bool {
	return h.OrEarlier && spec.Revision < h.Revision || spec.Revision == h.Revision && (h.Change == 0 || h.Change == spec.Change.Restores || h.Change == spec.Change.Number)
}
