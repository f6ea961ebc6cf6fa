package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/store"
)

// oneSubscription checks the arguments of a command on one Subscription.
func oneSubscription(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("name one Subscription; 'atoll status' lists them")
	}
	return nil
}

// subscriptionRef reads NAME or sub/NAME, which are in the namespace of -n, or NAMESPACE/NAME.
func (a *app) subscriptionRef(arg string) appsapi.SubscriptionRef {
	first, name, qualified := strings.Cut(arg, "/")
	switch {
	case !qualified:
		name = first
	case !slices.Contains([]string{"sub", "subs", "subscription", "subscriptions", "subscription." + appsapi.GroupVersion.Group}, strings.ToLower(first)):
		return appsapi.SubscriptionRef{Namespace: first, Name: name}
	}
	return appsapi.SubscriptionRef{Namespace: a.namespaceOrDefault(), Name: name}
}

// getSubscription says where else to look when there is none.
func getSubscription(ctx context.Context, hub client.Reader, ref appsapi.SubscriptionRef) (*appsapi.Subscription, error) {
	sub := &appsapi.Subscription{}
	err := hub.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, sub)
	if err == nil || client.IgnoreNotFound(err) != nil {
		return sub, err
	}
	advice := "'atoll status -A' lists them all"
	elsewhere, _ := store.List[*appsapi.Subscription](ctx, hub, &appsapi.SubscriptionList{}, client.MatchingFields{"metadata.name": ref.Name}) // only for advice
	if len(elsewhere) > 0 {
		advice = "did you mean -n " + elsewhere[0].Namespace + "?"
	}
	return nil, fmt.Errorf("there is no Subscription %s in namespace %s; %s", ref.Name, ref.Namespace, advice)
}

// annotateSubscription lets edit change a Subscription's annotations, and calls it again if another writer came between.
func annotateSubscription(ctx context.Context, hub client.Client, ref appsapi.SubscriptionRef, edit func(*appsapi.Subscription) error) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 20 // the hub writes the status often while a change spreads
	return retry.RetryOnConflict(backoff, func() error {
		sub, err := getSubscription(ctx, hub, ref)
		if err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(sub.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if sub.Annotations == nil {
			sub.Annotations = map[string]string{}
		}
		if err := edit(sub); err != nil {
			return err
		}
		return hub.Patch(ctx, sub, patch)
	})
}

func (a *app) warnIfSuspended(sub *appsapi.Subscription) {
	if sub.Spec.Suspend {
		a.warnf("Subscription %s is suspended, so nothing moves until spec.suspend is set to false", fleet.RefTo(sub))
	}
}
