package auth

import (
	"context"
	"crypto/ecdsa"
	"crypto/tls"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/union"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/auth/rbac"
	"github.com/atoll-fleet/atoll/internal/apiserver/auth/review"
	"github.com/atoll-fleet/atoll/internal/apiserver/auth/token"
)

// Access is the value for apiserver.Config.Access, of one server. That must serve ServiceAccounts, Secrets and RBAC's four kinds.
func (a *Authority) Access(env *apiserver.Env) (apiserver.Access, error) {
	policy, err := rbac.New(env.Client, env.Informers)
	if err != nil {
		return apiserver.Access{}, err
	}
	tokens := token.New(func() *ecdsa.PrivateKey { return a.state.Load().Token }, env.Client, a.options.Clock)
	return apiserver.Access{
		Certificate:   func() (*tls.Certificate, error) { return a.state.Load().serving, nil },
		Authenticator: group.NewAuthenticatedGroupAdder(union.New(authenticator.RequestFunc(a.ByCertificate), bearertoken.New(tokens))),
		Audiences:     authenticator.Audiences{token.Audience},
		Authorizer:    authorizer.AuthorizerFunc(policy.Authorize),
		Admission:     policy.EscalationCheck(),
		Resources:     review.Resources(policy, tokens),
		Subresources:  map[schema.GroupResource][]apiserver.Subresource{corev1.Resource("serviceaccounts"): {tokens.Subresource()}},
		Prepare: func(ctx context.Context) error {
			go a.keepCurrent(ctx)
			go tokens.Run(ctx)
			return policy.Start(ctx, a.options.Log)
		},
	}, nil
}

// ByCertificate names the user of a request's client certificate.
func (a *Authority) ByCertificate(request *http.Request) (*authenticator.Response, bool, error) {
	if request.TLS == nil || len(request.TLS.PeerCertificates) == 0 {
		return nil, false, nil
	}
	// This runs for each request, so a revocation also reaches connections that are open.
	who, err := a.state.Load().VerifyClient(request.TLS.PeerCertificates[0], a.options.Clock.Now())
	if err != nil {
		return nil, false, err
	}
	return &authenticator.Response{User: who}, true, nil
}
