package builtin

import (
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

func rbacResource(plural string, namespaced bool) apiserver.Resource {
	return apiserver.Resource{Plural: plural, Namespaced: namespaced, CreateOnUpdate: true, ValidateName: nameIsPathSegment}
}

func roles() apiserver.Resource {
	return rules[rbacv1.Role]{
		validate: func(c *check, role, _ *rbacv1.Role) { checkPolicyRules(c, role.Rules, true) },
		columns:  createdAt[rbacv1.Role](),
	}.of(rbacResource("roles", true))
}

func clusterRoles() apiserver.Resource {
	return rules[rbacv1.ClusterRole]{
		validate: func(c *check, role, _ *rbacv1.ClusterRole) {
			checkPolicyRules(c, role.Rules, false)
			if aggregation := role.AggregationRule; aggregation != nil {
				at := path("aggregationRule", "clusterRoleSelectors")
				c.requiredIf(len(aggregation.ClusterRoleSelectors) == 0, at, "give a selector, or remove aggregationRule")
				for i := range aggregation.ClusterRoleSelectors {
					c.selector(at.Index(i), &aggregation.ClusterRoleSelectors[i])
				}
			}
		},
		columns: createdAt[rbacv1.ClusterRole](),
	}.of(rbacResource("clusterroles", false))
}

func createdAt[T any]() []column[T] {
	return []column[T]{newColumn("Created At", "date", func(obj *T) string {
		return any(obj).(metav1.Object).GetCreationTimestamp().UTC().Format(time.RFC3339)
	})}
}

func checkPolicyRules(c *check, policyRules []rbacv1.PolicyRule, namespaced bool) {
	for i, rule := range policyRules {
		at := path("rules").Index(i)
		c.requiredIf(len(rule.Verbs) == 0, at.Child("verbs"), "name at least one")
		if urls := rule.NonResourceURLs; len(urls) > 0 {
			c.invalidIf(namespaced, at.Child("nonResourceURLs"), urls, "only a ClusterRole can grant these")
			c.invalidIf(len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0, at.Child("nonResourceURLs"), urls, "give URLs and resources a rule each")
			continue
		}
		c.requiredIf(len(rule.APIGroups) == 0, at.Child("apiGroups"), `name at least one; the core group is ""`)
		c.requiredIf(len(rule.Resources) == 0, at.Child("resources"), "name at least one")
	}
}

func roleBindings() apiserver.Resource {
	return bindingRules(true, func(b *rbacv1.RoleBinding) (*rbacv1.RoleRef, []rbacv1.Subject) {
		return &b.RoleRef, b.Subjects
	}).of(rbacResource("rolebindings", true))
}

func clusterRoleBindings() apiserver.Resource {
	return bindingRules(false, func(b *rbacv1.ClusterRoleBinding) (*rbacv1.RoleRef, []rbacv1.Subject) {
		return &b.RoleRef, b.Subjects
	}).of(rbacResource("clusterrolebindings", false))
}

func bindingRules[T any](namespaced bool, parts func(*T) (*rbacv1.RoleRef, []rbacv1.Subject)) rules[T] {
	subjectsColumn := func(kind string) column[T] {
		return text(kind+"s", func(binding *T) string {
			_, subjects := parts(binding)
			return subjectNames(subjects, kind)
		}).wide()
	}
	return rules[T]{
		defaults: func(binding *T) {
			role, subjects := parts(binding)
			fill(&role.APIGroup, rbacv1.GroupName)
			for i, subject := range subjects {
				if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
					fill(&subjects[i].APIGroup, rbacv1.GroupName)
				}
			}
		},
		validate: func(c *check, binding, old *T) {
			role, subjects := parts(binding)
			checkRoleRef(c, role, namespaced)
			checkSubjects(c, subjects, namespaced)
			if old != nil {
				oldRole, _ := parts(old)
				c.immutable(path("roleRef"), role, oldRole)
			}
		},
		columns: []column[T]{
			text("Role", func(binding *T) string {
				role, _ := parts(binding)
				return role.Kind + "/" + role.Name
			}),
			age[T](),
			subjectsColumn(rbacv1.UserKind), subjectsColumn(rbacv1.GroupKind), subjectsColumn(rbacv1.ServiceAccountKind),
		},
	}
}

func checkRoleRef(c *check, role *rbacv1.RoleRef, namespaced bool) {
	kinds := []string{"ClusterRole"}
	if namespaced {
		kinds = append(kinds, "Role")
	}
	oneOf(c, path("roleRef", "apiGroup"), role.APIGroup, rbacv1.GroupName)
	oneOf(c, path("roleRef", "kind"), role.Kind, kinds...)
	c.requiredFormat(path("roleRef", "name"), role.Name, content.IsPathSegmentName)
}

func checkSubjects(c *check, subjects []rbacv1.Subject, namespaced bool) {
	for i, subject := range subjects {
		at := path("subjects").Index(i)
		c.required(at.Child("name"), subject.Name)
		oneOf(c, at.Child("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
		switch subject.Kind {
		case rbacv1.ServiceAccountKind:
			c.optionalFormat(at.Child("name"), subject.Name, validation.IsDNS1123Subdomain)
			oneOf(c, at.Child("apiGroup"), subject.APIGroup, "")
			c.requiredIf(!namespaced && subject.Namespace == "", at.Child("namespace"), "")
		case rbacv1.UserKind, rbacv1.GroupKind:
			oneOf(c, at.Child("apiGroup"), subject.APIGroup, rbacv1.GroupName)
		}
	}
}

func subjectNames(subjects []rbacv1.Subject, kind string) string {
	var names []string
	for _, subject := range subjects {
		if subject.Kind == kind && kind == rbacv1.ServiceAccountKind {
			names = append(names, subject.Namespace+"/"+subject.Name)
		} else if subject.Kind == kind {
			names = append(names, subject.Name)
		}
	}
	return strings.Join(names, ", ")
}
