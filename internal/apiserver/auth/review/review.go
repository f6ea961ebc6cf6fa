// Package review serves the resources by which a client asks who somebody is and what they may do. None is stored.
package review

import (
	"context"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/auth/rbac"
)

// Resources returns the reviews of authentication.k8s.io and authorization.k8s.io.
func Resources(policy *rbac.Policy, tokens authenticator.Token) []apiserver.Resource {
	r := reviewer{policy, tokens}
	return []apiserver.Resource{
		resource(r.token, false),
		resource(self, false),
		resource(r.access, false),
		resource(r.localAccess, true),
		resource(r.selfAccess, false),
		resource(r.selfRules, false),
	}
}

type reviewer struct {
	policy *rbac.Policy
	tokens authenticator.Token
}

// resource serves the kind T. answer fills in the status of a review that caller sent.
func resource[T any](answer func(ctx context.Context, caller user.Info, review *T) error, namespaced bool) apiserver.Resource {
	s := storage[T]{answer, namespaced}
	return apiserver.Resource{Object: s.New(), Plural: s.GetSingularName() + "s", Namespaced: namespaced, Storage: func(*apiserver.Env) rest.Storage { return s }}
}

type storage[T any] struct {
	answer     func(context.Context, user.Info, *T) error
	namespaced bool
}

func (storage[T]) New() runtime.Object     { return any(new(T)).(runtime.Object) }
func (storage[T]) Destroy()                {}
func (s storage[T]) NamespaceScoped() bool { return s.namespaced }
func (storage[T]) GetSingularName() string { return strings.ToLower(reflect.TypeFor[T]().Name()) }

func (s storage[T]) Create(ctx context.Context, object runtime.Object, admit rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	caller, ok := request.UserFrom(ctx)
	if !ok {
		return nil, apierrors.NewUnauthorized("the request has no user")
	}
	if admit != nil {
		if err := admit(ctx, object); err != nil {
			return nil, err
		}
	}
	if err := s.answer(ctx, caller, any(object).(*T)); err != nil {
		return nil, err
	}
	return object, nil
}
