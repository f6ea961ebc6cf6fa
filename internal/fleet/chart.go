package fleet

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

const defaultChartTimeout = 300

// Chart is what the template of a HelmChart has beside its object. None of it is in the template's digest.
type Chart struct {
	// Pins are looked up in order.
	Pins []appsapi.ChartPin
	// Syncs is that of the HelmChart's status.
	Syncs map[string]string
	// Open returns the archive with a digest.
	Open func(digest string) ([]byte, error)
}

// NewChart returns a HelmChart as a template, with its defaults filled in, in the same way for files and for a hub.
func NewChart(hc *appsapi.HelmChart, source string, open func(digest string) ([]byte, error)) (*Template, error) {
	written := &appsapi.HelmChart{
		TypeMeta:   metav1.TypeMeta{APIVersion: appsapi.GroupVersion.String(), Kind: appsapi.KindHelmChart},
		ObjectMeta: metav1.ObjectMeta{Namespace: hc.Namespace, Name: hc.Name, Labels: hc.Labels, Annotations: maps.Clone(hc.Annotations)},
		Spec:       hc.Spec,
	}
	delete(written.Annotations, corev1.LastAppliedConfigAnnotation)
	DefaultChart(&written.Spec)
	encoded, err := json.Marshal(written)
	if err != nil {
		return nil, err
	}
	t, err := ParseTemplate(encoded, source)
	if err != nil {
		return nil, err
	}
	t.Chart = &Chart{Pins: hc.Status.Pins, Syncs: hc.Status.Syncs, Open: open}
	if hc.Status.ObservedGeneration != hc.Generation { // a failure may have been due to what has changed since
		t.Chart.Pins = slices.DeleteFunc(slices.Clone(hc.Status.Pins), func(pin appsapi.ChartPin) bool { return pin.Digest == "" })
	}
	return t, nil
}

// DefaultChart fills in what an API server would.
func DefaultChart(spec *appsapi.HelmChartSpec) {
	spec.CreateNamespace, spec.TimeoutSeconds = new(ptr.Deref(spec.CreateNamespace, true)), cmp.Or(spec.TimeoutSeconds, defaultChartTimeout)
}

// Pin returns what a source is pinned to or, failing that, why it is not.
func (c *Chart) Pin(source appsapi.ChartSource) (pin appsapi.ChartPin, found bool) {
	for _, candidate := range c.Pins {
		if candidate.ChartSource == source && (!found || pin.Digest == "") {
			pin, found = candidate, true
		}
	}
	return pin, found
}

// Frozen returns the pins that a Revision holds.
func (c *Chart) Frozen() (pins []appsapi.ChartPin) {
	for _, pin := range c.Pins {
		pin.Error = ""
		if pin.Digest != "" && pin.Scope == "" {
			pins = append(pins, pin)
		}
	}
	slices.SortFunc(pins, func(a, b appsapi.ChartPin) int { return CompareSources(a.ChartSource, b.ChartSource) })
	return pins
}

// CompareSources orders sources by repository, chart and version, as text.
func CompareSources(a, b appsapi.ChartSource) int {
	return cmp.Or(cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Chart, b.Chart), cmp.Compare(a.Version, b.Version))
}

// IsRange tells whether a source can come to mean another archive. No version at all is the newest.
func IsRange(source appsapi.ChartSource) bool {
	if strings.HasPrefix(source.Repository, appsapi.LocalRepository) {
		return false
	}
	_, err := semver.StrictNewVersion(strings.TrimPrefix(source.Version, "v"))
	return err != nil
}

// Admits tells whether a chart that was given as a file may stand for a spec's version, which may be a range or empty.
func Admits(wanted, version string) bool {
	constraint, constraintErr := semver.NewConstraint(wanted)
	parsed, err := semver.NewVersion(version)
	return wanted == "" || wanted == version || constraintErr == nil && err == nil && constraint.Check(parsed)
}

// PullSecretOf names a HelmChart's pull secret. Its name is empty if there is none.
func PullSecretOf(hc *appsapi.HelmChart) appsapi.ObjectRef {
	return appsapi.ObjectRef{Kind: "Secret", Namespace: hc.Namespace, Name: ptr.Deref(hc.Spec.ChartPullSecret, appsapi.ChartPullSecret{}).Name}
}

// SyncRequests digests a Subscription's requests to sync. It is empty if there are none.
func SyncRequests(sub *appsapi.Subscription) string {
	all, single := sub.Annotations[appsapi.AnnotationSync], sub.Annotations[appsapi.AnnotationSyncClusters]
	if all+single == "" {
		return ""
	}
	return Hash(all, single)
}

// Release is a HelmChart as one cluster gets it. Its JSON form is stored in Descriptions, and holds nothing of the repository.
type Release struct {
	// Chart is the HelmChart, after which the release is named.
	Chart appsapi.ObjectRef `json:"chart"`
	// Labels and Annotations are the HelmChart's.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Spec has the exact version.
	Spec   appsapi.HelmChartSpec `json:"spec"`
	Digest string                `json:"digest"`
	// Values are what overrides set. A null removes a default.
	Values map[string]any `json:"values,omitempty"`
	// Patches are the overrides that match the chart's objects, in order, with their variables filled in.
	Patches []Override `json:"patches,omitempty"`
}

// Key changes exactly when the release needs an upgrade. It is stored, so it must never change for the same release.
func (r *Release) Key() string {
	parts := []string{r.Digest}
	if len(r.Values) > 0 {
		values, _ := json.Marshal(r.Values) // a decoded value can be encoded
		parts = append(parts, string(values))
	}
	for _, override := range r.Patches {
		for _, entry := range override.Spec.Overrides {
			entry.Name = ""
			patch, _ := json.Marshal([]any{override.Spec.Feed, entry})
			parts = append(parts, string(patch))
		}
	}
	return Hash(parts...)
}
