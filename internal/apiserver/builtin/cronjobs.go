package builtin

import (
	"strings"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

// longestCronJobName leaves room in a label for the time that each Job's name ends with.
const longestCronJobName = 52

func cronJobs() apiserver.Resource {
	return rules[batchv1.CronJob]{
		defaults: func(j *batchv1.CronJob) {
			fill(&j.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
			fillPointer(&j.Spec.Suspend, false)
			fillPointer(&j.Spec.SuccessfulJobsHistoryLimit, 3)
			fillPointer(&j.Spec.FailedJobsHistoryLimit, 1)
			defaultJobTemplate(&j.Spec.JobTemplate.Spec)
		},
		validate: validateCronJob,
		columns: append([]column[batchv1.CronJob]{
			text("Schedule", func(j *batchv1.CronJob) string { return j.Spec.Schedule }),
			text("Timezone", func(j *batchv1.CronJob) string { return printed(j.Spec.TimeZone, none) }),
			text("Suspend", func(j *batchv1.CronJob) metav1.ConditionStatus {
				if ptr.Deref(j.Spec.Suspend, false) {
					return metav1.ConditionTrue
				}
				return metav1.ConditionFalse
			}),
			number("Active", func(j *batchv1.CronJob) int { return len(j.Status.Active) }),
			text("Last Schedule", func(j *batchv1.CronJob) string {
				if j.Status.LastScheduleTime == nil {
					return none
				}
				return since(*j.Status.LastScheduleTime)
			}),
			age[batchv1.CronJob](),
		}, templateColumns(func(j *batchv1.CronJob) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &j.Spec.JobTemplate.Spec.Template, j.Spec.JobTemplate.Spec.Selector
		})...),
	}.of(workloadResource("cronjobs", nil, "cj"))
}

func validateCronJob(c *check, job, _ *batchv1.CronJob) {
	spec, at := &job.Spec, path("spec")
	c.invalidIf(len(job.Name) > longestCronJobName, path("metadata", "name"), job.Name, validation.MaxLenError(longestCronJobName))
	c.requiredFormat(at.Child("schedule"), spec.Schedule, isSchedule)
	oneOf(c, at.Child("concurrencyPolicy"), spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	notNegative(c, at.Child("startingDeadlineSeconds"), spec.StartingDeadlineSeconds)
	notNegative(c, at.Child("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit)
	notNegative(c, at.Child("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit)
	checkJobSpec(c, at.Child("jobTemplate", "spec"), &spec.JobTemplate.Spec)
	c.invalidIf(spec.JobTemplate.Spec.Selector != nil, at.Child("jobTemplate", "spec", "selector"), field.OmitValueType{}, "the server makes each Job's selector; remove it")
}

func isSchedule(schedule string) []string {
	// This also keeps from the parser a zone without a schedule, on which it panics.
	if strings.Contains(schedule, "TZ") {
		return []string{"put the time zone in spec.timeZone"}
	}
	if _, err := cron.ParseStandard(schedule); err != nil {
		return []string{err.Error()}
	}
	return nil
}
