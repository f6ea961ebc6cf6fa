package render

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Override is a parsed Globalization or Localization. It never changes, so goroutines can share it.
type Override struct {
	fleet.Override

	matcher   fleet.Matcher
	affinity  labels.Selector
	entries   []*entry
	variables []variable
	digest    string
	problems  []error
	warnings  []string
}

// Compile parses an override. One with Problems fails the rendering of whatever it reaches.
func Compile(override fleet.Override) *Override {
	o := &Override{Override: override, affinity: labels.Everything()}
	o.compileSelectors()
	for i, spec := range o.Spec.Overrides {
		e := &entry{OverrideEntry: spec, override: o, index: i}
		variables, unknown, err := e.compile()
		if err != nil {
			o.problems = append(o.problems, fmt.Errorf("%s: %w", e, err))
		}
		if len(unknown) > 0 {
			o.warnings = append(o.warnings, fmt.Sprintf("%s: %s is no variable, and is left as written; the variables are name, id, namespace, labels.KEY and annotations.KEY", e, unknown[0]))
		}
		o.entries, o.variables = append(o.entries, e), append(o.variables, variables...)
	}
	// Neither can fail to encode. The digest is stored, so fields that these types gain must be omitted when empty.
	feed, _ := json.Marshal(o.Spec.Feed)
	entries, _ := json.Marshal(append([]appsapi.OverrideEntry{}, o.Spec.Overrides...))
	o.digest = fleet.Hash(strconv.Itoa(int(o.Spec.EffectivePriority())), string(feed), string(entries))
	return o
}

// compileSelectors lets an invalid selector select everything, so that a typo cannot silently withdraw a patch.
func (o *Override) compileSelectors() {
	var err error
	if o.matcher, err = fleet.NewMatcher(o.Spec.Feed); err != nil {
		o.problems = append(o.problems, fmt.Errorf("spec.feed: %w", err))
		wide := *o.Spec.Feed
		wide.LabelSelector = nil
		o.matcher, _ = fleet.NewMatcher(&wide) // only a selector can be invalid
	}
	if o.ClusterAffinity == nil {
		return
	}
	if affinity, err := metav1.LabelSelectorAsSelector(o.ClusterAffinity); err != nil {
		o.problems = append(o.problems, fmt.Errorf("spec.clusterAffinity: %w", err))
	} else {
		o.affinity = affinity
	}
}

// Problems returns what is wrong whatever the cluster. The errors name fields, and not the override.
func (o *Override) Problems() []error { return o.problems }

// Warnings returns what is valid but probably not meant, in the same form.
func (o *Override) Warnings() []string { return o.warnings }

// Describe names the override in messages, with its source if that is known.
func (o *Override) Describe() string { return withSource(o.String(), o.Source) }

func withSource(name, source string) string {
	if source == "" {
		return name
	}
	return name + " (" + source + ")"
}

// Selects tells whether the override is meant for a cluster.
func (o *Override) Selects(cluster fleet.Cluster) bool {
	if o.Kind == appsapi.KindLocalization {
		return o.Namespace == cluster.Namespace
	}
	return o.affinity.Matches(labels.Set(cluster.Labels))
}

// Matches tells whether the override's feed picks a template.
func (o *Override) Matches(t *fleet.Template) bool { return o.matcher.Matches(t) }

// MayMatch tells whether the override matches a template or, if that is a chart, could match one of its objects.
func (o *Override) MayMatch(t *fleet.Template) bool {
	return o.Matches(t) || t.Chart != nil && o.patchesObjects()
}

func (o *Override) patchesObjects() bool {
	return o.Spec.Feed != nil && !fleet.IsChartFeed(*o.Spec.Feed) && slices.ContainsFunc(o.entries, func(e *entry) bool { return e.Type != appsapi.HelmType })
}

// Applied returns the record of this version of the override, as a cluster gets it.
func (o *Override) Applied(cluster fleet.Cluster) appsapi.AppliedOverride {
	return appsapi.AppliedOverride{Kind: o.Kind, Name: o.Name, Policy: o.Spec.EffectivePolicy(), Digest: o.digestFor(cluster)}
}

func (o *Override) digestFor(cluster fleet.Cluster) string {
	if len(o.variables) == 0 {
		return o.digest
	}
	parts := slices.Grow([]string{o.digest}, len(o.variables))
	for _, v := range o.variables {
		if value, err := v.valueIn(cluster); err != nil {
			parts = append(parts, "missing")
		} else {
			parts = append(parts, "="+value)
		}
	}
	return fleet.Hash(parts...)
}

// isPeerOf tells whether only their names decide between two overrides.
func (o *Override) isPeerOf(other *Override) bool {
	return o != other && o.Kind == other.Kind && o.Spec.EffectivePriority() == other.Spec.EffectivePriority()
}
