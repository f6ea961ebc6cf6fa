package membership

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Refresh gives the hub a member's present address, and a new token if the last one has expired. Unlike Join,
// it leaves the ManagedCluster alone, and does not bring back a cluster that has left. It tells whether the cluster is a member.
func Refresh(ctx context.Context, hub client.Client, member kubernetes.Interface, address *rest.Config) (isMember bool, _ error) {
	endpoint, err := EndpointOf(address)
	if err != nil {
		return false, err
	}
	id, err := Identify(ctx, member)
	if err != nil {
		return false, err
	}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		known, err := readRoster(ctx, hub)
		if err != nil {
			return err
		}
		for _, secret := range known.credentials {
			if identityIn(secret).ClusterID != id {
				continue
			}
			isMember = true
			if err := refresh(ctx, hub, member, secret, endpoint); err != nil {
				return fmt.Errorf("refresh Secret %s/%s: %w", secret.Namespace, secret.Name, err)
			}
		}
		return nil
	})
	return isMember, err
}

func refresh(ctx context.Context, hub client.Writer, member kubernetes.Interface, secret *corev1.Secret, endpoint Endpoint) error {
	stored, err := ParseCredential(secret)
	if err != nil {
		return err
	}
	fresh := stored
	fresh.Endpoint = endpoint
	if time.Until(stored.Token.Expires) < time.Hour { // the hub renews any that lasts longer
		if fresh.Token, err = RequestToken(ctx, member.CoreV1(), stored.Account); err != nil {
			return err
		}
	}
	if fresh == stored {
		return nil
	}
	fresh.Store(secret)
	return hub.Update(ctx, secret)
}
