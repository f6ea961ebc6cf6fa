// Package token issues and verifies ServiceAccount tokens.
package token

import (
	"context"
	"crypto/ecdsa"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
)

const (
	// Audience is that of a token for the API server itself, and also the issuer of all.
	Audience = "https://kubernetes.default.svc"

	// trustFor is how long a token is accepted without another look at its account. It is Kubernetes'
	// figure, and clients count on it: an account can delete itself and then its binding.
	trustFor = 10 * time.Second
	// remembered leaves room for ten thousand agents, each with an old and a new token.
	remembered = 1 << 15
)

// ErrRevoked means that what a token is bound to has been deleted.
var ErrRevoked = errors.New("the token has been revoked")

// claims are laid out as Kubernetes' are, for tools that look inside a token.
type claims struct {
	jwt.RegisteredClaims
	Bound binding `json:"kubernetes.io"`
}

type binding struct {
	Namespace string     `json:"namespace"`
	Account   reference  `json:"serviceaccount"`
	Secret    *reference `json:"secret,omitempty"`
}

type reference struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// verified is a token whose signature is good.
type verified struct {
	claims
	signer  *ecdsa.PublicKey
	checked atomic.Pointer[time.Time]
	revoked atomic.Bool
}

// Service is an authenticator.Token for the tokens that its Subresource issues.
type Service struct {
	key               func() *ecdsa.PrivateKey
	clock             clock.PassiveClock
	accounts, secrets *objects
	verified          *lru.Cache
}

// New returns a service that signs with key, and reads accounts and Secrets through client.
func New(key func() *ecdsa.PrivateKey, client kubernetes.Interface, clock clock.PassiveClock) *Service {
	return &Service{key: key, clock: clock, accounts: newAccounts(client), secrets: newSecrets(client), verified: lru.New(remembered)}
}

// Run keeps the service's caches until ctx ends. Without it, every check asks the server.
func (s *Service) Run(ctx context.Context) {
	go s.secrets.run(ctx)
	s.accounts.run(ctx)
}

// AuthenticateToken accepts a token for one of the context's audiences, or for the API server if it names none.
func (s *Service) AuthenticateToken(ctx context.Context, text string) (*authenticator.Response, bool, error) {
	token, err := s.verify(text)
	if err != nil {
		return nil, false, err
	}
	now := s.clock.Now()
	// The start is not checked: a token from a server whose clock is ahead must work at once.
	if !now.Before(token.ExpiresAt.Time) {
		return nil, false, fmt.Errorf("the token of %s expired at %s", token.Subject, token.ExpiresAt.UTC().Format(time.RFC3339))
	}
	wanted, _ := authenticator.AudiencesFrom(ctx)
	if len(wanted) == 0 {
		wanted = authenticator.Audiences{Audience}
	}
	audiences := wanted.Intersect(authenticator.Audiences(token.Audience))
	if len(audiences) == 0 {
		return nil, false, fmt.Errorf("the token of %s is for the audiences %q, not %q", token.Subject, token.Audience, wanted)
	}
	if err := s.checkBinding(ctx, token, now); err != nil {
		return nil, false, fmt.Errorf("%s: %w", token.Subject, err)
	}
	who := serviceaccount.ServiceAccountInfo{
		Namespace: token.Bound.Namespace, Name: token.Bound.Account.Name, UID: string(token.Bound.Account.UID),
		CredentialID: "JTI=" + token.ID,
	}
	return &authenticator.Response{User: who.UserInfo(), Audiences: audiences}, true, nil
}

// verify checks a signature once. Only good tokens are remembered, so strangers cannot crowd them out.
func (s *Service) verify(text string) (*verified, error) {
	signer, digest := &s.key().PublicKey, sha256.Sum256([]byte(text))
	if known, ok := s.verified.Get(digest); ok {
		if token := known.(*verified); token.signer == signer || token.signer.Equal(signer) {
			return token, nil
		}
	}
	token := &verified{signer: signer}
	_, err := jwt.ParseWithClaims(text, &token.claims, func(*jwt.Token) (any, error) { return signer, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodES256.Name}), jwt.WithStrictDecoding(), jwt.WithoutClaimsValidation())
	if err != nil {
		return nil, err
	}
	if token.ExpiresAt == nil {
		return nil, errors.New("the token has no expiry")
	}
	s.verified.Add(digest, token)
	return token, nil
}

func (s *Service) checkBinding(ctx context.Context, token *verified, now time.Time) error {
	if token.revoked.Load() {
		return ErrRevoked
	}
	if checked := token.checked.Load(); checked != nil && now.Sub(*checked).Abs() < trustFor {
		return nil
	}
	bound := token.Bound
	alive, err := s.accounts.alive(ctx, bound.Namespace, bound.Account)
	if alive && bound.Secret != nil {
		alive, err = s.secrets.alive(ctx, bound.Namespace, *bound.Secret)
	}
	switch {
	case err != nil:
		return err
	case !alive:
		token.revoked.Store(true) // a UID never comes back
		return ErrRevoked
	}
	token.checked.Store(&now)
	return nil
}
