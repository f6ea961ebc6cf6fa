package builtin

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

// podPart is what the subresources of pods share.
type podPart struct{ pods *registry.Store }

func (podPart) Destroy() {}

// change rewrites a pod as no client may, in one transaction.
func (p podPart) change(ctx context.Context, name string, expected storage.Preconditions, dryRun bool, edit func(*corev1.Pod) error) error {
	key, err := p.pods.KeyFunc(ctx, name)
	if err != nil {
		return err
	}
	update := storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) { return obj, edit(as[corev1.Pod](obj)) })
	if err := p.pods.Storage.GuaranteedUpdate(ctx, key, &corev1.Pod{}, false, &expected, update, dryRun, nil); err != nil {
		return storageerrors.InterpretUpdateError(err, corev1.Resource("pods"), name)
	}
	return nil
}

// accept checks a request that is posted to a pod.
func accept(ctx context.Context, name string, obj runtime.Object, validate rest.ValidateObjectFunc) error {
	if named := obj.(metav1.Object).GetName(); named != name {
		return apierrors.NewBadRequest(fmt.Sprintf("the request is sent to pod %q, but names %q", name, named))
	}
	if validate == nil {
		return nil
	}
	return validate(ctx, obj.DeepCopyObject())
}

func created() *metav1.Status {
	return &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}
}

// binder serves pods/binding, through which a scheduler gives a pod its node.
type binder struct{ podPart }

func newBinder(_ *apiserver.Env, pods *registry.Store) rest.Storage { return binder{podPart{pods}} }

func (binder) New() runtime.Object { return &corev1.Binding{} }

// PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate keeps the UID that tells the pod from a namesake.
func (binder) PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate() bool { return true }

func (b binder) Create(ctx context.Context, name string, obj runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	if err := accept(ctx, name, obj, validate); err != nil {
		return nil, err
	}
	binding := as[corev1.Binding](obj)
	var c check
	c.required(path("target", "name"), binding.Target.Name)
	oneOf(&c, path("target", "kind"), binding.Target.Kind, "Node", "")
	if len(c.errs) > 0 {
		return nil, apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Binding").GroupKind(), name, c.errs)
	}
	var expected storage.Preconditions
	if binding.UID != "" {
		expected.UID = &binding.UID
	}
	if binding.ResourceVersion != "" {
		expected.ResourceVersion = &binding.ResourceVersion
	}
	err := b.change(ctx, name, expected, len(options.DryRun) > 0, func(pod *corev1.Pod) error {
		if err := bind(pod, binding); err != nil {
			return apierrors.NewConflict(corev1.Resource("pods/binding"), name, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return created(), nil
}

func bind(pod *corev1.Pod, binding *corev1.Binding) error {
	switch {
	case pod.DeletionTimestamp != nil:
		return errors.New("the pod is being deleted")
	case pod.Spec.NodeName != "":
		return fmt.Errorf("the pod is on node %s already", pod.Spec.NodeName)
	case len(pod.Spec.SchedulingGates) > 0:
		return errors.New("the pod still has scheduling gates")
	}
	pod.Spec.NodeName, pod.Status.NominatedNodeName = binding.Target.Name, ""
	for key, value := range binding.Annotations {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
	}
	setCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
	return nil
}
