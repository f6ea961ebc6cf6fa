package builtin

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/kindname"
)

const defaultHistory = 10

func workloadResource(plural string, scale *apiserver.Scale, shortNames ...string) apiserver.Resource {
	return apiserver.Resource{Plural: plural, Namespaced: true, ShortNames: shortNames, Categories: inAll(), HasStatus: true, Generation: true, Scale: scale}
}

// scaleOf takes defaulted objects, which always state their replicas.
func scaleOf[T any](parts func(*T) (wanted *int32, present int32, selector *metav1.LabelSelector)) *apiserver.Scale {
	return &apiserver.Scale{
		Get: func(obj runtime.Object) (autoscalingv1.ScaleSpec, autoscalingv1.ScaleStatus) {
			wanted, present, selector := parts(as[T](obj))
			return autoscalingv1.ScaleSpec{Replicas: *wanted}, autoscalingv1.ScaleStatus{Replicas: present, Selector: metav1.FormatLabelSelector(selector)}
		},
		Set: func(obj runtime.Object, replicas int32) {
			wanted, _, _ := parts(as[T](obj))
			*wanted = replicas
		},
	}
}

// checkLastingPods checks the selector and template of a workload whose pods are meant to run for good.
func checkLastingPods(c *check, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec, addedVolumes ...string) {
	at := path("spec")
	c.invalidIf(selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0, at.Child("selector"), selector, "it would select every pod; name the template's labels")
	checkSelects(c, at, selector, template)
	checkTemplate(c, at.Child("template"), template, addedVolumes...)
	oneOf(c, at.Child("template", "spec", "restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	c.forbiddenIf(template.Spec.ActiveDeadlineSeconds != nil, at.Child("template", "spec", "activeDeadlineSeconds"), "these pods are meant to keep running; use a Job")
}

func checkSelects(c *check, spec *field.Path, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	c.requiredIf(selector == nil, spec.Child("selector"), "")
	c.selector(spec.Child("selector"), selector)
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil {
		c.invalidIf(!parsed.Matches(labels.Set(template.Labels)), spec.Child("template", "metadata", "labels"), template.Labels, "spec.selector must select these labels")
	}
}

func controllerRevisions() apiserver.Resource {
	type revision = appsv1.ControllerRevision
	return rules[revision]{
		validate: func(c *check, r, _ *revision) {
			notNegative(c, path("revision"), &r.Revision)
			c.requiredIf(len(r.Data.Raw) == 0, path("data"), "")
		},
		columns: []column[revision]{
			text("Controller", func(r *revision) string {
				owner := metav1.GetControllerOf(r)
				if owner == nil {
					return none
				}
				return kindname.Qualified(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, owner.Kind) + "/" + owner.Name
			}),
			number("Revision", func(r *revision) int64 { return r.Revision }),
			age[revision](),
		},
	}.of(apiserver.Resource{Plural: "controllerrevisions", Namespaced: true})
}
