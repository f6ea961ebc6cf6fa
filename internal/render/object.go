package render

import (
	"errors"
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// outcome is what is kept of a rendering, for all clusters with the same input.
type outcome struct {
	object    *Object
	failures  []Failure
	warnings  []Warning
	conflicts []Conflict
	shifts    []Shift
	effective []*Override
	// installation is set for a chart.
	installation *installation
}

// rendering is one template on its way through its overrides.
type rendering struct {
	*outcome
	template *fleet.Template
	content  map[string]any
	trace    *patch.Trace
	// applied holds the entries that wrote something. The trace's authors index it.
	applied []*entry
	// stages holds the object as each of applied left it.
	stages  []map[string]any
	skipped []Skip
	// growth is no less than what the entries added to the JSON.
	growth int
}

func renderObject(t *fleet.Template, isSound bool, overrides []*Override, cluster fleet.Cluster) *rendering {
	if t.Chart != nil {
		return renderChart(t, overrides, cluster)
	}
	r := applyEntries(t, overrides, cluster, func(e *entry) bool { return e.Type != appsapi.HelmType })
	if len(r.failures) > 0 {
		return r
	}
	r.check(isSound)
	r.finish()
	if len(r.applied) > 0 && len(r.failures) == 0 {
		r.findShifts()
	}
	return r
}

// applyEntries stops at the first entry that fails.
func applyEntries(t *fleet.Template, overrides []*Override, cluster fleet.Cluster, wanted func(*entry) bool) *rendering {
	r := &rendering{outcome: &outcome{}, template: t, content: t.Object, trace: patch.NewTrace(t.Object)}
	for _, o := range overrides {
		for _, problem := range o.problems {
			r.failures = append(r.failures, Failure{Override: o.OverrideID, Object: t.Ref, Message: fmt.Sprintf("%s: %v", o.Describe(), problem)})
		}
	}
	if len(r.failures) > 0 {
		return r
	}
	for _, o := range overrides {
		for _, e := range o.entries {
			if !wanted(e) {
				continue
			}
			if err := r.apply(e, cluster); err != nil {
				r.failures = append(r.failures, r.blame(e, err.Error()))
				return r
			}
		}
	}
	return r
}

func (r *rendering) apply(e *entry, cluster fleet.Cluster) error {
	step, err := e.stepFor(cluster)
	if err != nil {
		return err
	}
	patched, edits, err := step(r.content, r.template.Ref)
	if e.Optional && (errors.Is(err, patch.ErrMissing) || errors.Is(err, patch.ErrTestFailed)) {
		r.skipped = append(r.skipped, Skip{e.origin(), err.Error()})
		return nil
	}
	if err != nil || len(edits) == 0 {
		return err
	}
	content, _ := patched.(map[string]any)
	written, _ := fleet.RefOf(r.template.Object) // a chart's object may leave out the namespace that its Ref has
	if ref, err := fleet.RefOf(content); err != nil || ref != written && ref != r.template.Ref {
		return errors.New("an override may not change an object's group, kind, name or namespace; store another template instead")
	}
	r.content = content
	for _, edit := range edits {
		r.growth += sizeBound(edit.Value)
		for _, key := range edit.Path {
			r.growth += sizeBound(key)
		}
	}
	r.trace.Record(len(r.applied), edits)
	r.applied, r.stages = append(r.applied, e), append(r.stages, content)
	return nil
}

// blame makes the report of a fault of an entry or, given none, of the template.
func (r *rendering) blame(e *entry, text string) Failure {
	ref := r.template.Ref
	if e == nil {
		return Failure{Object: ref, Message: fmt.Sprintf("template %s: %s", withSource(ref.String(), r.template.Source), text)}
	}
	return Failure{Override: e.override.OverrideID, Object: ref, Message: fmt.Sprintf("%s: %s on %s: %s", e.override.Describe(), e, ref, text)}
}

// authorOf returns the entry that last wrote a field, or nil for the template.
func (r *rendering) authorOf(path patch.Pointer) *entry {
	if author, written := r.trace.Author(path); written {
		return r.applied[author]
	}
	return nil
}

// check looks only at the final object, so a fault that a later override repairs is none.
// What the object still shares with a sound template needs no second look.
func (r *rendering) check(templateIsSound bool) {
	var sound map[string]any
	if templateIsSound {
		sound = r.template.Object
	}
	for _, finding := range kinds.CheckChanges(r.content, sound) {
		fault := r.blame(r.attribute(finding))
		fault.InTemplate = fault.Override == (fleet.OverrideID{}) && finding.Fault != kinds.NoImage
		if finding.Fault != kinds.WrongType && !kinds.IsAtoll(r.template.Ref.Group, r.template.Ref.Kind) {
			r.warnings = append(r.warnings, Warning(fault))
		} else {
			r.failures = append(r.failures, fault)
		}
	}
	for _, slip := range workload.Slips(r.template.Ref, r.content) {
		r.warnings = append(r.warnings, Warning(r.blame(r.authorOf(slip.Steps), slip.Message)))
	}
}

// attribute returns the entry that brought a finding, or nil for the template, and what to tell its writer.
func (r *rendering) attribute(finding kinds.Finding) (*entry, string) {
	author, text := r.authorOf(finding.Steps), finding.Path+" "+finding.Message
	switch finding.Fault {
	case kinds.RepeatedKey:
		other := r.authorOf(finding.Earlier)
		if author == nil {
			author = other
		} else if other != nil && other.override != author.override {
			text += " (the other is from " + other.override.Describe() + ")"
		}
	case kinds.NoImage:
		if author != nil && author.Type == appsapi.MergePatchType {
			text += "; a MergePatch replaces a whole list, so use StrategicMergePatch to change one container"
		} else {
			text += "; give the container an image, or check its name"
		}
	}
	return author, text
}

func (r *rendering) finish() {
	r.findConflicts()
	r.effective = r.standing("")
	r.object = &Object{Ref: r.template.Ref, Content: r.content}
	if len(r.applied) == 0 {
		r.object.json = r.template.JSON
	} else if len(r.template.JSON)+r.growth > patch.MaxBytes && len(r.object.JSON()) > patch.MaxBytes {
		r.failures = append(r.failures, r.blame(r.applied[len(r.applied)-1], patch.ErrTooLarge.Error()))
	}
}

// sizeBound is no less than the bytes that a value and its separator take as JSON.
func sizeBound(value any) int {
	size := 32 // any number
	switch value := value.(type) {
	case string:
		size += len(`\u0000`) * len(value)
	case []any:
		for _, item := range value {
			size += sizeBound(item)
		}
	case map[string]any:
		for key, field := range value {
			size += sizeBound(key) + sizeBound(field)
		}
	}
	return size
}

// findConflicts reports each pair of overrides at the deepest fields on which they disagree.
func (r *rendering) findConflicts() {
	if len(r.applied) < 2 {
		return
	}
	type pair struct{ loser, winner *Override }
	latest := map[pair]patch.Pointer{}
	r.trace.Contests(func(path patch.Pointer, writes []patch.Write) {
		writes = r.lastWords(writes)
		for i := range writes {
			j := r.rival(writes, i)
			if j < 0 {
				continue
			}
			p := pair{r.overrideOf(writes[min(i, j)]), r.overrideOf(writes[max(i, j)])}
			if reported, found := latest[p]; !found || !reported.HasPrefix(path) {
				latest[p] = path
				r.conflicts = append(r.conflicts, Conflict{p.loser.OverrideID, p.winner.OverrideID, r.template.Ref, path.String()})
			}
		}
	})
}

func (r *rendering) overrideOf(write patch.Write) *Override { return r.applied[write.Author].override }

// lastWords drops the writes that their own override replaced.
func (r *rendering) lastWords(writes []patch.Write) []patch.Write {
	var last []patch.Write
	for i, write := range writes {
		if i+1 == len(writes) || r.overrideOf(writes[i+1]) != r.overrideOf(write) {
			last = append(last, write)
		} else if !write.Partial && writes[i+1].Partial {
			last = append(last, write) // most of it still stands
		}
	}
	return last
}

// rival returns the last write by a peer that disagrees with writes[i], or -1. Naming one rival
// for each keeps the number of conflicts in proportion to the number of overrides.
func (r *rendering) rival(writes []patch.Write, i int) int {
	for j, other := range slices.Backward(writes) {
		if r.overrideOf(other).isPeerOf(r.overrideOf(writes[i])) && writes[max(i, j)].Contradicts(writes[min(i, j)]) {
			return j
		}
	}
	return -1
}
