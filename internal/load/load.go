// Package load reads templates and Atoll's own objects from files, and checks them without a server.
package load

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

const (
	// MaxInput bounds the bytes of all files together.
	MaxInput = 256 << 20
	// MaxObject bounds one object, as JSON. An API server takes no larger request.
	MaxObject = 3 << 20
)

// Options say what to load.
type Options struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths     []string
	Recursive bool
	// Kustomize is a folder whose kustomization is built.
	Kustomize string
	// Namespace is for namespaced objects that name none. Empty means "default".
	Namespace string
	Stdin     io.Reader
	// AsTemplate makes templates of Atoll's kinds too, except a HelmChart whose chart is a file.
	AsTemplate bool
	// CRDs give the scope of custom kinds that the input does not define. Other templates among them are passed over.
	CRDs []*fleet.Template
}

// Object is one object of the input, with its namespace settled and without what a server sets.
type Object struct {
	Ref     appsapi.ObjectRef
	Content map[string]any
	// Source is where it was written, such as "app.yaml:12".
	Source string
	// Template is nil for Atoll's kinds, and Typed for templates.
	Template *fleet.Template
	Typed    runtime.Object
	// ManifestName is set if the template came wrapped in a Manifest.
	ManifestName string
	// Chart is set for a HelmChart whose archive is in the input.
	Chart *chart.Local
	// StatedNamespace is the namespace as written, before any default.
	StatedNamespace string
}

// Set is a sound input.
type Set struct {
	// Objects are in the order in which they were read, each once.
	Objects  []*Object
	Warnings []string
}

// Load reads and checks the input. Its error is Problems, which lists everything that is wrong.
func Load(options Options) (*Set, error) {
	options.Namespace = cmp.Or(options.Namespace, metav1.NamespaceDefault)
	l := &loader{Options: options, room: MaxInput, visited: map[string]bool{}, parts: map[string]*corev1.Secret{}}
	if len(validation.IsDNS1123Label(l.Namespace)) > 0 {
		l.fail("--namespace", "%q %s", l.Namespace, labelNameRule)
		return nil, l.problems
	}
	for _, path := range l.Paths {
		l.readPath(path)
	}
	l.warnOfSubfolders()
	if l.Kustomize != "" {
		l.build(l.Kustomize)
	}
	set, err := l.finish()
	if err == nil && len(set.Objects) == 0 {
		l.fail(strings.Join(l.sources, ", "), "the input holds no objects")
		return nil, l.problems
	}
	return set, err
}

// finish checks what was read as a whole.
func (l *loader) finish() (*Set, error) {
	l.openPayloads()
	l.bindCharts()
	l.scopeCustomKinds()
	l.encodeTemplates()
	l.dropDuplicates()
	l.checkMembers()
	if len(l.problems) > 0 {
		return nil, l.problems
	}
	return &Set{Objects: l.objects, Warnings: l.warnings}, nil
}

type loader struct {
	Options
	report
	// room is what is left of MaxInput.
	room    int64
	visited map[string]bool
	sources []string
	// subfolders were passed over for want of Recursive.
	subfolders []string
	objects    []*Object
	charts     []*localChart
	// sealed Manifests wait for their parts, which may come later in the input.
	sealed []sealedManifest
	parts  map[string]*corev1.Secret
}

// State returns the input as plain values.
func (s *Set) State() fleet.State {
	var state fleet.State
	var clusters []*clustersapi.ManagedCluster
	addOverride := func(override fleet.Override, source string) {
		override.Source = source
		state.Overrides = append(state.Overrides, override)
	}
	for _, object := range s.Objects {
		switch typed := object.Typed.(type) {
		case nil:
			state.Templates = append(state.Templates, object.Template)
		case *appsapi.HelmChart:
			t, _ := fleet.NewChart(typed, object.Source, nil) // Load has encoded it
			state.Templates = append(state.Templates, t)
		case *appsapi.Subscription:
			state.Subscriptions = append(state.Subscriptions, typed)
		case *appsapi.Globalization:
			addOverride(fleet.FromGlobalization(typed), object.Source)
		case *appsapi.Localization:
			addOverride(fleet.FromLocalization(typed), object.Source)
		case *clustersapi.ManagedCluster:
			clusters = append(clusters, typed)
		}
	}
	state.Clusters, _ = fleet.Members(clusters) // Load has refused any that are rejected
	return state
}

func (l *loader) scopeCustomKinds() {
	namespaced := map[schema.GroupKind]bool{}
	learn := func(ref appsapi.ObjectRef, crd map[string]any) {
		if scope := stringAt(crd, "spec", "scope"); ref.Group == "apiextensions.k8s.io" && ref.Kind == "CustomResourceDefinition" && scope != "" {
			namespaced[schema.GroupKind{Group: stringAt(crd, "spec", "group"), Kind: stringAt(crd, "spec", "names", "kind")}] = scope == "Namespaced"
		}
	}
	for _, crd := range l.CRDs {
		learn(crd.Ref, crd.Object)
	}
	for _, object := range l.objects {
		learn(object.Ref, object.Content)
	}
	for _, object := range l.objects {
		if is, known := namespaced[schema.GroupKind{Group: object.Ref.Group, Kind: object.Ref.Kind}]; known && object.Typed == nil {
			object.setScope(is, l.Namespace)
		}
	}
}

func (o *Object) setScope(namespaced bool, fallback string) {
	if metadata := mapAt(o.Content, "metadata"); namespaced {
		o.StatedNamespace, o.Ref.Namespace = o.Ref.Namespace, cmp.Or(o.Ref.Namespace, fallback)
		metadata["namespace"] = o.Ref.Namespace
	} else {
		o.Ref.Namespace = ""
		delete(metadata, "namespace")
	}
}

func (l *loader) encodeTemplates() {
	for _, object := range l.objects {
		encoded, err := fleet.NewTemplate(object.Content, object.Source)
		switch {
		case err != nil:
			l.fail(object.Source, "%v", err)
		case len(encoded.JSON) > MaxObject:
			l.fail(object.Source, "%s: its %.1f MiB are over the limit of %d MiB for one object; split it", object.Ref, float64(len(encoded.JSON))/(1<<20), MaxObject>>20)
		case object.Typed == nil:
			object.Template = encoded
		}
	}
}

func (l *loader) dropDuplicates() {
	type identity struct {
		appsapi.ObjectRef
		template bool
	}
	first, manifests := map[identity]*Object{}, map[string]*Object{}
	var kept []*Object
	for _, object := range l.objects {
		id := identity{object.Ref, object.Typed == nil}
		if other, seen := first[id]; seen {
			if !reflect.DeepEqual(other.Content, object.Content) {
				l.fail(object.Source, "%s is also at %s, with different content; remove or rename one", object.Ref, other.Source)
			}
			continue
		}
		if other, seen := manifests[object.ManifestName]; seen && object.ManifestName != "" {
			l.fail(object.Source, "Manifest %s is also at %s, with another template; rename one", object.ManifestName, other.Source)
		}
		first[id], manifests[object.ManifestName] = object, object
		kept = append(kept, object)
	}
	l.objects = kept
}

func (l *loader) checkMembers() {
	var clusters []*clustersapi.ManagedCluster
	for _, object := range l.objects {
		if cluster, is := object.Typed.(*clustersapi.ManagedCluster); is {
			clusters = append(clusters, cluster)
		}
	}
	_, rejected := fleet.Members(clusters)
	for _, object := range l.objects {
		if _, is := object.Typed.(*clustersapi.ManagedCluster); is {
			if reason := rejected[fmt.Sprintf("%s/%s", object.Ref.Namespace, object.Ref.Name)]; reason != "" {
				l.fail(object.Source, "%s: %s", object.Ref, reason)
			}
		}
	}
}
