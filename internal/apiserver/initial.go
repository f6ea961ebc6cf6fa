package apiserver

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func createInitial(ctx context.Context, env *Env, resources []Resource) error {
	ctx = request.WithNamespace(ctx, metav1.NamespaceNone)
	for _, r := range resources {
		for _, obj := range r.Initial {
			kind, err := kindOf(obj)
			if err != nil {
				return err
			}
			store, name := env.Store(schema.GroupResource{Group: kind.Group, Resource: r.Plural}), obj.(metav1.Object).GetName()
			// Reading first lets a server start on an etcd that is too full to take writes.
			if _, err = store.Get(ctx, name, &metav1.GetOptions{}); apierrors.IsNotFound(err) {
				_, err = store.Create(ctx, obj.DeepCopyObject(), nil, &metav1.CreateOptions{})
			}
			if err != nil && !apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("create %s %s: %w", kind.Kind, name, err)
			}
		}
	}
	return nil
}
