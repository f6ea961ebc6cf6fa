package rbac

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// EscalationCheck refuses a role or binding that grants what its writer does not hold, unless the
// writer may "escalate" or "bind" the role. It sees the object as it would be stored, so patches and applies are covered.
func (p *Policy) EscalationCheck() admission.ValidationInterface {
	return escalationCheck{admission.NewHandler(admission.Create, admission.Update), p}
}

type escalationCheck struct {
	*admission.Handler
	policy *Policy
}

func (c escalationCheck) Validate(ctx context.Context, write admission.Attributes, _ admission.ObjectInterfaces) error {
	if write.GetResource().Group != rbacv1.GroupName || privileged(write.GetUserInfo()) || onlyBookkeeping(write.GetObject(), write.GetOldObject()) {
		return nil
	}
	switch role := write.GetObject().(type) {
	case *rbacv1.Role:
		return c.checkRole(ctx, write, role.Rules)
	case *rbacv1.ClusterRole:
		// An aggregation rule can gather any permission.
		if old, _ := write.GetOldObject().(*rbacv1.ClusterRole); aggregates(role) || old != nil && aggregates(old) {
			return c.checkRole(ctx, write, everything())
		}
		return c.checkRole(ctx, write, role.Rules)
	}
	if b, ok := bindingOf(write.GetObject()); ok {
		return c.checkBinding(ctx, write, b.role)
	}
	return admission.NewForbidden(write, fmt.Errorf("cannot tell what a %T grants", write.GetObject()))
}

func (c escalationCheck) checkRole(ctx context.Context, write admission.Attributes, rules []rbacv1.PolicyRule) error {
	// As in Kubernetes the name is the URL's, so a right limited by resourceNames does not cover a POST.
	var name string
	if info, ok := request.RequestInfoFrom(ctx); ok {
		name = info.Name
	}
	if c.may(ctx, write, "escalate", write.GetResource().Resource, name) {
		return nil
	}
	return c.mustHold(write, rules, "escalate")
}

func (c escalationCheck) checkBinding(ctx context.Context, write admission.Attributes, ref rbacv1.RoleRef) error {
	if c.may(ctx, write, "bind", strings.ToLower(ref.Kind)+"s", ref.Name) {
		return nil
	}
	// The role is read from storage: the cache may lack one that was applied a moment ago, or hold a weaker version.
	api := c.policy.client.RbacV1()
	if ref.Kind == kindRole {
		role, err := api.Roles(write.GetNamespace()).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return c.mustHold(write, role.Rules, "bind")
	}
	role, err := api.ClusterRoles().Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	return c.mustHold(write, role.Rules, "bind")
}

func (c escalationCheck) may(ctx context.Context, write admission.Attributes, verb, resource, name string) bool {
	decision, _, _ := c.policy.Authorize(ctx, authorizer.AttributesRecord{
		User: write.GetUserInfo(), Verb: verb, ResourceRequest: true,
		APIGroup: rbacv1.GroupName, Resource: resource, Namespace: write.GetNamespace(), Name: name,
	})
	return decision == authorizer.DecisionAllow
}

func (c escalationCheck) mustHold(write admission.Attributes, granted []rbacv1.PolicyRule, exemption string) error {
	held, _ := c.policy.Rules(write.GetUserInfo(), write.GetNamespace())
	covered, missing := validation.Covers(held, granted)
	if covered {
		return nil
	}
	return admission.NewForbidden(write, fmt.Errorf("user %q cannot grant what they do not hold, without the verb %q on the role: %s",
		write.GetUserInfo().GetName(), exemption, describe(missing)))
}

// describe lists the first of some rules that each have one verb and one resource or URL.
func describe(rules []rbacv1.PolicyRule) string {
	const most = 10
	var parts []string
	for _, rule := range rules[:min(len(rules), most)] {
		words := slices.Concat(rule.Verbs, rule.NonResourceURLs)
		if len(rule.Resources) > 0 {
			words = append(words, schema.GroupResource{Group: rule.APIGroups[0], Resource: rule.Resources[0]}.String())
		}
		parts = append(parts, strings.Join(append(words, rule.ResourceNames...), " "))
	}
	if len(rules) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(rules)-most))
	}
	return strings.Join(parts, ", ")
}

// onlyBookkeeping reports whether an update changes no more than owners and finalizers, which grant nothing.
func onlyBookkeeping(object, old runtime.Object) bool {
	if old == nil {
		return false
	}
	strip := func(object runtime.Object) runtime.Object {
		object = object.DeepCopyObject()
		object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		if meta, ok := object.(metav1.Object); ok {
			meta.SetOwnerReferences(nil)
			meta.SetFinalizers(nil)
			meta.SetManagedFields(nil)
		}
		return object
	}
	return equality.Semantic.DeepEqual(strip(object), strip(old))
}
