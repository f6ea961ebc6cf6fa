// Package parcel decides what a Description means for a child hub: which objects to store and to drop there,
// and what to tell the parent.
package parcel

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/load"
)

// source stands in messages where a file's name would.
const source = "from the parent"

// Key identifies an object in a child, which may hold a Subscription and a template of the same name.
type Key struct {
	appsapi.ObjectRef
	Own bool
}

func keyOf(item change.Item) Key { return Key{item.Ref, item.Own} }

// Parcel is what one Description gives a child hub.
type Parcel struct {
	Items   []change.Item
	digests map[Key]string
}

// Open reads a Description's payload as 'atoll apply' reads files.
func Open(text []byte, archive func(digest string) ([]byte, error)) (*Parcel, error) {
	objects, err := content.DecodeObjects(text)
	if err != nil {
		return nil, err
	}
	releases, err := content.DecodeReleases(text)
	if err != nil {
		return nil, err
	}
	charts := map[appsapi.ObjectRef]*chart.Local{}
	for _, release := range releases {
		standIns, local, err := passOn(release, archive)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", release.Chart, err)
		}
		objects, charts[release.Chart] = append(objects, standIns...), local
	}
	set, err := load.Objects(source, objects)
	if err != nil {
		return nil, err
	}
	p := &Parcel{digests: map[Key]string{}}
	for _, object := range set.Objects {
		item := change.Item{Ref: object.Ref, Template: object.Template, ManifestName: object.ManifestName, Archive: object.Chart}
		if item.Template == nil {
			item.Own, item.Content = true, &unstructured.Unstructured{Object: object.Content}
		}
		if local := charts[item.Ref]; item.Own && local != nil {
			item.Archive = local
		}
		if item.Own && item.Ref.Kind == clustersapi.KindManagedCluster {
			return nil, fmt.Errorf("%s: a child hub's clusters are its own; take it out of the feeds, and apply it to the child", item.Ref)
		}
		encoded, _ := json.Marshal(object.Content) // load has encoded it
		p.Items, p.digests[keyOf(item)] = append(p.Items, item), fleet.Digest(encoded)
	}
	return p, nil
}

// passOn turns a chart that the parent has pinned into the child's own HelmChart for the same archive,
// so that every child installs the same bytes, and none needs the repository or its credentials.
func passOn(release *fleet.Release, archive func(string) ([]byte, error)) ([]map[string]any, *chart.Local, error) {
	if len(release.Patches) > 0 {
		return nil, nil, fmt.Errorf("%s patches objects inside the chart, which only the last hub can do; apply that override with --as-template, and add it to the feeds", release.Patches[0].OverrideID)
	}
	packed, err := archive(release.Digest)
	if err != nil {
		return nil, nil, err
	}
	local, err := chart.NewLocal(packed)
	if err != nil {
		return nil, nil, err
	}
	hc := &appsapi.HelmChart{
		TypeMeta:   metav1.TypeMeta{APIVersion: appsapi.GroupVersion.String(), Kind: appsapi.KindHelmChart},
		ObjectMeta: metav1.ObjectMeta{Namespace: release.Chart.Namespace, Name: release.Chart.Name, Labels: release.Labels, Annotations: release.Annotations},
		Spec:       release.Spec,
	}
	hc.Spec.Repository, hc.Spec.Chart = appsapi.LocalRepository+strings.TrimPrefix(local.Digest, "sha256:"), local.Name
	hc.Spec.ChartPullSecret, hc.Spec.CABundle, hc.Spec.PlainHTTP = nil, "", false
	typed := []any{hc}
	if len(release.Values) > 0 {
		typed = append(typed, valuesOf(release))
	}
	var objects []map[string]any
	text, err := json.Marshal(typed)
	return objects, &local, errors.Join(err, utiljson.Unmarshal(text, &objects))
}

// valuesOf has the lowest priority, so that the child's own overrides beat it.
func valuesOf(release *fleet.Release) *appsapi.Globalization {
	values, _ := json.Marshal(release.Values) // a decoded value can be encoded
	g := &appsapi.Globalization{
		TypeMeta:   metav1.TypeMeta{APIVersion: appsapi.GroupVersion.String(), Kind: appsapi.KindGlobalization},
		ObjectMeta: metav1.ObjectMeta{Name: valuesName(release.Chart)},
	}
	g.Spec.OverrideSpec = appsapi.OverrideSpec{
		OverridePolicy: appsapi.ApplyNow, Priority: new(int32(0)),
		Feed:      &appsapi.Feed{APIVersion: appsapi.GroupVersion.String(), Kind: appsapi.KindHelmChart, Namespace: release.Chart.Namespace, Name: release.Chart.Name},
		Overrides: []appsapi.OverrideEntry{{Name: "values", Type: appsapi.HelmType, Value: string(values)}},
	}
	return g
}

func valuesName(hc appsapi.ObjectRef) string {
	return "parent-values-" + fleet.Hash(hc.Namespace, hc.Name)[:16]
}

// CheckSpec refuses the fields of the parent's Subscription that only the last hub could act on.
func CheckSpec(spec *appsapi.DescriptionSpec) error {
	switch {
	case len(spec.Shares) > 0:
		return errors.New("replicas cannot be divided between hubs; use schedulingStrategy: Replication here, and divide in the Subscription that the child is given")
	case len(spec.IgnoreFields) > 0:
		return errors.New("spec.ignoreFields has no effect in a child hub; move it to the Subscription that the child is given")
	}
	return nil
}

// Subscriptions names those that the parcel gives the child as its own.
func (p *Parcel) Subscriptions() (refs []appsapi.SubscriptionRef) {
	for _, item := range p.Items {
		if keyOf(item).isSubscription() {
			refs = append(refs, appsapi.SubscriptionRef{Namespace: item.Ref.Namespace, Name: item.Ref.Name})
		}
	}
	return refs
}

func (k Key) isSubscription() bool { return k.Own && k.Kind == appsapi.KindSubscription }
