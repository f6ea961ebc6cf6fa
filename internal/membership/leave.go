package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/store"
)

// ErrNotMember means that a hub has no trace of a cluster.
var ErrNotMember = errors.New("not a member of this hub")

// LeaveRequest describes a cluster to remove.
type LeaveRequest struct {
	Name string
	// Namespace is needed only to choose between clusters of one name.
	Namespace string
	// DeleteWorkloads has the hub remove what it delivered first, and waits for that.
	DeleteWorkloads bool
	// Force goes on when that removal is not confirmed.
	Force bool
	// Timeout bounds the wait. Zero means no bound.
	Timeout time.Duration
	// Progress, if set, is told what is awaited whenever that changes.
	Progress func(awaited []string)
}

// Left is the outcome of Leave.
type Left struct {
	Namespace string
	// Abandoned names the Subscriptions whose objects stay in the cluster, unmanaged.
	Abandoned []string
	// Localizations counts those that were kept in the namespace.
	Localizations int
	// HadAgent is set when the member has an agent that is now of no use.
	HadAgent bool
	Warnings []string
}

// Leave removes a member. It can be repeated after an interruption.
func Leave(ctx context.Context, hub client.Client, request LeaveRequest) (*Left, error) {
	exit, err := OpenExit(ctx, hub)
	if err != nil {
		return nil, err
	}
	return exit.Leave(ctx, request)
}

// Exit lets many clusters leave, also at once, after one reading of who is a member.
type Exit struct {
	hub   client.Client
	known roster
}

// OpenExit reads the members.
func OpenExit(ctx context.Context, hub client.Client) (*Exit, error) {
	known, err := readRosterWithAgents(ctx, hub)
	return &Exit{hub, known}, err
}

// Leave removes one member.
func (e *Exit) Leave(ctx context.Context, request LeaveRequest) (*Left, error) {
	hub, known := e.hub, e.known
	seats := slices.DeleteFunc(known.seatsOf(request.Name), func(s seat) bool { return request.Namespace != "" && s.namespace != request.Namespace })
	if len(seats) == 0 {
		return nil, fmt.Errorf("cluster %q is %w; 'atoll clusters' lists the members", request.Name, ErrNotMember)
	}
	if len(seats) > 1 {
		return nil, ambiguous(request.Name, seats)
	}
	s := seats[0]
	left := &Left{Namespace: s.namespace, HadAgent: s.agent != nil}
	switch {
	case request.DeleteWorkloads && s.cluster == nil:
		left.Warnings = append(left.Warnings, "the ManagedCluster was already deleted, so no more workloads can be; any that remain keep running")
	case request.DeleteWorkloads && !s.borrowed:
		if err := evacuate(ctx, hub, s.cluster, request); err != nil {
			return nil, err
		}
	case s.cluster != nil && fleet.NewCluster(s.cluster).Evacuating:
		left.Warnings = append(left.Warnings, "the cluster was being evacuated, so some of its workloads may be gone")
	}
	if err := remove(ctx, hub, s, left); err != nil {
		return nil, fmt.Errorf("%w; run the command again to finish", err)
	}
	return left, nil
}

// remove deletes the ManagedCluster first, which stops delivery, and the credential last, by which a second run finds the rest.
func remove(ctx context.Context, hub client.Client, s seat, left *Left) error {
	if !s.borrowed {
		if err := takeStock(ctx, hub, left); err != nil {
			return err
		}
	}
	if s.cluster != nil {
		if err := hub.Delete(ctx, s.cluster, client.Preconditions{UID: &s.cluster.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete the ManagedCluster: %w", err)
		}
	}
	if !s.borrowed {
		if err := deleteDeliveries(ctx, hub, s); err != nil {
			return err
		}
	}
	if s.agent != nil {
		if err := dismiss(ctx, hub, s.namespace); err != nil {
			return err
		}
	}
	if s.credential == nil {
		return nil
	}
	return endCredential(ctx, hub, s, left)
}

// deleteDeliveries deletes a seat's Descriptions and their payloads, and the charts that were copied for its agent.
func deleteDeliveries(ctx context.Context, hub client.Writer, s seat) error {
	in := client.InNamespace(s.namespace)
	if err := hub.DeleteAllOf(ctx, &appsapi.Description{}, in); err != nil {
		return fmt.Errorf("delete the Descriptions: %w", err)
	}
	kinds := []string{appsapi.KindDescription}
	if s.agent != nil {
		kinds = append(kinds, appsapi.KindHelmChart)
	}
	for _, kind := range kinds {
		if err := hub.DeleteAllOf(ctx, &corev1.Secret{}, in, client.MatchingLabels{appsapi.LabelPayloadOf: kind}); err != nil {
			return fmt.Errorf("delete the payload Secrets: %w", err)
		}
	}
	return nil
}

// endCredential only warns of an account that it cannot delete, since a member that is gone must be able to leave.
func endCredential(ctx context.Context, hub client.Writer, s seat, left *Left) error {
	credential, err := ParseCredential(s.credential)
	if err == nil && !s.twin {
		err = credential.revoke(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		account := cmp.Or(identityIn(s.credential).Account, "NAME")
		left.Warnings = append(left.Warnings, fmt.Sprintf("Atoll's account in the member could not be deleted (%v); %s", err, deleteAccountByHand(account)))
	}
	if err := hub.Delete(ctx, s.credential, client.Preconditions{UID: &s.credential.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete the credential: %w", err)
	}
	return nil
}

func takeStock(ctx context.Context, hub client.Reader, left *Left) error {
	descriptions, err := store.List[*appsapi.Description](ctx, hub, &appsapi.DescriptionList{}, client.InNamespace(left.Namespace))
	if err != nil {
		return fmt.Errorf("list the Descriptions: %w", err)
	}
	for _, description := range descriptions {
		left.Abandoned = append(left.Abandoned, description.Spec.Subscription.String())
	}
	localizations, err := store.List[*appsapi.Localization](ctx, hub, &appsapi.LocalizationList{}, client.InNamespace(left.Namespace))
	if err != nil {
		return fmt.Errorf("list the Localizations: %w", err)
	}
	left.Localizations = len(localizations)
	return nil
}
