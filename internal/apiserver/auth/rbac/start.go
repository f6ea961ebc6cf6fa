package rbac

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/auth/rbac/reconciliation"
)

// Start restores what is missing from the default roles and bindings, and then aggregates
// ClusterRoles until ctx ends. What an administrator has added to them stays. The informers must be running.
func (p *Policy) Start(ctx context.Context, log logr.Logger) error {
	api, roles, bindings := p.client.RbacV1(), defaultRoles(), defaultBindings()
	// At once, so that etcd can flush the writes together.
	var writes errgroup.Group
	for _, role := range roles {
		writes.Go(func() error {
			_, err := (&reconciliation.ReconcileRoleOptions{
				Role: reconciliation.ClusterRoleRuleOwner{ClusterRole: role}, Client: reconciliation.ClusterRoleModifier{Client: api.ClusterRoles()}, Confirm: true,
			}).Run()
			if err != nil {
				return fmt.Errorf("write ClusterRole %s: %w", role.Name, err)
			}
			return nil
		})
	}
	for _, b := range bindings {
		writes.Go(func() error {
			_, err := (&reconciliation.ReconcileRoleBindingOptions{
				RoleBinding: reconciliation.ClusterRoleBindingAdapter{ClusterRoleBinding: b}, Client: reconciliation.ClusterRoleBindingClientAdapter{Client: api.ClusterRoleBindings()}, Confirm: true,
			}).Run()
			if err != nil {
				return fmt.Errorf("write ClusterRoleBinding %s: %w", b.Name, err)
			}
			return nil
		})
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	// The first client must find the defaults in force. One that somebody has deleted since is no reason to fail.
	_ = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
		return holdsAll(p.clusterRoles, roles) && holdsAll(p.clusterBindings, bindings), nil
	})
	return p.startAggregating(ctx, log)
}

func holdsAll[T metav1.Object](informer cache.SharedIndexInformer, objects []T) bool {
	return !slices.ContainsFunc(objects, func(object T) bool {
		_, found, _ := informer.GetStore().GetByKey(object.GetName())
		return !found
	})
}
