package bootstrap

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/store"
)

// shortestLife is the least that an API server grants. The hub enforces an earlier end by itself.
const shortestLife = 10 * time.Minute

// Create makes a token, and returns it with its text. The hub's API server may grant less time than is asked for.
func Create(ctx context.Context, hub client.Client, grant Grant, life time.Duration) (_ Token, text string, err error) {
	r := &Record{Token: Token{ID: strings.ToLower(rand.Text()[:10]), Grant: grant, Expires: time.Now().Add(life).Truncate(time.Second)}}
	secret := emptySecret(r.ID)
	if err = r.Store(secret); err == nil {
		err = hub.Create(ctx, secret)
	}
	if err != nil {
		return Token{}, "", explainAbsence(fmt.Errorf("store the token: %w", err))
	}
	defer func() {
		if err != nil { // without its key the Secret grants nothing, and it goes when it expires
			_ = hub.Delete(context.WithoutCancel(ctx), secret)
		}
	}()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: clustersapi.BootstrapAccount}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(max(life, shortestLife).Seconds()) + 1),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: secret.Name, UID: secret.UID},
	}}
	if err := hub.SubResource("token").Create(ctx, account, request); err != nil {
		return Token{}, "", explainAbsence(fmt.Errorf("request the token: %w", err))
	}
	if granted := request.Status.ExpirationTimestamp.Time; granted.Before(r.Expires) {
		r.Expires = granted
	}
	r.Key = keyOf(request.Status.Token)
	if err = r.Store(secret); err == nil {
		err = hub.Update(ctx, secret)
	}
	if err != nil {
		return Token{}, "", fmt.Errorf("store the token: %w", err)
	}
	return r.Token, request.Status.Token, nil
}

func explainAbsence(err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w; this cluster is no hub, or one of an earlier release: run 'atoll install'", err)
	}
	return err
}

func emptySecret(id string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: clustersapi.AgentsNamespace, Name: SecretName(id)}}
}

// List returns the tokens that this release can read, the first to expire first.
func List(ctx context.Context, hub client.Reader) ([]Token, error) {
	secrets, err := store.List[*corev1.Secret](ctx, hub, &corev1.SecretList{}, client.InNamespace(clustersapi.AgentsNamespace))
	if err != nil {
		return nil, fmt.Errorf("list the tokens: %w", err)
	}
	tokens := []Token{}
	for _, secret := range secrets {
		if r, err := Parse(secret); err == nil {
			tokens = append(tokens, r.Token)
		}
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Or(a.Expires.Compare(b.Expires), cmp.Compare(a.ID, b.ID)) })
	return tokens, nil
}

// ErrUnknown means that a hub has no token with an ID.
var ErrUnknown = errors.New("the hub has no such token; 'atoll token list' shows their IDs")

// Revoke ends a token at once. The clusters that joined with it stay.
func Revoke(ctx context.Context, hub client.Writer, id string) error {
	err := hub.Delete(ctx, emptySecret(id))
	if apierrors.IsNotFound(err) {
		return ErrUnknown
	}
	return err
}
