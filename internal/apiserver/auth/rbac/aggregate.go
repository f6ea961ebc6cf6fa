package rbac

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// aggregationManager is the field manager that tools know from Kubernetes.
const aggregationManager = "clusterrole-aggregation-controller"

func aggregates(role *rbacv1.ClusterRole) bool {
	return role.AggregationRule != nil && len(role.AggregationRule.ClusterRoleSelectors) > 0
}

// gather returns the rules of the roles that an aggregating role selects, directly or through
// others. It never reads the rules of an aggregating role, so a cycle cannot keep a removed rule alive.
func gather(role *rbacv1.ClusterRole, all []*rbacv1.ClusterRole) (rules []rbacv1.PolicyRule) {
	seen := map[string]bool{role.Name: true}
	for queue := []*rbacv1.ClusterRole{role}; len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; aggregates(next) {
			for _, selected := range selectedBy(next.AggregationRule, all) {
				if !seen[selected.Name] {
					seen[selected.Name] = true
					queue = append(queue, selected)
				}
			}
			continue
		}
		for _, rule := range queue[0].Rules {
			if !slices.ContainsFunc(rules, func(have rbacv1.PolicyRule) bool { return sameRule(have, rule) }) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

func sameRule(a, b rbacv1.PolicyRule) bool {
	return slices.Equal(a.Verbs, b.Verbs) && slices.Equal(a.APIGroups, b.APIGroups) && slices.Equal(a.Resources, b.Resources) &&
		slices.Equal(a.ResourceNames, b.ResourceNames) && slices.Equal(a.NonResourceURLs, b.NonResourceURLs)
}

func selectedBy(rule *rbacv1.AggregationRule, all []*rbacv1.ClusterRole) (selected []*rbacv1.ClusterRole) {
	for i := range rule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&rule.ClusterRoleSelectors[i])
		if err != nil {
			continue // a malformed selector selects nothing
		}
		for _, role := range all {
			if selector.Matches(labels.Set(role.Labels)) {
				selected = append(selected, role)
			}
		}
	}
	slices.SortFunc(selected, func(a, b *rbacv1.ClusterRole) int { return strings.Compare(a.Name, b.Name) })
	return selected
}

// startAggregating keeps the rules of aggregating ClusterRoles up to date until ctx ends.
func (p *Policy) startAggregating(ctx context.Context, log logr.Logger) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[struct{}]())
	context.AfterFunc(ctx, queue.ShutDown)
	wake := func(any) { queue.Add(struct{}{}) }
	_, err := p.clusterRoles.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(_, role any) { wake(role) }})
	if err != nil {
		return err
	}
	go func() {
		// With part of the roles in the cache, rules would be taken away.
		select {
		case <-p.clusterRoles.HasSyncedChecker().Done():
		case <-ctx.Done():
		}
		for item, stop := queue.Get(); !stop && ctx.Err() == nil; item, stop = queue.Get() {
			if err := p.aggregate(ctx); err != nil && ctx.Err() == nil {
				log.Error(err, "Cannot aggregate ClusterRoles; will retry")
				queue.AddRateLimited(item)
			} else {
				queue.Forget(item)
			}
			queue.Done(item)
		}
	}()
	return nil
}

func (p *Policy) aggregate(ctx context.Context) (failures error) {
	var all []*rbacv1.ClusterRole
	for _, role := range p.clusterRoles.GetStore().List() {
		all = append(all, role.(*rbacv1.ClusterRole))
	}
	for _, role := range all {
		if !aggregates(role) {
			continue
		}
		rules := gather(role, all)
		if equality.Semantic.DeepEqual(rules, role.Rules) {
			continue
		}
		role = role.DeepCopy()
		role.Rules = rules
		_, err := p.client.RbacV1().ClusterRoles().Update(ctx, role, metav1.UpdateOptions{FieldManager: aggregationManager})
		// After a conflict or a deletion, the change that caused it starts another pass.
		if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			failures = errors.Join(failures, fmt.Errorf("update ClusterRole %s: %w", role.Name, err))
		}
	}
	return failures
}
