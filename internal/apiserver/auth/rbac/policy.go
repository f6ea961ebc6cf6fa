// Package rbac authorizes requests by Roles and bindings, and keeps users from granting more than they hold.
package rbac

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const (
	bySubject = "subject"

	kindRole        = "Role"
	kindClusterRole = "ClusterRole"
)

// Policy answers from a server's cached roles and bindings. The cost of an answer depends on the user's bindings, not on everybody's.
type Policy struct {
	client                                         kubernetes.Interface
	roles, clusterRoles, bindings, clusterBindings cache.SharedIndexInformer
}

// New asks factory for the informers that it needs. The caller starts them.
func New(client kubernetes.Interface, factory informers.SharedInformerFactory) (*Policy, error) {
	group := factory.Rbac().V1()
	p := &Policy{
		client: client,
		roles:  group.Roles().Informer(), clusterRoles: group.ClusterRoles().Informer(),
		bindings: group.RoleBindings().Informer(), clusterBindings: group.ClusterRoleBindings().Informer(),
	}
	index := cache.Indexers{bySubject: subjectKeys}
	return p, errors.Join(p.bindings.AddIndexers(index), p.clusterBindings.AddIndexers(index))
}

// binding is a RoleBinding or, without a namespace, a ClusterRoleBinding.
type binding struct {
	namespace, name string
	role            rbacv1.RoleRef
	subjects        []rbacv1.Subject
}

func bindingOf(object any) (binding, bool) {
	switch b := object.(type) {
	case *rbacv1.RoleBinding:
		return binding{b.Namespace, b.Name, b.RoleRef, b.Subjects}, true
	case *rbacv1.ClusterRoleBinding:
		return binding{"", b.Name, b.RoleRef, b.Subjects}, true
	}
	return binding{}, false
}

func (b binding) String() string {
	if b.namespace == "" {
		return fmt.Sprintf("ClusterRoleBinding %s to %s %s", b.name, b.role.Kind, b.role.Name)
	}
	return fmt.Sprintf("RoleBinding %s/%s to %s %s", b.namespace, b.name, b.role.Kind, b.role.Name)
}

// subjectKey cannot be ambiguous for a namespace that holds bindings, whose name has no slash.
func subjectKey(namespace, kind, name string) string { return namespace + "/" + kind + "/" + name }

func subjectKeys(object any) (keys []string, _ error) {
	b, _ := bindingOf(object)
	for _, subject := range b.subjects {
		switch subject.Kind {
		case rbacv1.UserKind, rbacv1.GroupKind:
			keys = append(keys, subjectKey(b.namespace, subject.Kind, subject.Name))
		case rbacv1.ServiceAccountKind:
			if subject.Namespace == "" {
				subject.Namespace = b.namespace
			}
			if subject.Namespace != "" {
				keys = append(keys, subjectKey(b.namespace, rbacv1.UserKind, serviceaccount.MakeUsername(subject.Namespace, subject.Name)))
			}
		}
	}
	return keys, nil
}

// bindingsOf yields the bindings that apply to a user in a namespace, or outside all if it is empty. One may come twice.
func (p *Policy) bindingsOf(who user.Info, namespace string) iter.Seq[binding] {
	return func(yield func(binding) bool) {
		subject := func(informer cache.SharedIndexInformer, namespace, kind, name string) bool {
			found, _ := informer.GetIndexer().ByIndex(bySubject, subjectKey(namespace, kind, name)) // it fails only for an unknown index
			for _, object := range found {
				if b, _ := bindingOf(object); b.namespace == namespace && !yield(b) {
					return false
				}
			}
			return true
		}
		scope := func(informer cache.SharedIndexInformer, namespace string) bool {
			return subject(informer, namespace, rbacv1.UserKind, who.GetName()) &&
				!slices.ContainsFunc(who.GetGroups(), func(group string) bool { return !subject(informer, namespace, rbacv1.GroupKind, group) })
		}
		if scope(p.clusterBindings, "") && namespace != "" {
			scope(p.bindings, namespace)
		}
	}
}

func (p *Policy) rulesOf(b binding) (rules []rbacv1.PolicyRule, exists bool) {
	switch b.role.Kind {
	case kindClusterRole:
		if role, found, _ := p.clusterRoles.GetStore().GetByKey(b.role.Name); found {
			return role.(*rbacv1.ClusterRole).Rules, true
		}
	case kindRole:
		if role, found, _ := p.roles.GetStore().GetByKey(b.namespace + "/" + b.role.Name); found {
			return role.(*rbacv1.Role).Rules, true
		}
	}
	return nil, false
}

func privileged(who user.Info) bool {
	return slices.Contains(who.GetGroups(), user.SystemPrivilegedGroup)
}

// Authorize allows a request or has no opinion. The reason names the binding that allows it, or those that lack their role.
func (p *Policy) Authorize(_ context.Context, request authorizer.Attributes) (authorizer.Decision, string, error) {
	who := request.GetUser()
	if who == nil {
		return authorizer.DecisionNoOpinion, "", nil
	}
	if privileged(who) {
		return authorizer.DecisionAllow, "", nil
	}
	var dangling []string
	for b := range p.bindingsOf(who, request.GetNamespace()) {
		rules, exists := p.rulesOf(b)
		if !exists {
			dangling = append(dangling, b.String())
		}
		for i := range rules {
			if allows(&rules[i], request) {
				return authorizer.DecisionAllow, "allowed by " + b.String(), nil
			}
		}
	}
	return authorizer.DecisionNoOpinion, missingRoles(dangling), nil
}

// Rules returns all that RBAC grants a user in a namespace, and a remark if some binding lacks its role.
func (p *Policy) Rules(who user.Info, namespace string) (rules []rbacv1.PolicyRule, remark string) {
	var dangling []string
	seen := map[rbacv1.RoleRef]bool{}
	for _, b := range slices.SortedFunc(p.bindingsOf(who, namespace), func(a, b binding) int { return strings.Compare(a.String(), b.String()) }) {
		granted, exists := p.rulesOf(b)
		if !exists {
			dangling = append(dangling, b.String())
		} else if !seen[b.role] {
			seen[b.role] = true
			rules = append(rules, granted...)
		}
	}
	return rules, missingRoles(dangling)
}

func missingRoles(bindings []string) string {
	if len(bindings) == 0 {
		return ""
	}
	slices.Sort(bindings)
	return "the role does not exist for " + strings.Join(slices.Compact(bindings), ", ")
}
