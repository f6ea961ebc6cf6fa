package builtin

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// DefaultStorageClass is the annotation that, set to "true", gives a class to the claims that name none.
const DefaultStorageClass = "storageclass.kubernetes.io/is-default-class"

func claims() apiserver.Resource {
	type claim = corev1.PersistentVolumeClaim
	return rules[claim]{
		defaults: defaultClaim,
		create:   defaultClaim, // the status has been emptied since
		validate: validateClaim,
		columns: []column[claim]{
			text("Status", func(c *claim) string { return phaseOrTerminating(c, c.Status.Phase) }),
			text("Volume", func(c *claim) string { return c.Spec.VolumeName }),
			text("Capacity", func(c *claim) string {
				if len(c.Status.Capacity) == 0 {
					return ""
				}
				return c.Status.Capacity.Storage().String()
			}),
			text("Access Modes", func(c *claim) string { return accessModesCell(c.Status.AccessModes) }),
			text("StorageClass", volume.GetPersistentVolumeClaimClass),
			text("VolumeAttributesClass", func(c *claim) string { return printed(c.Spec.VolumeAttributesClassName, unset) }),
			age[claim](),
			text("VolumeMode", func(c *claim) string { return printed(c.Spec.VolumeMode, unset) }).wide(),
		},
	}.of(apiserver.Resource{Plural: "persistentvolumeclaims", Namespaced: true, ShortNames: []string{"pvc"}, HasStatus: true})
}

func defaultClaim(claim *corev1.PersistentVolumeClaim) {
	fill(&claim.Status.Phase, corev1.ClaimPending)
	defaultClaimSpec(&claim.Spec)
}

func defaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	fillPointer(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	admit.RoundUp(spec.Resources.Requests, spec.Resources.Limits)
}

func validateClaim(c *check, claim, old *corev1.PersistentVolumeClaim) {
	checkClaimSpec(c, path("spec"), &claim.Spec)
	if old == nil {
		return
	}
	allowed := old.Spec.DeepCopy()
	fill(&allowed.VolumeName, claim.Spec.VolumeName)
	fill(&allowed.StorageClassName, claim.Spec.StorageClassName)
	if old.Status.Phase == corev1.ClaimBound {
		allowed.Resources.Requests, allowed.VolumeAttributesClassName = claim.Spec.Resources.Requests, claim.Spec.VolumeAttributesClassName
	}
	c.frozen(path("spec"), &claim.Spec, allowed, "a claim can only grow, and only once it is bound")
	c.forbiddenIf(claim.Spec.Resources.Requests.Storage().Cmp(*old.Status.Capacity.Storage()) < 0 &&
		claim.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) < 0, path("spec", "resources", "requests", "storage"), "a volume cannot shrink")
}

func checkClaimSpec(c *check, at *field.Path, spec *corev1.PersistentVolumeClaimSpec) {
	checkAccess(c, at, spec.AccessModes, *spec.VolumeMode)
	size, stated := spec.Resources.Requests[corev1.ResourceStorage]
	c.requiredIf(!stated, at.Child("resources").Key("storage"), "")
	c.invalidIf(stated && size.Sign() <= 0, at.Child("resources").Key("storage"), size.String(), "ask for more than nothing")
	c.selector(at.Child("selector"), spec.Selector)
}

func checkAccess(c *check, spec *field.Path, modes []corev1.PersistentVolumeAccessMode, volumeMode corev1.PersistentVolumeMode) {
	c.requiredIf(len(modes) == 0, spec.Child("accessModes"), "name at least one")
	for _, mode := range modes {
		oneOf(c, spec.Child("accessModes"), mode, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
	}
	oneOf(c, spec.Child("volumeMode"), volumeMode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
}

func accessModesCell(modes []corev1.PersistentVolumeAccessMode) string {
	var short []string
	for i, mode := range []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod} {
		if slices.Contains(modes, mode) {
			short = append(short, []string{"RWO", "ROX", "RWX", "RWOP"}[i])
		}
	}
	return commas(short)
}

func phaseOrTerminating[S ~string](obj metav1.Object, phase S) string {
	if obj.GetDeletionTimestamp() != nil {
		return "Terminating"
	}
	return string(phase)
}

func volumes() apiserver.Resource {
	type pv = corev1.PersistentVolume
	return rules[pv]{
		defaults: defaultPersistentVolume,
		create:   defaultPersistentVolume, // the status has been emptied since
		validate: validatePersistentVolume,
		columns: []column[pv]{
			text("Capacity", func(v *pv) string { return v.Spec.Capacity.Storage().String() }),
			text("Access Modes", func(v *pv) string { return accessModesCell(v.Spec.AccessModes) }),
			text("Reclaim Policy", func(v *pv) string { return string(v.Spec.PersistentVolumeReclaimPolicy) }),
			text("Status", func(v *pv) string { return phaseOrTerminating(v, v.Status.Phase) }),
			text("Claim", func(v *pv) string {
				ref := ptr.Deref(v.Spec.ClaimRef, corev1.ObjectReference{})
				return strings.TrimPrefix(ref.Namespace+"/"+ref.Name, "/")
			}),
			text("StorageClass", volume.GetPersistentVolumeClass),
			text("VolumeAttributesClass", func(v *pv) string { return printed(v.Spec.VolumeAttributesClassName, unset) }),
			text("Reason", func(v *pv) string { return v.Status.Reason }),
			age[pv](),
			text("VolumeMode", func(v *pv) string { return printed(v.Spec.VolumeMode, unset) }).wide(),
		},
	}.of(apiserver.Resource{Plural: "persistentvolumes", ShortNames: []string{"pv"}, HasStatus: true})
}

func defaultPersistentVolume(v *corev1.PersistentVolume) {
	fill(&v.Status.Phase, corev1.VolumePending)
	fill(&v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
	fillPointer(&v.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	admit.RoundUp(v.Spec.Capacity)
	defaultHostPath(v.Spec.HostPath)
}

func validatePersistentVolume(c *check, v, old *corev1.PersistentVolume) {
	spec, at := &v.Spec, path("spec")
	checkAccess(c, at, spec.AccessModes, *spec.VolumeMode)
	c.requiredIf(len(spec.Capacity) == 0, at.Child("capacity"), "")
	checkUnion(c, at, spec.PersistentVolumeSource)
	oneOf(c, at.Child("persistentVolumeReclaimPolicy"), spec.PersistentVolumeReclaimPolicy,
		corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRecycle, corev1.PersistentVolumeReclaimRetain)
	c.requiredIf(spec.Local != nil && spec.NodeAffinity == nil, at.Child("nodeAffinity"), "a local volume needs it")
	if old == nil {
		return
	}
	c.frozen(at.Child("persistentvolumesource"), spec.PersistentVolumeSource, old.Spec.PersistentVolumeSource, "where a volume lies cannot change")
	c.immutable(path("volumeMode"), spec.VolumeMode, old.Spec.VolumeMode)
	if old.Spec.NodeAffinity != nil {
		c.immutable(path("nodeAffinity"), spec.NodeAffinity, old.Spec.NodeAffinity)
	}
}

func storageClasses() apiserver.Resource {
	type class = storagev1.StorageClass
	return rules[class]{
		defaults: func(s *class) {
			fillPointer(&s.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
			fillPointer(&s.VolumeBindingMode, storagev1.VolumeBindingImmediate)
		},
		validate: validateStorageClass,
		columns: []column[class]{
			markingDefault[class](DefaultStorageClass),
			text("Provisioner", func(s *class) string { return s.Provisioner }),
			text("ReclaimPolicy", func(s *class) string { return printed(s.ReclaimPolicy, "") }),
			text("VolumeBindingMode", func(s *class) string { return printed(s.VolumeBindingMode, "") }),
			flag("AllowVolumeExpansion", func(s *class) bool { return ptr.Deref(s.AllowVolumeExpansion, false) }),
			age[class](),
		},
	}.of(apiserver.Resource{Plural: "storageclasses", ShortNames: []string{"sc"}})
}

func validateStorageClass(c *check, class, old *storagev1.StorageClass) {
	c.required(path("provisioner"), class.Provisioner)
	oneOf(c, path("reclaimPolicy"), *class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain)
	oneOf(c, path("volumeBindingMode"), *class.VolumeBindingMode, storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
	if old != nil {
		const advice = "it cannot change; use a new name, or delete the class first"
		c.frozen(path("parameters"), class.Parameters, old.Parameters, advice)
		c.frozen(path("provisioner"), class.Provisioner, old.Provisioner, advice)
		c.frozen(path("reclaimPolicy"), class.ReclaimPolicy, old.ReclaimPolicy, advice)
		c.immutable(path("volumeBindingMode"), class.VolumeBindingMode, old.VolumeBindingMode)
	}
}
