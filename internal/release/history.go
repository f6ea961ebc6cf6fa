package release

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/content"
)

const keptChanges = 10

// Unpacker returns the content of a payload whose owner is in a namespace.
type Unpacker func(namespace string, payload appsapi.Payload) ([]byte, error)

// History is a Description's changes, oldest first. The last is the present one.
type History []content.Change

// ReadHistory opens a Description's history.
func ReadHistory(d *appsapi.Description, unpack Unpacker) (History, error) {
	var history History
	if d.Spec.History != nil {
		text, err := unpack(d.Namespace, *d.Spec.History)
		if err == nil {
			history, err = content.DecodeHistory(text)
		}
		if err != nil {
			return nil, fmt.Errorf("its history cannot be read: %w", err)
		}
	}
	sources, err := readSources(d, unpack)
	present := content.Change{Change: d.Spec.Change, Revision: d.Spec.Revision, Objects: d.Spec.Payload.Digest, Inputs: d.Spec.Inputs, Sources: sources}
	return append(history, present), err
}

func readSources(d *appsapi.Description, unpack Unpacker) (content.Sources, error) {
	text, err := unpack(d.Namespace, d.Spec.Sources)
	if err != nil {
		return content.Sources{}, fmt.Errorf("its Localizations cannot be read: %w", err)
	}
	return content.DecodeSources(text)
}

// IsChange tells whether a move that rendered the objects with this digest earns an entry in the history.
func (t *Target) IsChange(d *appsapi.DescriptionSpec, objects string) bool {
	return d.Remove || d.Revision != t.Revision || d.Payload.Digest != objects || t.Restores != 0 || t.Series != d.Change.Series
}

// Extend returns the entry for a move that follows a change with the given number, and what to keep of the history before it.
func (h History) Extend(last int64, t *Target, now time.Time) (appsapi.Change, History) {
	change := appsapi.Change{
		Number: last + 1, Time: metav1.NewMicroTime(now.Truncate(time.Microsecond)), Cause: condition.Clip(t.Cause), Restores: t.Restores, Series: t.Series,
	}
	fallback := h.before(t.Series)
	if len(h) > 0 {
		change.Keeps = []int64{h[len(h)-1].Revision}
	}
	if fallback != nil {
		change.Keeps = slices.Compact(append(change.Keeps, fallback.Revision))
	}
	kept := h[max(0, len(h)-keptChanges+1):]
	if fallback != nil && fallback.Number < kept[0].Number { // however many attempts follow, a rollout can be rolled back
		kept = append(History{*fallback}, kept[1:]...)
	}
	return change, kept
}

// before returns what the cluster had when a series of rollouts first reached it, or nil.
func (h History) before(series string) *content.Change {
	if series == "" {
		return nil
	}
	return h.last(func(c *content.Change) bool { return c.Series != series })
}

// Undo returns the change that undoing the present one brings back, or nil. After a rollback it leads
// further back, and it passes over changes that made no difference to the member.
func (h History) Undo() *content.Change {
	present := h[len(h)-1]
	position := present.Number
	for at := &present; at != nil && at.Restores != 0; at = h.Numbered(position) {
		position = at.Restores
	}
	return h.last(func(c *content.Change) bool { return c.Number < position && c.Objects != present.Objects })
}

// Numbered returns a change, or nil if it is no longer kept.
func (h History) Numbered(number int64) *content.Change {
	return h.last(func(c *content.Change) bool { return c.Number == number })
}

func (h History) last(matches func(*content.Change) bool) *content.Change {
	for i := len(h) - 1; i >= 0; i-- {
		if matches(&h[i]) {
			return &h[i]
		}
	}
	return nil
}
