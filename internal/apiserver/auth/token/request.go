package token

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

// A token's lifetime in seconds, as Kubernetes limits it.
const (
	defaultSeconds int64 = 3600
	minSeconds     int64 = 600
	maxSeconds     int64 = 1 << 32
)

// Subresource is serviceaccounts/token.
func (s *Service) Subresource() apiserver.Subresource {
	return apiserver.Subresource{Name: "token", Storage: func(*apiserver.Env, *registry.Store) rest.Storage { return requests{s} }}
}

type requests struct{ service *Service }

func requestKind() schema.GroupVersionKind {
	return authenticationv1.SchemeGroupVersion.WithKind("TokenRequest")
}

func (requests) New() runtime.Object                                          { return &authenticationv1.TokenRequest{} }
func (requests) Destroy()                                                     {}
func (requests) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind { return requestKind() }

func (r requests) Create(ctx context.Context, name string, object runtime.Object, admit rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	asked := object.(*authenticationv1.TokenRequest)
	if asked.Name != "" && asked.Name != name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the request is named %q, but was sent to ServiceAccount %q", asked.Name, name))
	}
	if admit != nil {
		if err := admit(ctx, object); err != nil {
			return nil, err
		}
	}
	return r.service.Issue(ctx, request.NamespaceValue(ctx), name, asked.Spec)
}

// Issue makes a token for an account. Its errors are those of the Kubernetes API.
func (s *Service) Issue(ctx context.Context, namespace, name string, spec authenticationv1.TokenRequestSpec) (*authenticationv1.TokenRequest, error) {
	if len(spec.Audiences) == 0 {
		spec.Audiences = []string{Audience}
	}
	if spec.ExpirationSeconds == nil {
		spec.ExpirationSeconds = ptr.To(defaultSeconds)
	}
	if problems := validate(spec); len(problems) > 0 {
		return nil, apierrors.NewInvalid(requestKind().GroupKind(), name, problems)
	}
	bound := binding{Namespace: namespace}
	var err error
	if bound.Account, err = s.accounts.refer(ctx, "serviceaccounts", namespace, name, ""); err != nil {
		return nil, err
	}
	if ref := spec.BoundObjectRef; ref != nil {
		secret, err := s.secrets.refer(ctx, "secrets", namespace, ref.Name, ref.UID)
		if err != nil {
			return nil, err
		}
		bound.Secret = &secret
	}

	now := s.clock.Now().Truncate(time.Second)
	expires := now.Add(time.Duration(*spec.ExpirationSeconds) * time.Second)
	text, err := jwt.NewWithClaims(jwt.SigningMethodES256, claims{Bound: bound, RegisteredClaims: jwt.RegisteredClaims{
		ID: uuid.NewString(), Issuer: Audience, Subject: serviceaccount.MakeUsername(namespace, name), Audience: spec.Audiences,
		IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(expires),
	}}).SignedString(s.key())
	if err != nil {
		return nil, fmt.Errorf("sign a token: %w", err)
	}
	return &authenticationv1.TokenRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, CreationTimestamp: metav1.NewTime(now)},
		Spec:       spec,
		Status:     authenticationv1.TokenRequestStatus{Token: text, ExpirationTimestamp: metav1.NewTime(expires)},
	}, nil
}

func validate(spec authenticationv1.TokenRequestSpec) (problems field.ErrorList) {
	path := field.NewPath("spec")
	if seconds := *spec.ExpirationSeconds; seconds < minSeconds || seconds > maxSeconds {
		problems = append(problems, field.Invalid(path.Child("expirationSeconds"), seconds, "must be between 10 minutes and 2^32 seconds"))
	}
	if ref := spec.BoundObjectRef; ref != nil {
		path := path.Child("boundObjectRef")
		if ref.Kind != "Secret" {
			problems = append(problems, field.NotSupported(path.Child("kind"), ref.Kind, []string{"Secret"}))
		}
		if ref.APIVersion != "v1" {
			problems = append(problems, field.NotSupported(path.Child("apiVersion"), ref.APIVersion, []string{"v1"}))
		}
		if ref.Name == "" || len(content.IsPathSegmentName(ref.Name)) > 0 {
			problems = append(problems, field.Invalid(path.Child("name"), ref.Name, "must name a Secret in the account's namespace"))
		}
	}
	return problems
}

// refer looks up what a new token is to be bound to. If uid is set, the object must have it.
func (o *objects) refer(ctx context.Context, resource, namespace, name string, uid types.UID) (reference, error) {
	object, err := o.get(ctx, namespace, name)
	switch {
	case err != nil:
		return reference{}, err
	case object.GetDeletionTimestamp() != nil:
		return reference{}, apierrors.NewConflict(corev1.Resource(resource), name, errors.New("it is being deleted, so no token can be bound to it"))
	case uid != "" && uid != object.GetUID():
		return reference{}, apierrors.NewConflict(corev1.Resource(resource), name, fmt.Errorf("its UID is %s, not %s; it may have been made anew", object.GetUID(), uid))
	}
	return reference{name, object.GetUID()}, nil
}
