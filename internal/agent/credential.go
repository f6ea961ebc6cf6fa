package agent

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/bootstrap"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/probe"
)

// The keys that an agent's Secret has beside a membership.Credential's. They are stored, so they must never change.
const (
	keyPrivate   = "private-key"
	keyNamespace = "cluster-namespace"
	keyTicket    = "bootstrap-token-id"
)

// rejoinPatience is how long a cluster that has a credential goes without delivery for the sake of a new token.
const rejoinPatience = 20 * time.Second

// credential is what an agent keeps in its member. Until the cluster has joined, it has only a key.
type credential struct {
	membership.Credential
	key bootstrap.PrivateKey
	// namespace is the cluster's on the hub, and ticket the ID of the token that it joined with.
	namespace, ticket string
}

func (c credential) joined() bool { return c.namespace != "" }

// obtainCredential joins only with a token that this cluster has not joined with, so a cluster that has left stays out.
func (a *Agent) obtainCredential(ctx context.Context, self probe.Answer) (credential, error) {
	held, err := a.loadCredential(ctx, self.ClusterID)
	if err != nil {
		return held, err
	}
	switch invitation := a.Invitation; {
	case invitation == nil && !held.joined():
		return held, fmt.Errorf("cluster %s has not joined yet, so it needs --bootstrap-kubeconfig; 'atoll token create' prints one", a.Name)
	case invitation == nil:
	case invitation.ID == held.ticket:
		if held.Endpoint != invitation.Hub { // the file was edited, as when the hub has moved
			held.Endpoint = invitation.Hub
			err = a.saveCredential(ctx, held)
		}
	case !held.joined() || held.ClusterName != a.Name:
		return a.join(ctx, self, held.key)
	default:
		attempt, cancel := context.WithTimeout(ctx, rejoinPatience)
		defer cancel()
		fresh, joinErr := a.join(attempt, self, held.key)
		if joinErr == nil {
			return fresh, nil
		}
		a.Log.Error(joinErr, "Cannot join with the new token; going on with the stored credential")
	}
	if held.ClusterName != a.Name {
		return held, fmt.Errorf("this cluster has already joined as %s; pass --name %[1]s, or run 'atoll leave %[1]s' on the hub and join with a new token", held.ClusterName)
	}
	return held, err
}

// loadCredential stores a new key before it is used, so that a crash while joining costs no token.
func (a *Agent) loadCredential(ctx context.Context, clusterID string) (credential, error) {
	var secret *corev1.Secret
	err := a.insist(ctx, func() (err error) {
		secret, err = a.prober.Client.Secrets(membership.AccountNamespace).Get(ctx, manifests.CredentialSecret, metav1.GetOptions{})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return credential{}, fmt.Errorf("read the agent's credential from the member: %w", err)
	}
	if err == nil {
		held, err := parseCredential(secret)
		if err != nil {
			return held, fmt.Errorf("the member's Secret %s/%s cannot be used: %w; delete it, and join with a token from 'atoll token create --cluster %s'", secret.Namespace, secret.Name, err, a.Name)
		}
		if !held.joined() || held.ClusterID == clusterID {
			return held, nil
		}
		a.Log.Info("The stored credential is another cluster's, as after restoring its backup here; it is not used", "owner", held.ClusterName)
	}
	held := credential{key: bootstrap.NewPrivateKey()}
	return held, a.saveCredential(ctx, held)
}

func parseCredential(secret *corev1.Secret) (held credential, err error) {
	if copy(held.key[:], secret.Data[keyPrivate]) != bootstrap.KeySize {
		return held, fmt.Errorf("it has no key %s", keyPrivate)
	}
	if held.namespace, held.ticket = string(secret.Data[keyNamespace]), string(secret.Data[keyTicket]); held.joined() {
		held.Credential, err = membership.ParseCredential(secret)
	}
	return held, err
}

func (a *Agent) saveCredential(ctx context.Context, held credential) error {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: manifests.CredentialSecret, Labels: map[string]string{"app.kubernetes.io/name": "atoll"}},
		Type:       membership.CredentialType, Data: map[string][]byte{keyPrivate: held.key[:]},
	}
	if held.joined() {
		held.Store(secret)
		secret.Data[keyNamespace], secret.Data[keyTicket] = []byte(held.namespace), []byte(held.ticket)
	}
	secrets := a.prober.Client.Secrets(membership.AccountNamespace)
	err := a.insist(ctx, func() error {
		ctx := context.WithoutCancel(ctx) // a credential that was granted is worth the probe's timeout
		_, err := secrets.Update(ctx, secret, metav1.UpdateOptions{})
		if apierrors.IsNotFound(err) {
			_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("store the agent's credential in the member: %w", err)
	}
	return nil
}
