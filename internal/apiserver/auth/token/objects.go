package token

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// objects tells whether objects of one kind exist. It watches the kind only once a token depends on it, and keeps no content.
type objects struct {
	get      getter
	informer cache.SharedIndexInformer
	wanted   chan struct{}
	want     sync.Once
}

type getter func(ctx context.Context, namespace, name string) (metav1.Object, error)

func newAccounts(client kubernetes.Interface) *objects {
	return newObjects(coreinformers.NewServiceAccountInformer(client, metav1.NamespaceAll, 0, nil),
		func(ctx context.Context, namespace, name string) (metav1.Object, error) {
			return client.CoreV1().ServiceAccounts(namespace).Get(ctx, name, metav1.GetOptions{})
		})
}

func newSecrets(client kubernetes.Interface) *objects {
	return newObjects(coreinformers.NewSecretInformer(client, metav1.NamespaceAll, 0, nil),
		func(ctx context.Context, namespace, name string) (metav1.Object, error) {
			return client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		})
}

func newObjects(informer cache.SharedIndexInformer, get getter) *objects {
	_ = informer.SetTransform(identityOnly) // it fails only once the informer runs
	return &objects{get: get, informer: informer, wanted: make(chan struct{})}
}

func identityOnly(item any) (any, error) {
	object, ok := item.(metav1.Object)
	if !ok {
		return item, nil
	}
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		ResourceVersion: object.GetResourceVersion(), DeletionTimestamp: object.GetDeletionTimestamp(),
	}}, nil
}

func (o *objects) run(ctx context.Context) {
	select {
	case <-o.wanted:
		o.informer.RunWithContext(ctx)
	case <-ctx.Done():
	}
}

// alive reports whether the object exists and is not being deleted. The cache is believed only if
// it says yes, since it may not have heard of a new object.
func (o *objects) alive(ctx context.Context, namespace string, ref reference) (bool, error) {
	o.want.Do(func() { close(o.wanted) })
	matches := func(object metav1.Object) bool {
		return object.GetUID() == ref.UID && object.GetDeletionTimestamp() == nil
	}
	if cached, found, _ := o.informer.GetStore().GetByKey(namespace + "/" + ref.Name); found && matches(cached.(metav1.Object)) {
		return true, nil
	}
	object, err := o.get(ctx, namespace, ref.Name)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && matches(object), err
}
