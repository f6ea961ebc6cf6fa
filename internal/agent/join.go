package agent

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/bootstrap"
	"github.com/atoll-fleet/atoll/internal/membership"
	"github.com/atoll-fleet/atoll/internal/probe"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/wake"
	"github.com/atoll-fleet/atoll/internal/wire"
)

// join asks until the hub answers, or until it is clear that it never will.
func (a *Agent) join(ctx context.Context, self probe.Answer, key bootstrap.PrivateKey) (credential, error) {
	invitation := a.Invitation
	hub, err := connect(invitation.Hub, func() string { return invitation.Text })
	if err != nil {
		return credential{}, fmt.Errorf("the bootstrap kubeconfig: %w", err)
	}
	defer hub.connections.CloseAll()
	request := &clustersapi.ClusterRegistrationRequest{
		ObjectMeta: metav1.ObjectMeta{Name: strings.ToLower(rand.Text())},
		Spec:       clustersapi.ClusterRegistrationRequestSpec{ClusterName: a.Name, ClusterID: self.ClusterID, SyncMode: clustersapi.Pull, Simulated: self.Simulated},
	}
	if a.Tunnel {
		request.Spec.SyncMode = clustersapi.Dual
	}
	invitation.Sign(&request.Spec, key)
	answer, err := a.awaitAnswer(ctx, hub, request)
	if err != nil {
		return credential{}, err
	}
	if answer.Result != clustersapi.Approved {
		return credential{}, fmt.Errorf("the hub refuses cluster %s: %s", a.Name, wire.Plain(answer.ErrorMessage))
	}
	held := credential{key: key, namespace: answer.DedicatedNamespace, ticket: invitation.ID}
	held.Identity = membership.Identity{ClusterName: a.Name, ClusterID: self.ClusterID, Account: clustersapi.AgentAccount, Endpoint: invitation.Hub}
	if held.Token, err = key.Open(answer.Credential, time.Now()); err != nil {
		return credential{}, err
	}
	a.Log.Info("Joined the hub", "cluster", a.Name, "token", invitation.ID)
	return held, a.saveCredential(ctx, held)
}

func (a *Agent) awaitAnswer(ctx context.Context, hub client.Client, request *clustersapi.ClusterRegistrationRequest) (*clustersapi.ClusterRegistrationRequestStatus, error) {
	const quietTime = 10 * time.Second
	began, told, sent, failures := time.Now(), false, false, 0
	for pause := 20 * time.Millisecond; ; {
		current := request.DeepCopy()
		attempt, cancel := context.WithTimeout(ctx, hubTimeout)
		var err error
		if sent {
			err = hub.Get(attempt, client.ObjectKeyFromObject(request), current)
			sent = !apierrors.IsNotFound(err) // the answer was missed, and has been deleted
		} else {
			err = client.IgnoreAlreadyExists(hub.Create(attempt, current))
			sent = err == nil
		}
		cancel()
		switch lasting := lastingCause(err, a.Invitation, time.Now()); {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("the hub at %s has not answered the request to join", a.Invitation.Hub.Server)
		case lasting != nil:
			return nil, lasting
		case err != nil:
			if failures++; failures == 1 || failures%20 == 0 {
				a.Log.Error(err, "Cannot ask the hub to join; will keep trying", "hub", a.Invitation.Hub.Server)
			}
			pause = backOff(failures, longestPause)
		case current.Status.Result != "":
			return &current.Status, nil
		default:
			if !told && time.Since(began) > quietTime {
				told = true
				a.Log.Info("The request to join has no answer yet; if this lasts, check that the hub's controllers run")
			}
			// The longer it has taken, the more agents are waiting too.
			pause = min(2*pause, max(time.Second, time.Since(began)/4), longestPause/2)
		}
		wake.Sleep(ctx, pause)
	}
}

// lastingCause explains an error that trying again will not cure, and returns nil for any other.
func lastingCause(err error, invitation *bootstrap.Invitation, now time.Time) error {
	server := invitation.Hub.Server
	switch unverified, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
	case untrusted:
		return fmt.Errorf("the server at %s is not the hub that the bootstrap kubeconfig pins, so the token was not sent (%w); check the address, or run 'atoll token create' with the right --server", server, unverified.Err)
	case apierrors.IsUnauthorized(err) && now.After(invitation.Expires):
		return bootstrap.Expired(invitation.ID, invitation.Expires)
	case apierrors.IsUnauthorized(err):
		return bootstrap.Revoked(invitation.ID)
	case apierrors.IsForbidden(err), errors.Is(err, store.ErrNotInstalled):
		return fmt.Errorf("%s does not let agents ask to join (%s); run 'atoll install' there", server, err.Error())
	case apierrors.IsInvalid(err):
		return fmt.Errorf("the hub refuses the request to join: %w", err)
	}
	return nil
}
