package builtin

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

func jobs() apiserver.Resource {
	resource := workloadResource("jobs", nil)
	resource.OrphanByDefault = true
	return rules[batchv1.Job]{
		defaults: defaultJob,
		create:   generateSelector,
		validate: validateJob,
		fields: func(j *batchv1.Job) fields.Set {
			return fields.Set{"status.successful": strconv.Itoa(int(j.Status.Succeeded))}
		},
		columns: append([]column[batchv1.Job]{
			text("Status", jobState), text("Completions", jobCompletions), text("Duration", jobDuration), age[batchv1.Job](),
		}, templateColumns(func(j *batchv1.Job) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &j.Spec.Template, j.Spec.Selector
		})...),
	}.of(resource)
}

func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	if spec.Parallelism == nil {
		fillPointer(&spec.Completions, 1)
	}
	fillPointer(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		fillPointer(&spec.BackoffLimit, math.MaxInt32)
	}
	fillPointer(&spec.BackoffLimit, 6)
	fillPointer(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	fillPointer(&spec.Suspend, false)
	fillPointer(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		fillPointer(&spec.PodReplacementPolicy, batchv1.Failed)
	}
	fillPointer(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
	if len(job.Labels) == 0 {
		job.Labels = spec.Template.Labels // shared, so that the Job also gets those of generateSelector
	}
	defaultJobTemplate(spec)
}

// defaultJobTemplate is all that the Job within a CronJob gets.
func defaultJobTemplate(spec *batchv1.JobSpec) {
	defaultPodSpec(&spec.Template.Spec)
	if spec.PodFailurePolicy != nil {
		for _, rule := range spec.PodFailurePolicy.Rules {
			for i := range rule.OnPodConditions {
				fill(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
			}
		}
	}
}

// ownLabels tie a Job's pods to it and to no namesake.
func ownLabels(job *batchv1.Job) map[string]string {
	return map[string]string{
		batchv1.JobNameLabel: job.Name, "job-name": job.Name,
		batchv1.ControllerUidLabel: string(job.UID), "controller-uid": string(job.UID),
	}
}

func generateSelector(job *batchv1.Job) {
	spec := &job.Spec
	if *spec.ManualSelector {
		return
	}
	for key, value := range ownLabels(job) {
		if !metav1.HasLabel(spec.Template.ObjectMeta, key) {
			metav1.SetMetaDataLabel(&spec.Template.ObjectMeta, key, value)
		}
	}
	fillPointer(&spec.Selector, metav1.LabelSelector{})
	if _, stated := spec.Selector.MatchLabels[batchv1.ControllerUidLabel]; !stated {
		metav1.AddLabelToSelector(spec.Selector, batchv1.ControllerUidLabel, string(job.UID))
	}
}

func validateJob(c *check, job, old *batchv1.Job) {
	spec, at := &job.Spec, path("spec")
	checkJobSpec(c, at, spec)
	checkSelects(c, at, spec.Selector, &spec.Template)
	if old != nil {
		checkJobUpdate(c, spec, old)
		return
	}
	if *spec.ManualSelector {
		return
	}
	own := ownLabels(job)
	for _, key := range slices.Sorted(maps.Keys(own)) {
		c.invalidIf(spec.Template.Labels[key] != own[key], at.Child("template", "metadata", "labels").Key(key), spec.Template.Labels[key], "the server sets this label; remove it")
	}
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err == nil {
		c.invalidIf(!selector.Matches(labels.Set(own)), at.Child("selector"), spec.Selector, "the server makes a Job's selector; remove it, or set manualSelector")
	}
}

func checkJobSpec(c *check, at *field.Path, spec *batchv1.JobSpec) {
	notNegative(c, at.Child("parallelism"), spec.Parallelism)
	notNegative(c, at.Child("completions"), spec.Completions)
	notNegative(c, at.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds)
	notNegative(c, at.Child("backoffLimit"), spec.BackoffLimit)
	notNegative(c, at.Child("ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished)
	mode := ptr.Deref(spec.CompletionMode, batchv1.NonIndexedCompletion)
	oneOf(c, at.Child("completionMode"), mode, batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)
	c.requiredIf(mode == batchv1.IndexedCompletion && spec.Completions == nil, at.Child("completions"), "an indexed Job needs it")
	checkTemplate(c, at.Child("template"), &spec.Template)
	restart, restartAt := spec.Template.Spec.RestartPolicy, at.Child("template", "spec", "restartPolicy")
	c.requiredIf(restart == corev1.RestartPolicyAlways, restartAt, "a Job's pods must be able to end; use OnFailure or Never")
	c.invalidIf(restart == corev1.RestartPolicyOnFailure && spec.PodFailurePolicy != nil, restartAt, restart, "podFailurePolicy needs Never")
}

func checkJobUpdate(c *check, spec *batchv1.JobSpec, old *batchv1.Job) {
	at := path("spec")
	if elastic := *spec.CompletionMode == batchv1.IndexedCompletion && ptr.Equal(spec.Completions, spec.Parallelism); !elastic {
		c.immutable(at.Child("completions"), spec.Completions, old.Spec.Completions)
	}
	c.immutable(at.Child("selector"), spec.Selector, old.Spec.Selector)
	c.immutable(at.Child("completionMode"), spec.CompletionMode, old.Spec.CompletionMode)
	c.immutable(at.Child("podFailurePolicy"), spec.PodFailurePolicy, old.Spec.PodFailurePolicy)
	c.immutable(at.Child("successPolicy"), spec.SuccessPolicy, old.Spec.SuccessPolicy)
	c.immutable(at.Child("backoffLimitPerIndex"), spec.BackoffLimitPerIndex, old.Spec.BackoffLimitPerIndex)
	c.immutable(at.Child("managedBy"), spec.ManagedBy, old.Spec.ManagedBy)
	template, oldTemplate := spec.Template.DeepCopy(), old.Spec.Template.DeepCopy()
	// A queue may still steer the pods of a Job that has never run.
	if *old.Spec.Suspend && old.Status.StartTime == nil {
		for _, t := range []*corev1.PodTemplateSpec{template, oldTemplate} {
			t.Labels, t.Annotations, t.Spec.Tolerations, t.Spec.SchedulingGates = nil, nil, nil, nil
			clearNodeChoice(&t.Spec)
		}
	}
	c.invalidIf(!equality.Semantic.DeepEqual(template, oldTemplate), at.Child("template"), field.OmitValueType{}, apivalidation.FieldImmutableErrorMsg)
}

func jobState(job *batchv1.Job) string {
	first := func(types ...batchv1.JobConditionType) string {
		for _, wanted := range types {
			if slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == wanted && c.Status == corev1.ConditionTrue }) {
				return string(wanted)
			}
		}
		return ""
	}
	if ended := first(batchv1.JobComplete, batchv1.JobFailed); ended != "" {
		return ended
	}
	if job.DeletionTimestamp != nil {
		return "Terminating"
	}
	return cmp.Or(first(batchv1.JobSuspended, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet), "Running")
}

func jobCompletions(job *batchv1.Job) string {
	done := outOf(job.Status.Succeeded, ptr.Deref(job.Spec.Completions, 1))
	if job.Spec.Completions == nil && ptr.Deref(job.Spec.Parallelism, 0) > 1 {
		return fmt.Sprintf("%s of %d", done, *job.Spec.Parallelism)
	}
	return done
}

func jobDuration(job *batchv1.Job) string {
	if job.Status.StartTime == nil {
		return ""
	}
	return duration.HumanDuration(ptr.Deref(job.Status.CompletionTime, metav1.Now()).Sub(job.Status.StartTime.Time))
}
