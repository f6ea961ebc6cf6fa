package review

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func (r reviewer) access(ctx context.Context, _ user.Info, review *authorizationv1.SubjectAccessReview) error {
	return r.decide(ctx, "SubjectAccessReview", review.Spec, &review.Status)
}

func (r reviewer) localAccess(ctx context.Context, _ user.Info, review *authorizationv1.LocalSubjectAccessReview) error {
	const kind = "LocalSubjectAccessReview"
	if about := review.Spec.ResourceAttributes; about == nil || about.Namespace != request.NamespaceValue(ctx) {
		return invalid(kind, field.Forbidden(field.NewPath("spec", "resourceAttributes", "namespace"), "must be the namespace of the review"))
	}
	return r.decide(ctx, kind, review.Spec, &review.Status)
}

func (r reviewer) selfAccess(ctx context.Context, caller user.Info, review *authorizationv1.SelfSubjectAccessReview) error {
	return r.decide(ctx, "SelfSubjectAccessReview", authorizationv1.SubjectAccessReviewSpec{
		ResourceAttributes: review.Spec.ResourceAttributes, NonResourceAttributes: review.Spec.NonResourceAttributes,
		User: caller.GetName(), Groups: caller.GetGroups(),
	}, &review.Status)
}

// decide reads of the subject only the name and groups, which is all that RBAC goes by.
func (r reviewer) decide(ctx context.Context, kind string, spec authorizationv1.SubjectAccessReviewSpec, status *authorizationv1.SubjectAccessReviewStatus) error {
	asked := authorizer.AttributesRecord{User: &user.DefaultInfo{Name: spec.User, Groups: spec.Groups}}
	switch resource, url := spec.ResourceAttributes, spec.NonResourceAttributes; {
	case (resource == nil) == (url == nil):
		return invalid(kind, field.Required(field.NewPath("spec", "resourceAttributes"), "give either this or nonResourceAttributes"))
	case spec.User == "" && len(spec.Groups) == 0:
		return invalid(kind, field.Required(field.NewPath("spec", "user"), "give a user, groups or both"))
	case url != nil:
		asked.Verb, asked.Path = url.Verb, url.Path
	default:
		asked.ResourceRequest, asked.Verb, asked.APIGroup = true, resource.Verb, resource.Group
		asked.Resource, asked.Subresource, asked.Namespace, asked.Name = resource.Resource, resource.Subresource, resource.Namespace, resource.Name
	}
	decision, reason, err := r.policy.Authorize(ctx, asked)
	*status = authorizationv1.SubjectAccessReviewStatus{Allowed: decision == authorizer.DecisionAllow, Reason: reason}
	return err
}

func (r reviewer) selfRules(_ context.Context, caller user.Info, review *authorizationv1.SelfSubjectRulesReview) error {
	if review.Spec.Namespace == "" {
		return apierrors.NewBadRequest("spec.namespace is empty")
	}
	rules, remark := r.policy.Rules(caller, review.Spec.Namespace)
	status := authorizationv1.SubjectRulesReviewStatus{
		ResourceRules: []authorizationv1.ResourceRule{}, NonResourceRules: []authorizationv1.NonResourceRule{}, EvaluationError: remark,
	}
	for _, rule := range rules {
		if len(rule.Resources) > 0 {
			status.ResourceRules = append(status.ResourceRules, authorizationv1.ResourceRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames})
		}
		if len(rule.NonResourceURLs) > 0 {
			status.NonResourceRules = append(status.NonResourceRules, authorizationv1.NonResourceRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
		}
	}
	review.Status = status
	return nil
}

func invalid(kind string, problem *field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Group: authorizationv1.GroupName, Kind: kind}, "", field.ErrorList{problem})
}
