package gateway

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	x509request "k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/tunnel"
)

// memoLife is how long an answer of the hub's API server is reused. It keeps its own for as long.
const memoLife = 10 * time.Second

// clientAuthority is where kube-apiserver publishes the CA of its users' certificates.
var clientAuthority = client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "extension-apiserver-authentication"}

// reviewer leaves it to the hub's API server to say who somebody is, and what they may reach.
type reviewer struct {
	hub          client.Client
	certificates authenticator.Request
	users        *memo[user.Info]
	rights       *memo[bool]
	authorities  *memo[*x509.CertPool]
}

func newReviewer(hub client.Client, options Options) *reviewer {
	life := min(memoLife, options.Recheck)
	return &reviewer{
		hub: hub, certificates: options.Certificates,
		users: newMemo[user.Info](life), rights: newMemo[bool](life), authorities: newMemo[*x509.CertPool](life),
	}
}

func unanswered(question string, err error) refusal {
	return tunnel.Refusal(http.StatusServiceUnavailable, "the gateway cannot ask the hub's API server %s: %v", question, err)
}

// authenticate tries the certificate and then the token, as an API server does.
func (r *reviewer) authenticate(request *http.Request) (user.Info, refusal) {
	token := bearerToken(request.Header)
	if len(request.TLS.PeerCertificates) > 0 {
		if who, refused := r.byCertificate(request); refused == nil || token == "" {
			return who, refused
		}
	}
	return r.byToken(request.Context(), token)
}

func bearerToken(header http.Header) string {
	if scheme, token, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func (r *reviewer) byToken(ctx context.Context, token string) (user.Info, refusal) {
	if token == "" {
		return nil, tunnel.Refusal(http.StatusUnauthorized, "the request has no credential; the gateway takes a token or a client certificate that the hub accepts")
	}
	digest := sha256.Sum256([]byte(token))
	who, err := r.users.get(ctx, string(digest[:]), func(ctx context.Context) (user.Info, bool, error) {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
		if err := r.hub.Create(ctx, review); err != nil || !review.Status.Authenticated {
			return nil, false, err
		}
		found := review.Status.User
		who := &user.DefaultInfo{Name: found.Username, UID: found.UID, Groups: found.Groups, Extra: map[string][]string{}}
		for key, values := range found.Extra {
			who.Extra[key] = values
		}
		return who, true, nil
	})
	switch {
	case err != nil:
		return nil, unanswered("whose token this is", err)
	case who == nil:
		return nil, tunnel.Refusal(http.StatusUnauthorized, "the hub does not accept the token: it has expired, was revoked, or is another cluster's")
	}
	return who, nil
}

func (r *reviewer) byCertificate(request *http.Request) (user.Info, refusal) {
	verifier := r.certificates
	if verifier == nil {
		roots, err := r.authorities.get(request.Context(), "", r.readClientAuthority)
		if err != nil {
			return nil, unanswered("which certificates it accepts", err)
		}
		if roots == nil {
			return nil, tunnel.Refusal(http.StatusUnauthorized, "the hub publishes no CA for client certificates in ConfigMap %s; use a token", clientAuthority)
		}
		options := x509request.DefaultVerifyOptions()
		options.Roots = roots
		verifier = x509request.New(options, x509request.CommonNameUserConversion)
	}
	answer, ok, err := group.NewAuthenticatedGroupAdder(verifier).AuthenticateRequest(request)
	if err == nil && !ok {
		err = fmt.Errorf("%q names no user", request.TLS.PeerCertificates[0].Subject)
	}
	if err != nil {
		return nil, tunnel.Refusal(http.StatusUnauthorized, "the hub does not accept the client certificate: %v", err)
	}
	return answer.User, nil
}

// readClientAuthority returns nil if there is none. Verifying against that would trust the system's roots.
func (r *reviewer) readClientAuthority(ctx context.Context) (*x509.CertPool, bool, error) {
	var published corev1.ConfigMap
	err := client.IgnoreNotFound(r.hub.Get(ctx, clientAuthority, &published))
	if roots := x509.NewCertPool(); roots.AppendCertsFromPEM([]byte(published.Data["client-ca-file"])) {
		return roots, true, nil
	}
	return nil, true, err
}

func (r *reviewer) authorize(ctx context.Context, who user.Info, namespace, cluster string) refusal {
	spec := authorizationv1.SubjectAccessReviewSpec{
		User: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "access", Group: clustersapi.GroupVersion.Group, Resource: "managedclusters", Subresource: "proxy", Namespace: namespace, Name: cluster,
		},
	}
	for key, values := range who.GetExtra() {
		spec.Extra[key] = values
	}
	question, _ := json.Marshal(spec) // strings always can be
	allowed, err := r.rights.get(ctx, string(question), func(ctx context.Context) (bool, bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: spec}
		err := r.hub.Create(ctx, review)
		return review.Status.Allowed, review.Status.Allowed, err
	})
	switch {
	case err != nil:
		return unanswered("who may reach the cluster", err)
	case !allowed:
		return tunnel.Refusal(http.StatusForbidden, "user %q may not reach cluster %s through the hub; that takes ClusterRole %s, bound in the cluster's namespace on the hub",
			who.GetName(), cluster, clustersapi.RoleClusterAccess)
	}
	return nil
}
