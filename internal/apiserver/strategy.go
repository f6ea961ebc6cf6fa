package apiserver

import (
	"context"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// strategy applies a Resource's rules to writes of the object itself.
type strategy struct {
	runtime.ObjectTyper
	entry entry
}

func (s strategy) NamespaceScoped() bool                    { return s.entry.Namespaced }
func (s strategy) AllowCreateOnUpdate(context.Context) bool { return s.entry.CreateOnUpdate }

func (strategy) AllowUnconditionalUpdate(context.Context) bool             { return true }
func (strategy) GenerateName(base string) string                           { return names.SimpleNameGenerator.GenerateName(base) }
func (strategy) Canonicalize(runtime.Object)                               {}
func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }

func (strategy) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string { return nil }

func (s strategy) PrepareForCreate(ctx context.Context, obj runtime.Object) {
	if s.entry.HasStatus && !s.entry.CreateWithStatus {
		fieldOf(obj, "Status").SetZero()
	}
	if s.entry.Generation {
		obj.(metav1.Object).SetGeneration(1)
	}
	if s.entry.PrepareForCreate != nil {
		s.entry.PrepareForCreate(ctx, obj)
	}
}

func (s strategy) PrepareForUpdate(ctx context.Context, obj, old runtime.Object) {
	if s.entry.HasStatus {
		fieldOf(obj, "Status").Set(fieldOf(old, "Status"))
	}
	if s.entry.PrepareForUpdate != nil {
		s.entry.PrepareForUpdate(ctx, obj, old)
	}
	if !s.entry.Generation {
		return
	}
	for _, f := range specFields(obj) {
		if !equality.Semantic.DeepEqual(fieldOf(obj, f.Name).Interface(), fieldOf(old, f.Name).Interface()) {
			obj.(metav1.Object).SetGeneration(old.(metav1.Object).GetGeneration() + 1)
		}
	}
}

// specFields are the top-level fields that say what is wanted: all but the type, the metadata and the status.
func specFields(obj runtime.Object) []reflect.StructField {
	var spec []reflect.StructField
	for f := range reflect.TypeOf(obj).Elem().Fields() {
		if !f.Anonymous && f.Name != "Status" {
			spec = append(spec, f)
		}
	}
	return spec
}

func (s strategy) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	validName := s.entry.ValidateName
	if validName == nil {
		validName = validation.NameIsDNSSubdomain
	}
	errs := validation.ValidateObjectMetaAccessor(obj.(metav1.Object), s.entry.Namespaced, validName, field.NewPath("metadata"))
	if s.entry.Validate != nil {
		errs = append(errs, s.entry.Validate(obj, nil)...)
	}
	return errs
}

// ValidateUpdate leaves the metadata to the library, which checks it on every update.
func (s strategy) ValidateUpdate(_ context.Context, obj, old runtime.Object) field.ErrorList {
	if s.entry.Validate == nil {
		return nil
	}
	return s.entry.Validate(obj, old)
}

func (s strategy) CheckGracefulDelete(_ context.Context, obj runtime.Object, options *metav1.DeleteOptions) bool {
	if s.entry.GracePeriod == nil {
		return false
	}
	options.GracePeriodSeconds = new(s.entry.GracePeriod(obj, options.GracePeriodSeconds))
	return true
}

func (s strategy) DefaultGarbageCollectionPolicy(context.Context) rest.GarbageCollectionPolicy {
	if s.entry.OrphanByDefault {
		return rest.OrphanDependents
	}
	return rest.DeleteDependents
}

func (s strategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	if !s.entry.HasStatus {
		return nil
	}
	return s.inEveryVersion(fieldpath.MakePathOrDie("status"))
}

func (s strategy) inEveryVersion(paths ...fieldpath.Path) map[fieldpath.APIVersion]*fieldpath.Set {
	sets := map[fieldpath.APIVersion]*fieldpath.Set{}
	for _, version := range s.entry.versions {
		sets[fieldpath.APIVersion(version.String())] = fieldpath.NewSet(paths...)
	}
	return sets
}

// attributes returns what selectors are matched against.
func (s strategy) attributes(obj runtime.Object) (labels.Set, fields.Set, error) {
	object := obj.(metav1.Object)
	selectable := fields.Set{"metadata.name": object.GetName(), "metadata.namespace": object.GetNamespace()}
	if s.entry.Fields != nil {
		maps.Copy(selectable, s.entry.Fields(obj))
	}
	return object.GetLabels(), selectable, nil
}
