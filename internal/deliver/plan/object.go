// Package plan holds delivery's decisions as pure functions: what is sent, in which order, who owns
// an object, what may be deleted, and what is reported.
package plan

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// What Atoll leaves in a member. These are stored, so they must never change.
const (
	// FieldManager is Atoll's name in managedFields.
	FieldManager = "atoll"
	// LabelManagedBy, with the value ManagedByAtoll, is on every delivered object.
	LabelManagedBy = appsapi.LabelManagedBy
	ManagedByAtoll = "atoll"
	// AnnotationOwner holds NAMESPACE/NAME of the Subscription that an object belongs to.
	AnnotationOwner = appsapi.AnnotationOwner
	// SystemNamespace holds the inventories.
	SystemNamespace = "atoll-system"
)

// Kinds with rules of their own.
var (
	NamespaceKind  = schema.GroupKind{Kind: "Namespace"}
	CRDKind        = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	AutoscalerKind = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	jobKind        = schema.GroupKind{Group: "batch", Kind: "Job"}
)

// KindOf returns the group and kind of an object.
func KindOf(ref appsapi.ObjectRef) schema.GroupKind {
	return schema.GroupKind{Group: ref.Group, Kind: ref.Kind}
}

// Object is what is remembered of a rendered object. Its content is read again when it has to be sent.
type Object struct {
	// Ref is as written, which for a custom kind may be with the wrong scope.
	Ref     appsapi.ObjectRef
	Version string
	// Digest leaves out the namespace, so that it does not depend on how the scope was written.
	Digest string
	// Ignored lists those of the ignoreFields that the object has.
	Ignored []string
	// Prune is the value of appsapi.AnnotationPrune.
	Prune    string
	Recreate bool
	// Divided is set if its replica count is a share.
	Divided bool
	// Defines is the kind that a CustomResourceDefinition adds.
	Defines schema.GroupKind
	// Labels are remembered only for a Namespace.
	Labels map[string]string
	// Release is zero for an object of the payload. Position is its place there, or in the release's manifest.
	Release  appsapi.ObjectRef
	Position int
	// Replace has an update replace the object whole.
	Replace bool
}

// Index lists a Description's objects, in the order of its payload.
type Index struct {
	Objects  []Object
	Releases []Release
	byName   map[appsapi.ObjectRef][]int
}

// NewIndex describes objects that went through Normalize.
func NewIndex(objects []map[string]any, ignoreFields []string) (*Index, error) {
	index := &Index{Objects: make([]Object, len(objects)), byName: make(map[appsapi.ObjectRef][]int, len(objects))}
	for i, content := range objects {
		ref, err := fleet.RefOf(content)
		if err != nil {
			return nil, fmt.Errorf("object %d of the payload: %w", i+1, err)
		}
		u := unstructured.Unstructured{Object: content}
		u.SetNamespace("")
		encoded, err := json.Marshal(content)
		u.SetNamespace(ref.Namespace)
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", ref, err)
		}
		object := Object{
			Ref: ref, Version: u.GroupVersionKind().Version, Digest: fleet.Hash(string(encoded)),
			Prune: pruneOf(content), Position: i,
			Recreate: annotation(content, appsapi.AnnotationRecreate) == "true",
			Defines:  definedKind(ref, content),
		}
		if KindOf(ref) == NamespaceKind {
			object.Labels = u.GetLabels()
		}
		for _, pointer := range IgnoredPointers(ref, ignoreFields) {
			if _, found := lookup(content, tokens(pointer)); found {
				object.Ignored = append(object.Ignored, pointer)
			}
		}
		index.Objects[i] = object
		ref.Namespace = ""
		index.byName[ref] = append(index.byName[ref], i)
	}
	return index, nil
}

// With returns an index that also has those objects of a release which this one lacks.
func (x *Index) With(manifest *Index, release *Release) *Index {
	joined := &Index{Objects: slices.Clone(x.Objects), Releases: x.Releases, byName: maps.Clone(x.byName)}
	for _, object := range manifest.Objects {
		key := object.Ref
		if joined.Find(key) == nil {
			key.Namespace, object.Replace = "", release.Spec.Force
			joined.byName[key] = append(slices.Clip(joined.byName[key]), len(joined.Objects))
			joined.Objects = append(joined.Objects, object)
		}
	}
	return joined
}

// Release returns the release that ref names, or nil. A nil index has none.
func (x *Index) Release(ref appsapi.ObjectRef) *Release {
	for i := 0; x != nil && i < len(x.Releases); i++ {
		if x.Releases[i].Ref == ref {
			return &x.Releases[i]
		}
	}
	return nil
}

// Find returns the object that stands for ref in the member, or nil.
func (x *Index) Find(ref appsapi.ObjectRef) *Object {
	key := ref
	key.Namespace = ""
	for _, i := range x.byName[key] {
		if Means(x.Objects[i].Ref, ref) {
			return &x.Objects[i]
		}
	}
	return nil
}

// Scope gives a reference the namespace that its kind turned out to need.
func Scope(written appsapi.ObjectRef, namespaced bool) appsapi.ObjectRef {
	switch {
	case !namespaced:
		written.Namespace = ""
	case written.Namespace == "":
		written.Namespace = "default"
	}
	return written
}

// Means tells whether a reference as written stands for an object in the member.
func Means(written, actual appsapi.ObjectRef) bool {
	return Scope(written, actual.Namespace != "") == actual
}

// Normalize changes a rendered object, in place, so that it claims only fields which the server stores
// as sent and which no other controller is meant to fill.
func Normalize(content map[string]any) {
	dropServerFields(content)
	kind := (&unstructured.Unstructured{Object: content}).GroupVersionKind().GroupKind()
	switch kind.String() {
	case "Secret":
		foldStringData(content)
	case "ClusterRole.rbac.authorization.k8s.io":
		if content["aggregationRule"] != nil {
			delete(content, "rules")
		}
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		webhooks, _ := content["webhooks"].([]any)
		for _, webhook := range webhooks {
			dropPlaceholderBundle(webhook, "clientConfig")
		}
	case CRDKind.String():
		dropPlaceholderBundle(content, "spec", "conversion", "webhook", "clientConfig")
	case "APIService.apiregistration.k8s.io":
		dropPlaceholderBundle(content, "spec")
	}
}

// Mark adds Atoll's label and annotation to an object, in place.
func Mark(object *unstructured.Unstructured, owner string) {
	dropServerFields(object.Object)
	store(object.Object, []string{"metadata", "labels", LabelManagedBy}, ManagedByAtoll)
	store(object.Object, []string{"metadata", "annotations", AnnotationOwner}, owner)
}

func dropServerFields(content map[string]any) {
	delete(content, "status")
	metadata, _ := content["metadata"].(map[string]any)
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink",
	} {
		delete(metadata, field)
	}
}

// The server never stores stringData, so whoever applies it owns none of the data.
func foldStringData(secret map[string]any) {
	values, _ := secret["stringData"].(map[string]any)
	for key, value := range values {
		if text, ok := value.(string); ok || value == nil {
			store(secret, []string{"data", key}, base64.StdEncoding.EncodeToString([]byte(text)))
			delete(values, key)
		}
	}
	if values != nil && len(values) == 0 {
		delete(secret, "stringData")
	}
}

func dropPlaceholderBundle(root any, path ...string) {
	const encodedNewline = "Cg==" // what kubebuilder wrote for a bundle that is injected later
	value, _ := lookup(root, path)
	parent, _ := value.(map[string]any)
	if bundle := parent["caBundle"]; bundle == nil || bundle == "" || bundle == encodedNewline {
		delete(parent, "caBundle")
	}
}

func definedKind(ref appsapi.ObjectRef, content map[string]any) schema.GroupKind {
	if KindOf(ref) != CRDKind {
		return schema.GroupKind{}
	}
	return DefinedKind(content)
}

// DefinedKind returns the kind that a CustomResourceDefinition adds.
func DefinedKind(content map[string]any) schema.GroupKind {
	return schema.GroupKind{Group: text(content, "spec", "group"), Kind: text(content, "spec", "names", "kind")}
}

// IgnoredPointers adapts a Subscription's ignoreFields to a normalized object.
func IgnoredPointers(ref appsapi.ObjectRef, ignoreFields []string) []string {
	if !fleet.IsSecret(ref) {
		return ignoreFields
	}
	pointers := make([]string, len(ignoreFields))
	for i, pointer := range ignoreFields {
		if pointers[i] = pointer; within(pointer, "/stringData") {
			pointers[i] = "/data" + strings.TrimPrefix(pointer, "/stringData")
		}
	}
	return pointers
}

func annotation(content map[string]any, key string) string {
	return text(content, "metadata", "annotations", key)
}

func text(content map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(content, path...)
	return value
}
