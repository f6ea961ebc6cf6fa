package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/doctor/judge"
	"github.com/atoll-fleet/atoll/internal/hub"
	"github.com/atoll-fleet/atoll/internal/manifests"
	"github.com/atoll-fleet/atoll/internal/store"
)

const parallelReviews = 8

// callersRights are the main ones of the everyday commands.
func callersRights(namespace string) []judge.Right {
	apps, clusters := appsapi.GroupVersion.Group, clustersapi.GroupVersion.Group
	const apply, steer, join = "'atoll apply'", "'atoll sync', 'promote' and 'rollback'", "'atoll join' and 'leave'"
	return slices.Concat(
		rightsIn(namespace, judge.ForDoctor, store.Rule("list", apps, "subscriptions")),
		rightsIn("", judge.ForDoctor, store.Rule("list", apps, "descriptions"), store.Rule("list", clusters, "managedclusters")),
		rightsIn(namespace, steer, store.Rule("patch", apps, "subscriptions")),
		rightsIn(namespace, apply, store.Rule("create", apps, "subscriptions")),
		rightsIn("", apply, store.Rule("list create patch", apps, "globalizations localizations helmcharts")),
		rightsIn(appsapi.TemplateNamespace, apply, store.Rule("list create patch delete", apps, "manifests"), store.Rule("get create", "", "secrets")),
		rightsIn("", join, store.Rule("create delete", clusters, "managedclusters"), store.Rule("create", "", "namespaces"), store.Rule("list create delete", "", "secrets")),
	)
}

// rightsIn takes rules apart into single requests.
func rightsIn(namespace, purpose string, rules ...rbacv1.PolicyRule) (rights []judge.Right) {
	for _, rule := range rules {
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, resource := range rule.Resources {
			right := judge.Right{Group: rule.APIGroups[0], Namespace: namespace, For: purpose}
			right.Resource, right.Subresource, _ = strings.Cut(resource, "/")
			for _, right.Name = range names {
				for _, right.Verb = range rule.Verbs {
					rights = append(rights, right)
				}
			}
		}
	}
	return rights
}

func (e *examination) readCallersRights(ctx context.Context) {
	if self, err := e.clients.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{}); err == nil {
		e.facts.Caller.User = self.Status.UserInfo.Username
	}
	denied, err := deniedAmong(ctx, callersRights(e.namespace), func(ctx context.Context, request *authorizationv1.ResourceAttributes) (bool, error) {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: request}}
		review, err := e.clients.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	})
	if e.read(judge.CheckPermissions, "Your rights", err) {
		e.facts.Caller.Denied = denied
	}
}

func (e *examination) readHubsRights(ctx context.Context, holder hub.Holder) {
	var needed []judge.Right
	rules := manifests.HubRules()
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		needed = append(needed, rightsIn(namespace, "", rules[namespace]...)...)
	}
	denied, err := deniedAmong(ctx, needed, func(ctx context.Context, request *authorizationv1.ResourceAttributes) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: holder.User, Groups: holder.Groups, ResourceAttributes: request}}
		review, err := e.clients.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	})
	if e.read(judge.CheckPermissions, "Rights of the hub", err) {
		e.facts.HubAccount = &judge.Access{User: holder.User, Denied: denied}
	}
}

// deniedAmong first asks for everything, which settles an administrator in one request.
func deniedAmong(ctx context.Context, rights []judge.Right, allows func(context.Context, *authorizationv1.ResourceAttributes) (bool, error)) (denied []judge.Right, _ error) {
	if all, err := allows(ctx, &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}); all || err != nil {
		return nil, err
	}
	allowed := make([]bool, len(rights))
	reviews, ctx := errgroup.WithContext(ctx)
	reviews.SetLimit(parallelReviews)
	for i, r := range rights {
		reviews.Go(func() (err error) {
			allowed[i], err = allows(ctx, &authorizationv1.ResourceAttributes{
				Verb: r.Verb, Group: r.Group, Resource: r.Resource, Subresource: r.Subresource, Name: r.Name, Namespace: r.Namespace,
			})
			return err
		})
	}
	err := reviews.Wait()
	for i, right := range rights {
		if !allowed[i] {
			denied = append(denied, right)
		}
	}
	return denied, err
}
