package rbac

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// allows reports whether a rule covers a request.
func allows(rule *rbacv1.PolicyRule, request authorizer.Attributes) bool {
	if !namesOrAll(rule.Verbs, request.GetVerb()) {
		return false
	}
	if !request.IsResourceRequest() {
		return slices.ContainsFunc(rule.NonResourceURLs, func(pattern string) bool { return matchesPath(pattern, request.GetPath()) })
	}
	return namesOrAll(rule.APIGroups, request.GetAPIGroup()) &&
		matchesResource(rule.Resources, request.GetResource(), request.GetSubresource()) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, request.GetName()))
}

func namesOrAll(list []string, value string) bool {
	return slices.Contains(list, value) || slices.Contains(list, "*")
}

// matchesResource knows "*" and "*/scale". As in Kubernetes, "pods/*" is no wildcard.
func matchesResource(list []string, resource, subresource string) bool {
	if subresource == "" {
		return namesOrAll(list, resource)
	}
	return namesOrAll(list, resource+"/"+subresource) || slices.Contains(list, "*/"+subresource)
}

func matchesPath(pattern, path string) bool {
	if prefix := strings.TrimRight(pattern, "*"); prefix != pattern {
		return strings.HasPrefix(path, prefix)
	}
	return pattern == path
}
