// Package render turns templates and overrides into the objects that a cluster gets, and knows the origin
// of each field. It is pure: the hub and the command line call it alike, so a preview cannot differ from a delivery.
package render

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
)

// Object is a rendered object. Clusters that get the same overrides share one, so nothing may change it.
type Object struct {
	Ref     appsapi.ObjectRef
	Content map[string]any
	// Release is set for an object of a chart, which Helm makes again in the member. It is here to be looked at.
	Release *fleet.Release

	// steady is nil for a template's object.
	steady func() *Object
	once   sync.Once
	json   []byte
}

// JSON returns Content with its keys sorted. It is encoded on first use, which a preview in YAML never makes.
func (o *Object) JSON() []byte {
	o.once.Do(func() {
		if o.json == nil {
			o.json, _ = json.Marshal(o.Content) // a decoded value can be encoded
		}
	})
	return o.json
}

// Failure is why an object cannot be rendered.
type Failure struct {
	// Override is zero when the template itself is at fault.
	Override fleet.OverrideID
	Object   appsapi.ObjectRef
	// Message stands alone, but for the cluster's name. It never holds a Secret's values.
	Message string
	// InTemplate is set for a fault that checking the template alone finds as well.
	InTemplate bool
	// Unavailable is set when the only fault is that a chart is not at hand, and Fetching if that is since it has not been fetched yet.
	Unavailable, Fetching bool
}

// Warning is a fault that does not stop rendering.
type Warning Failure

// Conflict is a field to which two overrides of one kind and priority give different values.
type Conflict struct {
	Loser, Winner fleet.OverrideID
	Object        appsapi.ObjectRef
	Path          string
}

// Field gives the form used in messages, such as "/spec/replicas of Deployment shop/web".
func (c Conflict) Field() string { return c.Path + " of " + c.Object.String() }

// DescribeConflict gives the message for two overrides that disagree on some fields.
func DescribeConflict(loser, winner fleet.OverrideID, fields string) string {
	return fmt.Sprintf("%s and %s have the same priority and conflict on %s; %s wins by its name, so give them different priorities", loser, winner, fields, winner.Name)
}

// Result is what one cluster gets.
type Result struct {
	// Objects are in the order of the templates, with a chart's in its place. There are none if there are Failures.
	Objects   []*Object
	Releases  []*fleet.Release
	Failures  []Failure
	Conflicts []Conflict
	Warnings  []Warning
	Shifts    []Shift
	// Ineffective lists the overrides that reached the cluster and of which nothing is left.
	// It is empty if there are Failures.
	Ineffective []fleet.OverrideID
}

// Renderer renders one set of templates for any number of clusters, and each distinct input only once.
// It is for one goroutine at a time.
type Renderer struct {
	templates []*fleet.Template
	overrides []*Override
	// matched holds each override's templates. Like global and local, it holds indices.
	matched [][]int
	global  []int
	local   map[string][]int
	done    map[input]*outcome
	// charts holds the indices of the templates that are charts.
	charts []int
	// sound tells of the templates checked so far whether they are free of faults.
	sound   map[*fleet.Template]bool
	divided map[appsapi.ObjectRef]string
}

// input identifies a template, the overrides that apply to it, and the values that they substitute.
type input struct {
	template  int
	overrides string
}

// New keeps the overrides that match a template, or may match inside a chart. Their order does not matter.
func New(templates []*fleet.Template, overrides []*Override) *Renderer {
	r := &Renderer{templates: templates, local: map[string][]int{}, done: map[input]*outcome{}, sound: map[*fleet.Template]bool{}}
	for i, t := range templates {
		if t.Chart != nil {
			r.charts = append(r.charts, i)
		}
	}
	matched := map[*Override][]int{}
	for _, o := range overrides {
		var indices []int
		for i, t := range templates {
			if o.MayMatch(t) {
				indices = append(indices, i)
			}
		}
		if len(indices) > 0 {
			r.overrides, matched[o] = append(r.overrides, o), indices
		}
	}
	slices.SortFunc(r.overrides, func(a, b *Override) int { return fleet.CompareOverrides(&a.Override, &b.Override) })
	for i, o := range r.overrides {
		r.matched = append(r.matched, matched[o])
		if o.Kind == appsapi.KindLocalization {
			r.local[o.Namespace] = append(r.local[o.Namespace], i)
		} else {
			r.global = append(r.global, i)
		}
	}
	return r
}

// Overrides returns those that New kept, in the order of their application.
func (r *Renderer) Overrides() []*Override { return r.overrides }

// Selecting returns those of Overrides that select a cluster. It expands no chart.
func (r *Renderer) Selecting(cluster fleet.Cluster) []*Override {
	var selecting []*Override
	for _, i := range r.selecting(cluster) {
		selecting = append(selecting, r.overrides[i])
	}
	return selecting
}

// Reaching returns those of Selecting that match a template, or an object that a chart has in the cluster.
func (r *Renderer) Reaching(cluster fleet.Cluster) []*Override {
	if len(r.charts) == 0 {
		return r.Selecting(cluster)
	}
	return r.reaching(cluster, r.outcomes(cluster, r.charts))
}

func (r *Renderer) reaching(cluster fleet.Cluster, outcomes []*outcome) (reaching []*Override) {
	for _, i := range r.selecting(cluster) {
		o := r.overrides[i]
		if len(r.charts) == 0 || slices.ContainsFunc(r.matched[i], func(t int) bool { return o.Matches(r.templates[t]) }) ||
			slices.ContainsFunc(outcomes, func(done *outcome) bool {
				return done.installation != nil && slices.Contains(done.installation.patches, o)
			}) {
			reaching = append(reaching, o)
		}
	}
	return reaching
}

func (r *Renderer) selecting(cluster fleet.Cluster) []int {
	var indices []int
	for _, i := range r.global {
		if r.overrides[i].Selects(cluster) {
			indices = append(indices, i)
		}
	}
	return append(indices, r.local[cluster.Namespace]...)
}

func (r *Renderer) isSound(t *fleet.Template) bool {
	sound, checked := r.sound[t]
	if !checked {
		sound = len(kinds.Check(t.Object)) == 0
		r.sound[t] = sound
	}
	return sound
}

// outcomes renders the templates with the given indices or, given nil, all of them.
func (r *Renderer) outcomes(cluster fleet.Cluster, only []int) []*outcome {
	overrides, keys := make([][]*Override, len(r.templates)), make([][]byte, len(r.templates))
	for _, i := range r.selecting(cluster) {
		digest := r.overrides[i].digestFor(cluster)
		for _, t := range r.matched[i] {
			overrides[t] = append(overrides[t], r.overrides[i])
			keys[t] = append(binary.AppendVarint(keys[t], int64(i)), digest...)
		}
	}
	outcomes := make([]*outcome, 0, len(r.templates))
	for i, t := range r.templates {
		if only != nil && !slices.Contains(only, i) {
			continue
		}
		key := input{i, string(keys[i])}
		if r.done[key] == nil {
			rendered := renderObject(t, t.Chart == nil && r.isSound(t), overrides[i], cluster)
			if path := r.divided[t.Ref]; path != "" {
				rendered.effective = rendered.standing(path)
			}
			r.done[key] = rendered.outcome
		}
		outcomes = append(outcomes, r.done[key])
	}
	return outcomes
}

// Render returns what a cluster gets.
func (r *Renderer) Render(cluster fleet.Cluster) Result {
	result := Result{Objects: make([]*Object, 0, len(r.templates))}
	effective, said := map[*Override]bool{}, map[string]bool{}
	outcomes := r.outcomes(cluster, nil)
	for _, done := range outcomes {
		if in := done.installation; in != nil {
			result.Objects, result.Releases = append(result.Objects, in.objects...), append(result.Releases, in.release)
		} else {
			result.Objects = append(result.Objects, done.object)
		}
		result.Conflicts = append(result.Conflicts, done.conflicts...)
		result.Warnings = append(result.Warnings, done.warnings...)
		result.Shifts = append(result.Shifts, done.shifts...)
		for _, failure := range done.failures {
			if !said[failure.Message] { // an invalid override fails all of its templates in the same words
				result.Failures, said[failure.Message] = append(result.Failures, failure), true
			}
		}
		for _, o := range done.effective {
			effective[o] = true
		}
	}
	if len(result.Failures) == 0 && len(result.Releases) > 0 {
		result.Failures = findTwins(result)
	}
	if len(result.Failures) > 0 {
		result.Objects, result.Releases = nil, nil
		return result
	}
	for _, o := range r.reaching(cluster, outcomes) {
		if !effective[o] {
			result.Ineffective = append(result.Ineffective, o.OverrideID)
		}
	}
	return result
}
