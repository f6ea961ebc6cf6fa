package render

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/patch"
)

// valuesField is where a HelmChart has its values while it is rendered, so that they are traced like any field.
const valuesField = "values"

// installation is a chart as one cluster gets it. With a failure, it holds what was known by then.
type installation struct {
	use     ChartUse
	release *fleet.Release
	// templates are the chart's objects before any patch, and patches the overrides that match one of them.
	templates []*fleet.Template
	patches   []*Override
	objects   []*Object
}

// ChartUse says which archive a cluster gets for a HelmChart.
type ChartUse struct {
	Chart appsapi.ObjectRef
	// Pin is zero if the source is unknown, or has not been fetched yet.
	Pin appsapi.ChartPin
	// Localized is set when a Localization changed the source.
	Localized bool
	// Failure is the first reason why the chart cannot be rendered. Fetching and Unreadable say that time may cure it.
	Failure              string
	Fetching, Unreadable bool
}

// HasCharts tells whether any template is a chart.
func (r *Renderer) HasCharts() bool { return len(r.charts) > 0 }

// Charts returns what a cluster gets for each chart.
func (r *Renderer) Charts(cluster fleet.Cluster) (uses []ChartUse) {
	if len(r.charts) == 0 {
		return nil
	}
	for _, done := range r.outcomes(cluster, r.charts) {
		uses = append(uses, done.installation.use)
		if len(done.failures) > 0 {
			uses[len(uses)-1].Failure = done.failures[0].Message
		}
	}
	return uses
}

// ChartObjects returns a chart's objects in a cluster, before any patch. Explain takes them like other templates.
func ChartObjects(t *fleet.Template, overrides []*Override, cluster fleet.Cluster) ([]*fleet.Template, error) {
	r := renderChart(t, New([]*fleet.Template{t}, overrides).Selecting(cluster), cluster)
	if r.installation.templates == nil && len(r.failures) > 0 {
		return nil, errors.New(r.failures[0].Message)
	}
	return r.installation.templates, nil
}

func helmStep(changes map[string]any, ofChart bool) (step, error) {
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if ofChart && !slices.Contains([]string{"apiVersion", "kind", "metadata", "spec"}, key) {
			return nil, fmt.Errorf("value: a HelmChart has no field %q; with overrideChart give a patch such as {spec: {version: 1.2.3}}, and without it give values", key)
		}
	}
	if !ofChart {
		changes = map[string]any{valuesField: changes}
	}
	merge := mergeFunc(changes)
	return func(object map[string]any, _ appsapi.ObjectRef) (any, []patch.Edit, error) { return merge(object) }, nil
}

func isHelm(e *entry) bool { return e.Type == appsapi.HelmType }

// renderChart takes the overrides that select the cluster and may match the chart.
func renderChart(t *fleet.Template, overrides []*Override, cluster fleet.Cluster) *rendering {
	in := &installation{use: ChartUse{Chart: t.Ref}}
	own := matching(overrides, t)
	r, hc := renderSpec(t, own, cluster)
	r.installation = in
	if len(r.failures) > 0 {
		return r
	}
	author := r.sourceAuthor()
	in.use.Localized = author != nil && author.override.Kind == appsapi.KindLocalization
	archive := r.open(hc.Spec.Source(), author)
	if archive == nil {
		return r
	}

	// Now that the defaults are known, it is all done again with them.
	withValues := *t
	withValues.Object = maps.Clone(t.Object)
	withValues.Object[valuesField] = archive.Defaults
	r = applyEntries(&withValues, own, cluster, isHelm)
	r.installation = in
	if len(r.failures) > 0 {
		return r
	}
	r.finish()
	in.release = newRelease(t.Ref, hc, in.use.Pin, withoutIdleNulls(r.values(cluster), archive.Defaults))
	expansion, err := archive.Expand(t.Ref.Name, hc.Spec.TargetNamespace, in.release.Values)
	if err != nil {
		r.failures = append(r.failures, r.blameValues(in.use.Pin, err)...)
		return r
	}
	in.templates = expansion.Objects
	for _, o := range overrides {
		if o.patchesObjects() && slices.ContainsFunc(in.templates, o.Matches) {
			in.patches, in.release.Patches = append(in.patches, o), append(in.release.Patches, o.filledFor(cluster))
		}
	}
	in.objects = r.patchAll(expansion, in.release, in.patches, cluster)
	return r
}

func matching(overrides []*Override, t *fleet.Template) []*Override {
	return slices.DeleteFunc(slices.Clone(overrides), func(o *Override) bool { return !o.Matches(t) })
}

// renderSpec applies the entries that have overrideChart.
func renderSpec(t *fleet.Template, own []*Override, cluster fleet.Cluster) (*rendering, *appsapi.HelmChart) {
	r := applyEntries(t, own, cluster, func(e *entry) bool { return isHelm(e) && e.OverrideChart })
	if len(r.failures) > 0 {
		return r, nil
	}
	for _, finding := range kinds.CheckAs(r.content, reflect.TypeFor[appsapi.HelmChart]()) {
		r.failures = append(r.failures, r.blame(r.attribute(finding)))
	}
	if len(r.failures) > 0 {
		return r, nil
	}
	hc := &appsapi.HelmChart{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(r.content, hc); err != nil {
		r.failures = append(r.failures, r.blame(nil, err.Error()))
		return r, nil
	}
	fleet.DefaultChart(&hc.Spec)
	for _, fault := range fleet.ChartFaults(hc) {
		r.failures = append(r.failures, r.blame(r.authorOf(patch.Pointer{"spec", fault.Field}), fault.String()))
	}
	// Credentials were given for one repository, so an override that names another must name its Secret too.
	if repo, _ := (patch.Pointer{"spec", "repo"}).Get(t.Object); repo != hc.Spec.Repository {
		mover, giver := r.authorOf(patch.Pointer{"spec", "repo"}), r.authorOf(patch.Pointer{"spec", "chartPullSecret", "name"})
		if giver == nil || mover == nil || giver.override != mover.override {
			hc.Spec.ChartPullSecret = nil
		}
	}
	return r, hc
}

// sourceAuthor returns the last entry that had a say in which archive is used, or nil.
func (r *rendering) sourceAuthor() *entry {
	last := -1
	for _, field := range []string{"repo", "chart", "version"} {
		if author, written := r.trace.Author(patch.Pointer{"spec", field}); written {
			last = max(last, author)
		}
	}
	if last < 0 {
		return nil
	}
	return r.applied[last]
}

// open returns nil after adding a failure.
func (r *rendering) open(source appsapi.ChartSource, author *entry) *chart.Archive {
	use := &r.installation.use
	name := strings.TrimSpace("chart " + source.Chart + " " + source.Version)
	pin, found := r.template.Chart.Pin(source)
	var text string
	switch use.Pin, use.Fetching = pin, !found; {
	case !found:
		text = name + " has not been fetched yet"
	case pin.Digest == "":
		text = name + " cannot be fetched: " + pin.Error
	default:
		archive, err := chart.Open(pin.Digest, r.template.Chart.Open)
		if err == nil {
			return archive
		}
		text, use.Unreadable = fmt.Sprintf("%s cannot be read: %v", name, err), true
	}
	failure := r.blame(author, text)
	failure.Unavailable, failure.Fetching = true, use.Fetching
	if author == nil {
		failure.Message = fmt.Sprintf("%s: %s", withSource(r.template.Ref.String(), r.template.Source), text)
	}
	r.failures = append(r.failures, failure)
	return nil
}

// values merges what the entries set, as Helm does several files: a null stays, so that it can remove a default.
func (r *rendering) values(cluster fleet.Cluster) (values map[string]any) {
	for _, e := range r.applied {
		if !e.OverrideChart {
			changes, _, _ := e.fill(fillerFor(cluster)) // it has just been applied
			values = mergeValues(values, changes.(map[string]any))
		}
	}
	return values
}

func mergeValues(values, changes map[string]any) map[string]any {
	merged := make(map[string]any, len(values)+len(changes))
	maps.Copy(merged, values)
	for key, change := range changes {
		earlier, wasMap := merged[key].(map[string]any)
		if later, isMap := change.(map[string]any); isMap && wasMap {
			change = mergeValues(earlier, later)
		}
		merged[key] = change
	}
	return merged
}

// withoutIdleNulls drops each null that has no default to remove, which Helm would pass on as a value.
func withoutIdleNulls(values, defaults map[string]any) map[string]any {
	kept := maps.Clone(values)
	for key, value := range values {
		fallback, hasDefault := defaults[key]
		if nested, isMap := value.(map[string]any); isMap {
			nestedDefaults, _ := fallback.(map[string]any)
			kept[key] = withoutIdleNulls(nested, nestedDefaults)
		} else if value == nil && !hasDefault {
			delete(kept, key)
		}
	}
	return kept
}

// blameValues names every override that set values, since Helm does not say which was at fault. The last takes the blame.
func (r *rendering) blameValues(pin appsapi.ChartPin, err error) []Failure {
	var setters []fleet.OverrideID
	var names []string
	for _, e := range r.applied {
		if !e.OverrideChart && !slices.Contains(setters, e.override.OverrideID) {
			setters, names = append(setters, e.override.OverrideID), append(names, e.override.Describe())
		}
	}
	message := fmt.Sprintf("%s: chart %s %s", withSource(r.template.Ref.String(), r.template.Source), pin.Chart, pin.Resolved)
	if len(setters) == 0 {
		setters = []fleet.OverrideID{{}}
	} else {
		message += " with the values of " + strings.Join(names, ", ")
	}
	message += ": " + strings.Join(strings.Fields(err.Error()), " ")
	return []Failure{{Override: setters[len(setters)-1], Object: r.template.Ref, Message: message}}
}

func newRelease(ref appsapi.ObjectRef, hc *appsapi.HelmChart, pin appsapi.ChartPin, values map[string]any) *fleet.Release {
	spec := hc.Spec
	spec.Version, spec.Repository, spec.ChartPullSecret, spec.CABundle, spec.PlainHTTP = pin.Resolved, "", nil, "", false
	return &fleet.Release{Chart: ref, Labels: hc.Labels, Annotations: hc.Annotations, Spec: spec, Digest: pin.Digest, Values: values}
}
