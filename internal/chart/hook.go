package chart

import (
	"slices"
	"strings"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func hookOf(object map[string]any) string {
	hook, _, _ := unstructured.NestedString(object, "metadata", "annotations", helmrelease.HookAnnotation)
	return hook
}

// IsHook tells whether one of a chart's objects is a hook, which may be a test.
func IsHook(object map[string]any) bool { return hookOf(object) != "" }

// IsTest tells whether one of a chart's objects is for 'helm test' alone.
func IsTest(object map[string]any) bool {
	return !slices.ContainsFunc(strings.Split(hookOf(object), ","), func(event string) bool {
		return !strings.HasPrefix(strings.ToLower(strings.TrimSpace(event)), "test")
	})
}
