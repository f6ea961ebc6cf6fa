package load

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// strip removes what a server or Atoll itself put on an object. It is true of one cluster, and would be wrong in the next.
func (e *entry) strip(ref appsapi.ObjectRef) {
	metadata := mapAt(e.content, "metadata")
	if metadata["ownerReferences"] != nil && !kinds.IsAtoll(ref.Group, ref.Kind) {
		e.warn(at("metadata", "ownerReferences"), "metadata.ownerReferences is dropped, since it holds in one cluster only; if the owner makes this object, give only the owner")
	}
	if metadata["uid"] != nil || metadata["resourceVersion"] != nil || metadata["managedFields"] != nil {
		// What kubectl last applied tells a value that was chosen from one that was allocated. Without it, applied is nil.
		applied, _ := yamljson.Parse([]byte(stringAt(metadata, "annotations", corev1.LastAppliedConfigAnnotation)))
		stripAllocated(ref, e.content, applied)
		removeItems(metadata, "finalizers", func(finalizer any) bool { return slices.Contains(serverFinalizers, stringAt(finalizer)) })
	}
	delete(e.content, "status")
	for _, key := range at("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "selfLink", "managedFields", "ownerReferences") {
		delete(metadata, key)
	}
	removeKeys(metadata, "labels", appsapi.LabelManagedBy)
	removeKeys(metadata, "annotations", corev1.LastAppliedConfigAnnotation, appsapi.AnnotationOwner, appsapi.AnnotationApplyingPrefix+"*")
}

var serverFinalizers = at(appsapi.Finalizer, "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection",
	"service.kubernetes.io/load-balancer-cleanup", "batch.kubernetes.io/job-tracking", "customresourcecleanup.apiextensions.k8s.io",
	"foregroundDeletion", "orphan")

func stripAllocated(ref appsapi.ObjectRef, object map[string]any, applied any) {
	metadata, spec := mapAt(object, "metadata"), mapAt(object, "spec")
	allocated := func(fields ...string) {
		for _, field := range fields {
			if valueAt(applied, "spec", field) == nil {
				delete(spec, field)
			}
		}
	}
	switch ref.Group + "/" + ref.Kind {
	case "/Service":
		if spec["clusterIP"] != corev1.ClusterIPNone {
			allocated("clusterIP", "clusterIPs")
		}
		allocated("healthCheckNodePort")
		stripNodePorts(spec, applied)
	case "/Pod":
		allocated("nodeName")
	case "/Namespace":
		removeKeys(metadata, "labels", corev1.LabelMetadataName)
		delete(object, "spec")
	case "/PersistentVolumeClaim":
		if valueAt(metadata, "annotations", "pv.kubernetes.io/bound-by-controller") != nil {
			allocated("volumeName")
		}
		removeKeys(metadata, "annotations", "pv.kubernetes.io/*", "volume.kubernetes.io/*", "volume.beta.kubernetes.io/storage-provisioner")
	case "/PersistentVolume":
		if valueAt(metadata, "annotations", "pv.kubernetes.io/bound-by-controller") != nil {
			allocated("claimRef")
		}
		removeKeys(spec, "claimRef", "uid", "resourceVersion")
		removeKeys(metadata, "annotations", "pv.kubernetes.io/bound-by-controller")
	case "/ServiceAccount":
		removeItems(object, "secrets", func(secret any) bool { return strings.HasPrefix(stringAt(secret, "name"), ref.Name+"-token-") })
	case "/Secret":
		if object["type"] == string(corev1.SecretTypeServiceAccountToken) {
			delete(object, "data")
			removeKeys(metadata, "annotations", corev1.ServiceAccountUIDKey)
		}
	case "apps/Deployment", "apps/ReplicaSet", "apps/DaemonSet":
		removeKeys(metadata, "annotations", "deployment.kubernetes.io/*", "deprecated.daemonset.template.generation")
	case "batch/Job":
		if spec["manualSelector"] != true {
			delete(spec, "selector")
			generated := at("controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name")
			removeKeys(metadata, "labels", generated...)
			removeKeys(mapAt(spec, "template", "metadata"), "labels", generated...)
		}
	case "rbac.authorization.k8s.io/ClusterRole":
		if object["aggregationRule"] != nil {
			delete(object, "rules")
		}
	case appsapi.GroupVersion.Group + "/" + appsapi.KindSubscription:
		removeKeys(metadata, "annotations", appsapi.AnnotationSync, appsapi.AnnotationSyncClusters, appsapi.AnnotationApprovedRemoval,
			appsapi.AnnotationApprovedStage, appsapi.AnnotationAbort, appsapi.AnnotationResume, appsapi.AnnotationHold, appsapi.AnnotationRebalance)
	}
}

// stripNodePorts keeps a NodePort Service's ports when nothing tells who chose them, since clients may depend on them.
func stripNodePorts(spec map[string]any, applied any) {
	if applied == nil && spec["type"] == string(corev1.ServiceTypeNodePort) {
		return
	}
	for _, port := range listAt(spec, "ports") {
		number, _ := valueAt(port, "nodePort").(int64)
		if !slices.ContainsFunc(listAt(applied, "spec", "ports"), func(chosen any) bool { return valueAt(chosen, "nodePort") == number }) {
			delete(mapAt(port), "nodePort")
		}
	}
}

// removeKeys removes keys from parent's map at field, and the map if that empties it. A key that ends in * is a prefix.
func removeKeys(parent map[string]any, field string, keys ...string) {
	entries := mapAt(parent, field)
	if len(entries) == 0 {
		return
	}
	maps.DeleteFunc(entries, func(key string, _ any) bool {
		return slices.ContainsFunc(keys, func(pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, "*")
			return key == pattern || isPrefix && strings.HasPrefix(key, prefix)
		})
	})
	if len(entries) == 0 {
		delete(parent, field)
	}
}

// removeItems is removeKeys for a list.
func removeItems(parent map[string]any, field string, remove func(item any) bool) {
	if items := listAt(parent, field); len(items) > 0 {
		parent[field] = slices.DeleteFunc(items, remove)
		if len(listAt(parent, field)) == 0 {
			delete(parent, field)
		}
	}
}
