package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

func (p *plugin) admitPod(ctx context.Context, request admission.Attributes, pod *corev1.Pod) error {
	stored, err := p.client.SchedulingV1().PriorityClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	classes, err := admit.NewClasses(pointers(stored.Items))
	if err != nil {
		return err
	}
	ranges, err := p.client.CoreV1().LimitRanges(request.GetNamespace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	admitted, _, refusal := admit.Pod(pod, classes, pointers(ranges.Items))
	if refusal == nil {
		*pod = *admitted
		return nil
	}
	// Kubernetes calls a pod that no cluster would take invalid, and only otherwise forbidden.
	admit.Default(&pod.Spec, pointers(ranges.Items))
	if errs := builtin.ValidatePodSpec(&pod.Spec); len(errs) > 0 {
		return apierrors.NewInvalid(request.GetKind().GroupKind(), cmp.Or(pod.Name, pod.GenerateName), errs)
	}
	return admission.NewForbidden(request, refusal)
}

// keepAdmitted lets a pod be applied again from a file that lacks what admission gave it.
func keepAdmitted(pod, old *corev1.Pod) {
	spec := &pod.Spec
	spec.Priority = cmp.Or(spec.Priority, old.Spec.Priority)
	spec.PreemptionPolicy = cmp.Or(spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
	spec.PriorityClassName = cmp.Or(spec.PriorityClassName, old.Spec.PriorityClassName)
	admit.Default(spec, nil)
}

func (p *plugin) admitPriorityClass(ctx context.Context, request admission.Attributes, class *schedulingv1.PriorityClass) error {
	if !class.GlobalDefault {
		return nil
	}
	stored, err := p.client.SchedulingV1().PriorityClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, other := range stored.Items {
		if other.GlobalDefault && other.Name != class.Name {
			return admission.NewForbidden(request, fmt.Errorf("globalDefault: %s is the default already, and there can be only one; unset one of them", other.Name))
		}
	}
	return nil
}

func keepSystemClass(class *schedulingv1.PriorityClass) error {
	if class.Value > admit.HighestUserPriority {
		return apierrors.NewForbidden(schedulingv1.Resource("priorityclasses"), class.Name, errors.New("every cluster has this class"))
	}
	return nil
}
