package apiserver

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"
	"k8s.io/apiserver/pkg/util/dryrun"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// systemNamespaces always exist.
func systemNamespaces() []string { return []string{metav1.NamespaceDefault, metav1.NamespaceSystem} }

func createSystemNamespaces(ctx context.Context, client kubernetes.Interface) error {
	for _, name := range systemNamespaces() {
		// Reading first lets a server start on an etcd that is too full to take writes.
		_, err := client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("create namespace %s: %w", name, err)
		}
	}
	return nil
}

// asNamespaces gives every namespace the finalizer that keeps it until a controller has emptied it. Only /finalize takes that away.
func asNamespaces(r Resource) Resource {
	r.HasStatus = true
	r.ValidateName = validation.ValidateNamespaceName
	r.Fields = func(obj runtime.Object) fields.Set {
		return fields.Set{"status.phase": string(obj.(*corev1.Namespace).Status.Phase)}
	}
	r.Default = labelWithName
	r.PrepareForCreate = func(_ context.Context, obj runtime.Object) {
		labelWithName(obj) // a generated name is known only now
		namespace := obj.(*corev1.Namespace)
		namespace.Status.Phase = corev1.NamespaceActive
		if !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
			namespace.Spec.Finalizers = append(namespace.Spec.Finalizers, corev1.FinalizerKubernetes)
		}
	}
	r.PrepareForUpdate = func(_ context.Context, obj, old runtime.Object) {
		obj.(*corev1.Namespace).Spec.Finalizers = old.(*corev1.Namespace).Spec.Finalizers
	}
	r.Subresources = append(slices.Clone(r.Subresources), Subresource{Name: "finalize", Storage: func(_ *Env, parent *registry.Store) rest.Storage {
		return newPart(parent, finalizeStrategy{parent.UpdateStrategy.(strategy)})
	}})
	return r
}

func labelWithName(obj runtime.Object) {
	if namespace := obj.(*corev1.Namespace); namespace.Name != "" {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, namespace.Name)
	}
}

func isFinalized(_ context.Context, _ string, obj, _ runtime.Object) bool {
	return len(obj.(*corev1.Namespace).Spec.Finalizers) == 0
}

type finalizeStrategy struct{ strategy }

func (finalizeStrategy) PrepareForUpdate(_ context.Context, obj, old runtime.Object) {
	obj.(*corev1.Namespace).Status = old.(*corev1.Namespace).Status
}

// namespaces serves every verb but deletecollection, which would pass Delete by.
type namespaces struct {
	namespaceVerbs
	aliases
	store *registry.Store
}

type namespaceVerbs interface {
	rest.Storage
	rest.Scoper
	rest.SingularNameProvider
	rest.Getter
	rest.Lister
	rest.Watcher
	rest.CreaterUpdater
	GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set
}

// Delete only marks a namespace as Terminating while its spec has finalizers.
func (n namespaces) Delete(ctx context.Context, name string, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	key, err := n.store.KeyFunc(ctx, name)
	if err != nil {
		return nil, false, err
	}
	if options == nil {
		options = &metav1.DeleteOptions{}
	}
	var preconditions storage.Preconditions
	if p := options.Preconditions; p != nil {
		preconditions = storage.Preconditions{UID: p.UID, ResourceVersion: p.ResourceVersion}
	}
	mark := storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
		if err := validate(ctx, obj); err != nil {
			return nil, err
		}
		markTerminating(obj.(*corev1.Namespace), options.PropagationPolicy)
		return obj, nil
	})
	marked := &corev1.Namespace{}
	if err := n.store.Storage.GuaranteedUpdate(ctx, key, marked, false, &preconditions, mark, dryrun.IsDryRun(options.DryRun), nil); err != nil {
		return nil, false, storageerrors.InterpretDeleteError(err, n.store.DefaultQualifiedResource, name)
	}
	if len(marked.Spec.Finalizers) > 0 {
		return marked, false, nil
	}
	remove := *options
	remove.Preconditions = metav1.NewUIDPreconditions(string(marked.UID))
	return n.store.Delete(ctx, name, validate, &remove)
}

func markTerminating(namespace *corev1.Namespace, policy *metav1.DeletionPropagation) {
	if namespace.DeletionTimestamp != nil {
		return
	}
	namespace.DeletionTimestamp = new(metav1.Now())
	namespace.Status.Phase = corev1.NamespaceTerminating
	if policy == nil {
		return
	}
	finalizer := map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
		metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
	}[*policy]
	if finalizer != "" && !slices.Contains(namespace.Finalizers, finalizer) {
		namespace.Finalizers = append(namespace.Finalizers, finalizer)
	}
}
