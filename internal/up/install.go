package up

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/store"
)

// settlingTime is how long after a kind is established the API server's library delays each create, so that other servers can catch up.
const settlingTime = 2 * time.Second

// install creates or upgrades Atoll's kinds. alone says that no other server shares the etcd.
func install(ctx context.Context, config *rest.Config, alone bool) error {
	objects, err := store.Installation()
	if err != nil {
		return err
	}
	client, err := store.Connect(config)
	if err != nil {
		return err
	}
	outcomes, err := store.Install(ctx, client, objects)
	if err != nil || !alone {
		return err
	}
	extensions, err := extensionsclient.NewForConfig(config)
	if err != nil {
		return err
	}
	var updates errgroup.Group
	for _, outcome := range outcomes {
		if outcome.Verb == change.Created && outcome.Ref.Group == extensionsv1.GroupName {
			updates.Go(func() error { return skipSettling(ctx, extensions.CustomResourceDefinitions(), outcome.Ref.Name) })
		}
	}
	return updates.Wait()
}

// skipSettling dates a new kind's Established condition back, as the library has no switch for the delay.
func skipSettling(ctx context.Context, crds extensionsclient.CustomResourceDefinitionInterface, name string) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		crd, err := crds.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		conditions := crd.Status.Conditions
		if i := slices.IndexFunc(conditions, isEstablished); i >= 0 {
			conditions[i].LastTransitionTime = metav1.NewTime(crd.CreationTimestamp.Add(-settlingTime))
			_, err = crds.UpdateStatus(ctx, crd, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("install %s: %w", name, err)
	}
	return nil
}

func isEstablished(c extensionsv1.CustomResourceDefinitionCondition) bool {
	return c.Type == extensionsv1.Established
}
