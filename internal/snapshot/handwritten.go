package snapshot

import (
	"bytes"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// defaultMaxPods is the kubelet's.
const defaultMaxPods = 110

// complete adds to an object that a person wrote what a cluster would have. Text is its JSON.
func complete(object runtime.Object, text []byte) (warning string, err error) {
	switch object := object.(type) {
	case *corev1.Node:
		return "", completeNode(&object.Status)
	case *corev1.Namespace:
		metav1.SetMetaDataLabel(&object.ObjectMeta, corev1.LabelMetadataName, object.Name)
	case *corev1.Pod:
		admit.Default(&object.Spec, nil)
		if object.Status.Phase == "" && object.Spec.NodeName != "" {
			object.Status.Phase = corev1.PodRunning
		}
	case *policyv1.PodDisruptionBudget:
		if !bytes.Contains(text, []byte(`"disruptionsAllowed":`)) {
			return "status.disruptionsAllowed is missing, so the budget allows no disruption; the scheduler does not work it out from the spec", nil
		}
	}
	return "", nil
}

func completeNode(status *corev1.NodeStatus) error {
	if len(status.Allocatable) == 0 && len(status.Capacity) == 0 {
		return &fieldError{[]string{"status", "allocatable"}, "is missing; give the node's size, as in {cpu: 4, memory: 16Gi}"}
	}
	if len(status.Allocatable) == 0 {
		status.Allocatable = status.Capacity.DeepCopy()
	}
	if len(status.Capacity) == 0 {
		status.Capacity = status.Allocatable.DeepCopy()
	}
	if _, stated := status.Allocatable[corev1.ResourcePods]; !stated {
		pods, stated := status.Capacity[corev1.ResourcePods]
		if !stated {
			pods = *resource.NewQuantity(defaultMaxPods, resource.DecimalSI)
		}
		status.Allocatable[corev1.ResourcePods], status.Capacity[corev1.ResourcePods] = pods, pods
	}
	return nil
}

// unrankedPod states no priority, and so waits for the classes, which kubectl prints after the pods.
type unrankedPod struct {
	// protobuf takes a tenth of the memory of a Pod.
	protobuf []byte
	source   string
}

func (r *Reader) postpone(pod *corev1.Pod, source string) error {
	protobuf, err := pod.Marshal()
	r.unranked = append(r.unranked, unrankedPod{protobuf, source})
	return err
}

func (r *Reader) rankPods() error {
	if len(r.unranked) == 0 {
		return nil
	}
	classes, err := admit.NewClasses(slices.Concat(r.Classes, r.classes))
	if err != nil {
		return err
	}
	for _, waiting := range r.unranked {
		pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}
		if err := pod.Unmarshal(waiting.protobuf); err != nil {
			return err
		}
		if !classes.Rank(&pod.Spec) {
			return fmt.Errorf("%s: Pod %s/%s: spec.priorityClassName: there is no PriorityClass %.253q; add it to the snapshot, or give the pod a spec.priority",
				waiting.source, pod.Namespace, pod.Name, pod.Spec.PriorityClassName)
		}
		if err := r.Visit(pod); err != nil {
			return err
		}
	}
	r.unranked = nil
	return nil
}
