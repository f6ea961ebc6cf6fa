package rbac

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/component-helpers/auth/rbac/reconciliation"
)

// Start restores what is missing from the default roles and bindings, and then aggregates
// ClusterRoles until ctx ends. What an administrator has added to them stays.
func (p *Policy) Start(ctx context.Context, log logr.Logger) error {
	api := p.client.RbacV1()
	// At once, so that etcd can flush the writes together.
	var writes errgroup.Group
	for _, role := range defaultRoles() {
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
	for _, b := range defaultBindings() {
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
	return p.startAggregating(ctx, log)
}
