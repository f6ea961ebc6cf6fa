package place

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// MaxDynamicReplicas bounds a workload that is divided by room, since each replica is given a node.
const MaxDynamicReplicas = 100_000

// Demand is what a Dynamic Subscription asks of the scheduler. It is shared, so nothing may change it once it is sealed.
type Demand struct {
	Ref     appsapi.SubscriptionRef
	UID     types.UID
	Created time.Time
	// Frozen is set while nothing may be decided for the Subscription. It is then no victim, and what follows may be missing.
	Frozen bool
	Rules  *Rules
	Rank
	// Candidates are what Keep returned, sorted by name.
	Candidates []Candidate
	Workloads  []Wanted
	// Recorded holds the IDs of the nominations that the Subscription's status shows.
	Recorded []string
	// Digest is set by Seal.
	Digest string
}

// Wanted is a workload to place. Its slices have one entry for each candidate.
type Wanted struct {
	Workload
	// Shapes has nil only for candidates that are closed.
	Shapes []*fit.Shape
	// Running holds the shares in the Descriptions, from which a lost Placement is rebuilt.
	Running []int32
	// Ready counts those of them that are ready. In a move, they outlast the Placement's share.
	Ready []int32
}

// Seal sets Digest, which covers all that shares must answer to.
func (d *Demand) Seal() *Demand {
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s %d %t %t", d.UID, d.Rules.Digest, d.Priority, d.Preempts, d.Preemptible)
	for _, w := range d.Workloads {
		fmt.Fprintf(&text, " %q %q %d", w.Ref.Group, w.Ref, w.Replicas)
	}
	for i := range d.Candidates {
		text.WriteString(" " + d.Candidates[i].Name)
		if d.Candidates[i].Lost {
			text.WriteString(":lost")
		}
	}
	d.Digest = fleet.Hash(text.String())
	return d
}
