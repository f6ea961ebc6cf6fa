package workloads

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

const hashLength = 10

// hashOf gives letters and digits that spell no word.
func hashOf(template *corev1.PodTemplateSpec, collisions int32) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	encoded, _ := json.Marshal(template) // it was decoded
	sum := sha256.Sum256(strconv.AppendInt(encoded, int64(collisions), 10))
	for i := range hashLength {
		sum[i] = alphabet[int(sum[i])%len(alphabet)]
	}
	return string(sum[:hashLength])
}

func hashedName(owner object, hash string) string {
	name := owner.GetName()
	return name[:min(len(name), validation.DNS1123SubdomainMaxLength-hashLength-1)] + "-" + hash
}

// recordRevision makes the template the newest revision of a StatefulSet or DaemonSet, and forgets the oldest that are not in use.
func (p *plan) recordRevision(owner object, template *corev1.PodTemplateSpec, revisions []*appsv1.ControllerRevision,
	limit *int32, inUse func(*appsv1.ControllerRevision) bool,
) (hash string) {
	hash = hashOf(template, 0)
	name := hashedName(owner, hash)
	old := where(revisions, func(r *appsv1.ControllerRevision) bool { return r.Name != name })
	slices.SortStableFunc(old, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	number := int64(1)
	if len(old) > 0 {
		number = old[len(old)-1].Revision + 1
	}
	switch i := slices.IndexFunc(revisions, func(r *appsv1.ControllerRevision) bool { return r.Name == name }); {
	case i < 0:
		p.add(create, &appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: owner.GetNamespace(), Name: name, Annotations: owner.GetAnnotations(),
				Labels:          labels.Merge(template.Labels, labels.Set{appsv1.ControllerRevisionHashLabelKey: hash}),
				OwnerReferences: []metav1.OwnerReference{controllerRef(owner)},
			},
			Data: runtime.RawExtension{Raw: patchTo(template)}, Revision: number,
		})
	case revisions[i].Revision < number:
		restored := revisions[i].DeepCopy()
		restored.Revision = number
		p.add(update, restored)
	}
	unused := slices.DeleteFunc(old, inUse)
	for _, r := range unused[:max(0, len(unused)-max(0, int(ptr.Deref(limit, 10))))] {
		if r.DeletionTimestamp == nil {
			p.add(remove, r)
		}
	}
	return hash
}

// patchTo gives the patch that "kubectl rollout undo" sends to restore the template.
func patchTo(template *corev1.PodTemplateSpec) []byte {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(template) // it was decoded
	fields["$patch"] = "replace"
	patch, _ := json.Marshal(map[string]any{"spec": map[string]any{"template": fields}})
	return patch
}

// templateIn returns nil if the revision is not one of patchTo's.
func templateIn(revision *appsv1.ControllerRevision) *corev1.PodTemplateSpec {
	var patch struct {
		Spec struct{ Template *corev1.PodTemplateSpec }
	}
	if json.Unmarshal(revision.Data.Raw, &patch) != nil {
		return nil
	}
	return patch.Spec.Template
}

func revisionLabel(pod *corev1.Pod) string { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] }
