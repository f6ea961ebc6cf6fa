// Package workload reads, from a template of any kind that makes pods, which pods it makes and how it replaces them.
package workload

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
)

// The kinds that make pods.
const (
	KindPod                   = "Pod"
	KindDeployment            = "Deployment"
	KindStatefulSet           = "StatefulSet"
	KindReplicaSet            = "ReplicaSet"
	KindReplicationController = "ReplicationController"
	KindDaemonSet             = "DaemonSet"
	KindJob                   = "Job"
	KindCronJob               = "CronJob"
)

// Workload is an object that makes pods.
type Workload struct {
	Ref appsapi.ObjectRef
	// Source is where it was written, such as "app.yaml:12". It may be empty.
	Source string
	// Pod comes from the pod template, has the workload's name and namespace, and is not yet admitted.
	Pod *corev1.Pod
	// Replicas is how many pods run at once. For a DaemonSet it is 1, and means on each node.
	Replicas int32
	// ReplicasOmitted is set when Replicas is only the default, which does not replace a running workload's number.
	ReplicasOmitted bool
	// Selector finds the workload's pods. It is nil for Pods, Jobs and CronJobs.
	Selector labels.Selector
	// Suspended is set for a suspended Job or CronJob, and a paused Deployment.
	Suspended bool
	// FirstOrdinal and Ordered are a StatefulSet's. An ordered one makes a pod only once those before it are ready.
	FirstOrdinal int32
	Ordered      bool
	// Completions is a Job's, and nil for a work queue.
	Completions *int32
	// Concurrency is a CronJob's.
	Concurrency batchv1.ConcurrencyPolicy
	Update      Update
	// Warnings stand alone: each names the source and the object.
	Warnings []string
}

// Describe gives the start of a message, such as "app.yaml:12: Deployment shop/web".
func (w *Workload) Describe() string { return describe(w.Source, w.Ref) }

func describe(source string, ref appsapi.ObjectRef) string {
	if source == "" {
		return ref.String()
	}
	return source + ": " + ref.String()
}

// SpecPath returns where an object keeps its pods' spec, if its kind makes pods.
func SpecPath(ref appsapi.ObjectRef) ([]string, bool) {
	path, found := kinds.PodSpecPath(ref.Group, ref.Kind)
	return path, found && ref.Kind != "PodTemplate"
}

// From returns nil, and no error, for a kind that makes no pods.
func From(t *fleet.Template) (*Workload, error) {
	if _, makesPods := SpecPath(t.Ref); !makesPods {
		return nil, nil
	}
	w := &Workload{Ref: t.Ref, Source: t.Source, Replicas: 1}
	if err := w.read(t); err != nil {
		return nil, fmt.Errorf("%s: %w", w.Describe(), err)
	}
	w.Pod.Name, w.Pod.Namespace = t.Ref.Name, cmp.Or(t.Ref.Namespace, metav1.NamespaceDefault)
	for _, slip := range Slips(t.Ref, t.Object) {
		w.warnf("%s", slip.Message)
	}
	return w, nil
}

func (w *Workload) warnf(format string, args ...any) {
	w.Warnings = append(w.Warnings, w.Describe()+": "+fmt.Sprintf(format, args...))
}

func (w *Workload) read(t *fleet.Template) error {
	switch t.Ref.Kind {
	case KindDeployment:
		return decodeInto(t, w.readDeployment)
	case KindStatefulSet:
		return decodeInto(t, w.readStatefulSet)
	case KindDaemonSet:
		return decodeInto(t, w.readDaemonSet)
	case KindReplicaSet:
		return decodeInto(t, func(set *appsv1.ReplicaSet) error {
			return w.readReplicated(&set.Spec.Template, set.Spec.Selector, set.Spec.Replicas)
		})
	case KindReplicationController:
		return decodeInto(t, func(controller *corev1.ReplicationController) error {
			template := cmp.Or(controller.Spec.Template, &corev1.PodTemplateSpec{})
			selector := &metav1.LabelSelector{MatchLabels: controller.Spec.Selector}
			if len(selector.MatchLabels) == 0 {
				selector.MatchLabels = template.Labels
			}
			return w.readReplicated(template, selector, controller.Spec.Replicas)
		})
	case KindJob:
		return decodeInto(t, func(job *batchv1.Job) error { return w.readJob(&job.Spec, "spec") })
	case KindCronJob:
		return decodeInto(t, func(cron *batchv1.CronJob) error {
			err := w.readJob(&cron.Spec.JobTemplate.Spec, "spec.jobTemplate.spec")
			w.Suspended = w.Suspended || ptr.Deref(cron.Spec.Suspend, false)
			w.Concurrency = cmp.Or(cron.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
			return errors.Join(err, oneOf("spec.concurrencyPolicy", w.Concurrency, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent))
		})
	}
	return decodeInto(t, func(pod *corev1.Pod) error {
		w.Pod = pod
		return nil
	})
}

// decodeInto hands a template to use as its Go type.
func decodeInto[T any](t *fleet.Template, use func(*T) error) error {
	typed := new(T)
	err := utiljson.Unmarshal(t.JSON, typed)
	if err == nil {
		return use(typed)
	}
	// The decoder does not say where a malformed quantity is.
	for _, finding := range kinds.Check(t.Object) {
		if finding.Fault == kinds.WrongType {
			return fmt.Errorf("%s %s", fieldName(finding.Steps), finding.Message)
		}
	}
	return err
}

func podOf(template *corev1.PodTemplateSpec) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels, Annotations: template.Annotations}, Spec: template.Spec}
}

func (w *Workload) readReplicated(template *corev1.PodTemplateSpec, selector *metav1.LabelSelector, replicas *int32) error {
	w.Pod, w.Replicas, w.ReplicasOmitted = podOf(template), ptr.Deref(replicas, 1), replicas == nil
	if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		w.warnf("spec.selector is missing, so an API server will refuse it; add matchLabels with the pod template's labels")
		selector = &metav1.LabelSelector{MatchLabels: template.Labels}
	}
	if policy := template.Spec.RestartPolicy; policy != "" && policy != corev1.RestartPolicyAlways {
		w.warnf("spec.template.spec.restartPolicy is %.60q, so an API server will refuse it; remove the field, or use a Job", policy)
	}
	var err error
	if w.Selector, err = metav1.LabelSelectorAsSelector(selector); err != nil {
		return fmt.Errorf("spec.selector: %w", err)
	}
	if !w.Selector.Matches(labels.Set(template.Labels)) {
		w.warnf("spec.selector does not match spec.template.metadata.labels, so an API server will refuse it; make them agree")
	}
	return notNegative("spec.replicas", w.Replicas)
}

func (w *Workload) readJob(spec *batchv1.JobSpec, field string) error {
	w.Pod, w.Completions, w.Suspended = podOf(&spec.Template), spec.Completions, ptr.Deref(spec.Suspend, false)
	parallelism := ptr.Deref(spec.Parallelism, 1)
	w.Replicas = min(parallelism, ptr.Deref(spec.Completions, parallelism))
	return cmp.Or(notNegative(field+".parallelism", parallelism), notNegative(field+".completions", w.Replicas))
}

func notNegative(field string, n int32) error {
	if n < 0 {
		return fmt.Errorf("%s is %d; make it 0 or more", field, n)
	}
	return nil
}

func oneOf[T ~string](field string, value T, choices ...T) error {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if value == choice {
			return nil
		}
		names[i] = string(choice)
	}
	return fmt.Errorf("%s is %.60q; write %s", field, value, strings.Join(names, " or "))
}

// fieldName gives a path as kubectl would, such as spec.containers[0].image.
func fieldName(steps []string) string {
	var name strings.Builder
	for _, step := range steps {
		if strings.Trim(step, "0123456789") == "" {
			name.WriteString("[" + step + "]")
		} else {
			name.WriteString("." + step)
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}
