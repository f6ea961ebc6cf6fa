package admit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
)

// Default fills in, in place, what the API server adds to a pod of a namespace with these LimitRanges.
func Default(spec *corev1.PodSpec, limitRanges []*corev1.LimitRange) {
	// This comes first, so the pod's own requests never see a LimitRange's defaults.
	DefaultOnDecoding(spec)
	for _, limitRange := range limitRanges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				defaultFromLimitRange(spec, item.DeepCopy())
			}
		}
	}
	tolerateBriefly(spec, corev1.TaintNodeNotReady)
	tolerateBriefly(spec, corev1.TaintNodeUnreachable)
}

// DefaultOnDecoding is the part of Default that precedes admission: requests and ports.
func DefaultOnDecoding(spec *corev1.PodSpec) {
	RoundUp(spec.Overhead)
	for container := range Containers(spec) {
		resources := &container.Resources
		RoundUp(resources.Requests, resources.Limits)
		resources.Requests = withMissing(resources.Requests, resources.Limits)
		for i := range container.Ports {
			port := &container.Ports[i]
			if port.Protocol == "" {
				port.Protocol = corev1.ProtocolTCP
			}
			if spec.HostNetwork && port.HostPort == 0 {
				port.HostPort = port.ContainerPort
			}
		}
	}
	defaultPodLevel(spec)
}

// RoundUp rounds amounts to thousandths, in place.
func RoundUp(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, amount := range list {
			amount.RoundUp(resource.Milli)
			list[name] = amount
		}
	}
}

// withMissing adds to list what only defaults has. An explicit zero stays.
func withMissing(list, defaults corev1.ResourceList) corev1.ResourceList {
	for name, amount := range defaults {
		if _, stated := list[name]; !stated {
			if list == nil {
				list = corev1.ResourceList{}
			}
			list[name] = amount.DeepCopy()
		}
	}
	return list
}

func containerRequests(spec *corev1.PodSpec) corev1.ResourceList {
	return resourcehelper.AggregateContainerRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
}

func defaultPodLevel(spec *corev1.PodSpec) {
	own := spec.Resources
	if own == nil {
		return
	}
	RoundUp(own.Requests, own.Limits)
	if len(own.Limits) == 0 {
		if len(own.Requests) == 0 {
			spec.Resources = nil
		}
		return
	}
	fromContainers := containerRequests(spec)
	for name := range fromContainers {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			delete(fromContainers, name)
		}
	}
	own.Requests = withMissing(withMissing(own.Requests, fromContainers), own.Limits)
}

// DefaultLimits fills in, in place, what the API server adds to an item of a LimitRange.
func DefaultLimits(item *corev1.LimitRangeItem) {
	if item.Type == corev1.LimitTypeContainer {
		item.Default = withMissing(item.Default, item.Max)
		item.DefaultRequest = withMissing(withMissing(item.DefaultRequest, item.Default), item.Min)
	}
	RoundUp(item.Min, item.Max, item.Default, item.DefaultRequest, item.MaxLimitRequestRatio)
}

func defaultFromLimitRange(spec *corev1.PodSpec, item *corev1.LimitRangeItem) {
	DefaultLimits(item) // one from a file lacks them
	for container := range Containers(spec) {
		container.Resources.Limits = withMissing(container.Resources.Limits, item.Default)
		container.Resources.Requests = withMissing(container.Resources.Requests, item.DefaultRequest)
	}
}

func tolerateBriefly(spec *corev1.PodSpec, taint string) {
	if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
	}) {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: ptr.To[int64](300),
		})
	}
}

// mergeLabelKeys turns matchLabelKeys and mismatchLabelKeys into requirements on the pod's own values.
func mergeLabelKeys(pod *corev1.Pod) {
	merge := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, has := pod.Labels[key]; has && selector != nil {
				selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	for _, term := range AffinityTerms(pod.Spec.Affinity) {
		merge(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		merge(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		merge(constraint.LabelSelector, constraint.MatchLabelKeys, metav1.LabelSelectorOpIn)
	}
}

// AffinityTerms returns the terms about other pods. They share their selectors with affinity.
func AffinityTerms(affinity *corev1.Affinity) (terms []corev1.PodAffinityTerm) {
	if affinity == nil {
		return nil
	}
	for _, rules := range []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)} {
		if rules == nil {
			continue
		}
		terms = append(terms, rules.RequiredDuringSchedulingIgnoredDuringExecution...)
		for _, weighted := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, weighted.PodAffinityTerm)
		}
	}
	return terms
}
