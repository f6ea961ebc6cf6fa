package apiserver

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// statusStrategy lets a write change the status and the annotations, as controllers expect, and nothing else.
type statusStrategy struct{ strategy }

func (statusStrategy) AllowCreateOnUpdate(context.Context) bool { return false }

func (statusStrategy) PrepareForUpdate(_ context.Context, obj, old runtime.Object) {
	for _, f := range specFields(obj) {
		fieldOf(obj, f.Name).Set(fieldOf(old, f.Name))
	}
	next, previous := obj.(metav1.Object), old.(metav1.Object)
	next.SetLabels(previous.GetLabels())
	next.SetFinalizers(previous.GetFinalizers())
	next.SetOwnerReferences(previous.GetOwnerReferences())
}

func (s statusStrategy) ValidateUpdate(_ context.Context, obj, old runtime.Object) field.ErrorList {
	if s.entry.ValidateStatus == nil {
		return nil
	}
	return s.entry.ValidateStatus(obj, old)
}

func (s statusStrategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	var paths []fieldpath.Path
	for _, name := range []string{"labels", "finalizers", "ownerReferences"} {
		paths = append(paths, fieldpath.MakePathOrDie("metadata", name))
	}
	for _, f := range specFields(s.entry.Object) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		paths = append(paths, fieldpath.MakePathOrDie(name))
	}
	return s.inEveryVersion(paths...)
}

type partStrategy interface {
	rest.RESTUpdateStrategy
	rest.ResetFieldsStrategy
}

// part is a subresource that reads the whole object and writes some of it.
type part struct {
	rest.TableConvertor
	rest.ResetFieldsStrategy
	rest.Getter
	store *registry.Store
}

func newPart(parent *registry.Store, rules partStrategy) part {
	store := *parent
	store.UpdateStrategy, store.ResetFieldsStrategy = rules, rules
	return part{&store, &store, &store, &store}
}

func (p part) New() runtime.Object { return p.store.New() }

// Destroy leaves the storage to the parent.
func (part) Destroy() {}

// Update never creates, even for an apply.
func (p part) Update(ctx context.Context, name string, update rest.UpdatedObjectInfo, createValidation rest.ValidateObjectFunc,
	updateValidation rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	return p.store.Update(ctx, name, update, createValidation, updateValidation, false, options)
}
