package change

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// An object's annotations are limited to 256 KiB in all.
const (
	maxHoldObjects = 2000
	maxHoldSource  = 200
)

// Holds are the annotations that keep a Subscription still while a change is written.
type Holds map[string]string

// hold is the value of such an annotation. It is stored, so fields may only be added.
type hold struct {
	Since  string `json:"since"`
	Source string `json:"source"`
	// Run tells two runs of one input apart, so that the earlier does not lift the later's hold.
	Run string `json:"run"`
	// Deletes is set when the objects were to be deleted.
	Deletes bool `json:"deletes,omitempty"`
	// Objects identifies those that were to change. It is left out when there are too many.
	Objects []string `json:"objects,omitempty"`
}

// HoldsOn returns an object's holds.
func HoldsOn(object *unstructured.Unstructured) Holds {
	holds := object.GetAnnotations()
	maps.DeleteFunc(holds, func(key, _ string) bool { return !strings.HasPrefix(key, appsapi.AnnotationApplyingPrefix) })
	return holds
}

// WithHolds returns a copy of an object that has the given holds and no others.
func WithHolds(object *unstructured.Unstructured, holds Holds) *unstructured.Unstructured {
	annotations := map[string]string{}
	for key, value := range object.GetAnnotations() {
		if !strings.HasPrefix(key, appsapi.AnnotationApplyingPrefix) {
			annotations[key] = value
		}
	}
	maps.Copy(annotations, holds)
	if len(annotations) == 0 {
		annotations = nil
	}
	object = object.DeepCopy()
	object.SetAnnotations(annotations)
	return object
}

func identity(ref appsapi.ObjectRef, own bool) string {
	role := "template"
	if own {
		role = "own"
	}
	return fleet.Hash(role, ref.Group, ref.Kind, ref.Namespace, ref.Name)[:12]
}

// holder makes an input's hold, and knows which earlier ones the input finishes.
type holder struct {
	key, value string
	inInput    map[string]bool
	// existing is set for a deletion.
	existing map[string]bool
}

func newHolder(hub *Hub, input Input, steps []*Step, run string, now time.Time) *holder {
	h := &holder{inInput: map[string]bool{}}
	value := hold{Since: now.UTC().Format(time.RFC3339), Source: input.Source, Run: run, Deletes: input.Mode == Delete}
	if len(value.Source) > maxHoldSource {
		value.Source = strings.ToValidUTF8(value.Source[:maxHoldSource], "") + "..."
	}
	for _, step := range steps {
		id := identity(step.Ref, step.Own)
		h.inInput[id] = true
		if step.Changes() {
			value.Objects = append(value.Objects, id)
		}
	}
	if len(value.Objects) > maxHoldObjects {
		value.Objects = nil
	}
	if value.Deletes {
		h.existing = map[string]bool{}
		for ref := range hub.Holders {
			h.existing[identity(ref, false)] = true
		}
		for ref := range hub.Objects {
			h.existing[identity(ref, true)] = true
		}
	}
	text, _ := json.Marshal(value) // strings always encode
	h.key, h.value = appsapi.AnnotationApplyingPrefix+fleet.Hash(slices.Sorted(maps.Keys(h.inInput))...)[:16], string(text)
	if input.Series != "" {
		h.key = appsapi.AnnotationApplyingPrefix + fleet.Hash("series", input.Series)[:16]
	}
	return h
}

// finishes tells whether the input settles every object that an earlier change meant to write.
func (h *holder) finishes(key, value string) bool {
	if key == h.key {
		return true
	}
	var earlier hold
	if json.Unmarshal([]byte(value), &earlier) != nil || len(earlier.Objects) == 0 {
		return false
	}
	return !slices.ContainsFunc(earlier.Objects, func(id string) bool {
		alreadyDeleted := earlier.Deletes && h.existing != nil && !h.existing[id]
		return !h.inInput[id] && !alreadyDeleted
	})
}

func describeHold(value string) string {
	var earlier hold
	if json.Unmarshal([]byte(value), &earlier) != nil || earlier.Source == "" {
		return "an unfinished change"
	}
	return "an unfinished change (" + earlier.Source + ", since " + earlier.Since + ")"
}
