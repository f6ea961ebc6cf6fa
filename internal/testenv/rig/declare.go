package rig

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// DeclareCluster adds a cluster in pull mode whose agent never comes, and its namespace.
func DeclareCluster(ctx context.Context, hub client.Writer, name string, labels map[string]string) error {
	namespace := fleet.DefaultClusterNamespace(name)
	if err := hub.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
		return err
	}
	return hub.Create(ctx, &clustersapi.ManagedCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels},
		Spec:       clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Pull},
	})
}
