package membership

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// RequestAgentToken makes a new token for the agent in a namespace. Earlier ones stay valid until they expire.
func RequestAgentToken(ctx context.Context, hub client.Client, namespace string) (Token, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(agentTokenLifetime.Seconds()))}}
	if err := hub.SubResource("token").Create(ctx, emptyAgentAccount(namespace), request); err != nil {
		return Token{}, fmt.Errorf("request a token for ServiceAccount %s/%s: %w", namespace, clustersapi.AgentAccount, err)
	}
	now, life := time.Now(), agentTokenLifetime
	if granted := request.Spec.ExpirationSeconds; granted != nil { // a duration holds whatever the two clocks say
		life = time.Duration(*granted) * time.Second
	}
	return Token{Value: request.Status.Token, Issued: now, Expires: now.Add(life)}, nil
}

// dismiss takes an agent's rights at once, and deletes its account last, by which a second run finds the rest.
func dismiss(ctx context.Context, hub client.Writer, namespace string) error {
	for _, object := range []client.Object{emptyAgentBinding(namespace), emptyAgentLease(namespace), emptyAgentAccount(namespace)} {
		if err := hub.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("revoke the agent's credential: %w", err)
		}
	}
	return nil
}

func agentMeta(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: clustersapi.AgentAccount}
}

func emptyAgentAccount(namespace string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: agentMeta(namespace)}
}

func emptyAgentBinding(namespace string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{ObjectMeta: agentMeta(namespace)}
}

func emptyAgentLease(namespace string) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: agentMeta(namespace)}
}
