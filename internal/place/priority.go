package place

import (
	"fmt"
	"math"

	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/spelling"
)

const kindPriorityClass = "PriorityClass"

// Rank is a Dynamic Subscription's standing among the others.
type Rank struct {
	Priority              int32
	Preempts, Preemptible bool
}

// RankOf reads a Subscription's priority, which may be that of a PriorityClass among the definitions.
func RankOf(spec *appsapi.SubscriptionSpec, definitions []*fleet.Template) (Rank, error) {
	rank := Rank{Preempts: spec.PreemptionPolicy != appsapi.Never && spec.PreemptionPolicy != appsapi.PreemptNever, Preemptible: ptr.Deref(spec.Preemptible, true)}
	if spec.Priority != nil {
		rank.Priority = *spec.Priority
		return rank, nil
	}
	var class *fleet.Template
	var names []string
	for _, t := range definitions {
		if t.Ref.Group != schedulingv1.GroupName || t.Ref.Kind != kindPriorityClass {
			continue
		}
		names = append(names, t.Ref.Name)
		// Of several defaults, Kubernetes takes the lowest.
		if t.Ref.Name == spec.PriorityClassName || spec.PriorityClassName == "" && t.Object["globalDefault"] == true && (class == nil || valueOf(t) < valueOf(class)) {
			class = t
		}
	}
	if class != nil {
		rank.Priority, rank.Preempts = valueOf(class), rank.Preempts && class.Object["preemptionPolicy"] != string(appsapi.Never)
	} else if name := spec.PriorityClassName; name != "" {
		advice := "store it with 'atoll apply', or set spec.priority"
		if near := spelling.Nearest(name, names); near != "" {
			advice = fmt.Sprintf("did you mean %s?", near)
		}
		return rank, fmt.Errorf("spec.priorityClassName: there is no PriorityClass %q among the templates; %s", name, advice)
	}
	return rank, nil
}

func valueOf(class *fleet.Template) int32 {
	var value float64
	switch number := class.Object["value"].(type) {
	case int64:
		value = float64(number)
	case float64:
		value = number
	}
	return int32(max(math.MinInt32, min(value, math.MaxInt32)))
}
