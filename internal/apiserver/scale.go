package apiserver

import (
	"context"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// scaleStorage serves /scale.
type scaleStorage struct {
	store *registry.Store
	entry entry
}

func (scaleStorage) New() runtime.Object { return &autoscalingv1.Scale{} }
func (scaleStorage) Destroy()            {}

func (scaleStorage) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return autoscalingv1.SchemeGroupVersion.WithKind("Scale")
}

func (s scaleStorage) scaleOf(obj runtime.Object) *autoscalingv1.Scale {
	parent := obj.(metav1.Object)
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{
		Name: parent.GetName(), Namespace: parent.GetNamespace(), UID: parent.GetUID(),
		ResourceVersion: parent.GetResourceVersion(), CreationTimestamp: parent.GetCreationTimestamp(),
	}}
	scale.Spec, scale.Status = s.entry.Scale.Get(obj)
	return scale
}

func (s scaleStorage) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := s.store.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return s.scaleOf(obj), nil
}

func (s scaleStorage) Update(ctx context.Context, name string, update rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	validate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	validateParent := func(ctx context.Context, obj, old runtime.Object) error {
		return validate(ctx, s.scaleOf(obj), s.scaleOf(old))
	}
	obj, _, err := s.store.Update(ctx, name, scaleUpdate{update, s}, nil, validateParent, false, options)
	if err != nil {
		return nil, false, err
	}
	return s.scaleOf(obj), false, nil
}

// scaleUpdate turns an update of the Scale into one of its parent, with the ownership of spec.replicas.
type scaleUpdate struct {
	rest.UpdatedObjectInfo
	storage scaleStorage
}

func (u scaleUpdate) UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error) {
	e := u.storage.entry
	replicas := managedfields.ResourcePathMappings{}
	for _, version := range e.versions {
		replicas[version.String()] = fieldpath.MakePathOrDie("spec", "replicas")
	}
	owners := managedfields.NewScaleHandler(old.(metav1.Object).GetManagedFields(), e.kind.GroupVersion(), replicas)

	before := u.storage.scaleOf(old)
	var err error
	if before.ManagedFields, err = owners.ToSubresource(); err != nil {
		return nil, err
	}
	updated, err := u.UpdatedObjectInfo.UpdatedObject(ctx, before)
	if err != nil {
		return nil, err
	}
	after := updated.(*autoscalingv1.Scale)
	if errs := validation.ValidateNonnegativeField(int64(after.Spec.Replicas), field.NewPath("spec", "replicas")); len(errs) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: autoscalingv1.GroupName, Kind: "Scale"}, after.Name, errs)
	}
	managed, err := owners.ToParent(after.ManagedFields)
	if err != nil {
		return nil, err
	}
	obj := old.DeepCopyObject()
	e.Scale.Set(obj, after.Spec.Replicas)
	obj.(metav1.Object).SetResourceVersion(after.ResourceVersion)
	obj.(metav1.Object).SetManagedFields(managed)
	return obj, nil
}
