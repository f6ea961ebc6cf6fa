package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/workload"
)

// run is one workload on its way into the cluster.
type run struct {
	*workload.Workload
	// old are its pods in the snapshot; after prepare, without the terminating ones, which are in leaving.
	old, leaving []*livePod
	succeeded    int
	// remaining counts those of old that the plan has not removed.
	remaining int
	// namesakeIn is another namespace in which a workload of its kind and name runs.
	namesakeIn string

	desired  int
	admitted *corev1.Pod
	spread   labels.Selector
	// nodes are those that should run a DaemonSet's pod.
	nodes []string
	// changed tells whether the template differs from that of old.
	changed bool

	action  Action
	notes   []string
	slots   []*slot
	rolling *rolling
	removed int
	// failure is the last decision against one of its pods. It holds for any like pod while Forecast.changes is failedAt.
	failure  pods.Decision
	failedAt int
}

func (r *run) priority() int32 { return *r.admitted.Spec.Priority }

func (r *run) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// newRevision stands for the hash of a template that no pod has yet.
const newRevision = "new"

// prepare admits a workload's pod, and settles how many there are to be and whether they differ from the running ones.
func (f *Forecast) prepare(r *run, classes *admit.Classes, refusals *remarks) {
	for _, pod := range r.old {
		if pod.terminating {
			r.leaving = append(r.leaving, pod)
		}
	}
	r.old = slices.DeleteFunc(r.old, func(pod *livePod) bool { return pod.terminating })
	slices.SortFunc(r.old, deletionOrder)
	r.remaining = len(r.old)

	warnings, err := f.admit(r, classes, newRevision)
	if err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			refusals.add(r, line)
		}
		return
	}
	for _, warning := range slices.Concat(r.Warnings, warnings) {
		f.warnings.add(r, strings.TrimPrefix(warning, r.Describe()+": "))
	}
	if len(r.old) == 0 && r.namesakeIn != "" {
		f.warnings.add(r, fmt.Sprintf("it is planned as new, but one of its name runs in namespace %[1]s; to update that one, set metadata.namespace or give -n %[1]s", r.namesakeIn))
	}
	for _, constraint := range pods.Unmodelled(r.admitted) {
		f.warnings.add(r, "not modelled: "+constraint)
	}
	switch {
	case r.Ref.Kind == workload.KindDaemonSet:
		f.chooseNodes(r)
	case r.ReplicasOmitted && len(r.old) > 0:
		r.desired = len(r.old)
		r.notef("spec.replicas is not set, so it stays at %d", r.desired)
	}
	if len(r.old) == 0 || r.Update.Strategy == "" {
		return
	}
	if r.changed = f.judgeChange(r); !r.changed {
		_, _ = f.admit(r, classes, r.old[len(r.old)-1].revision) // only a label differs from what was just admitted
	}
}

func (f *Forecast) admit(r *run, classes *admit.Classes, revision string) (warnings []string, err error) {
	pod := *r.Pod
	// The scheduler spreads the pods of a ReplicaSet or StatefulSet, but not those of a DaemonSet.
	if r.Ref.Kind != workload.KindDaemonSet {
		r.spread = r.Selector
	}
	if label := revisionLabel(r.Ref.Kind); label != "" && revision != "" {
		pod.Labels = withLabel(pod.Labels, label, revision)
		if r.Ref.Kind == workload.KindDeployment {
			sameRevision, _ := labels.SelectorFromValidatedSet(labels.Set{label: revision}).Requirements()
			r.spread = r.Selector.Add(sameRevision...)
		}
	}
	switch r.Ref.Kind {
	case workload.KindJob, workload.KindCronJob:
		pod.Labels = withLabel(pod.Labels, batchv1.JobNameLabel, r.Ref.Name)
		pod.Labels["job-name"] = r.Ref.Name
	case workload.KindDaemonSet:
		pod.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, workload.DaemonTolerations(pod.Spec.HostNetwork))
	}
	// A pod that was read from the cluster keeps its priority, whatever has become of its class.
	settled := r.Ref.Kind == workload.KindPod && len(r.old) > 0 && ptr.Equal(pod.Spec.Priority, &r.old[0].priority)
	if settled {
		pod.Spec.Priority, pod.Spec.PreemptionPolicy, pod.Spec.PriorityClassName = nil, nil, ""
	}
	if r.admitted, warnings, err = admit.Pod(&pod, classes, f.limitRanges[pod.Namespace]); err == nil && settled {
		spec, given := &r.admitted.Spec, &r.Pod.Spec
		spec.Priority, spec.PreemptionPolicy, spec.PriorityClassName = given.Priority, given.PreemptionPolicy, given.PriorityClassName
	}
	return warnings, err
}

// judgeChange decides whether a running workload's template has changed, and notes why.
func (f *Forecast) judgeChange(r *run) bool {
	if replaced, known := f.options.Replaced[r.Ref]; known {
		return replaced
	}
	wanted := look(&r.admitted.Spec)
	switch rollout := cmp.Or(f.options.Rollout, RolloutAuto); {
	case rollout != RolloutAuto:
		return rollout == RolloutAlways
	case slices.ContainsFunc(r.old, func(pod *livePod) bool { return pod.look != wanted }):
		return true
	case r.desired != len(r.old) && r.Ref.Kind != workload.KindDaemonSet:
		r.notef("its pods look like the template, so only their number is taken to change; --rollout=always replaces them too")
		return false
	}
	r.notef("its pods look like the template, but a snapshot does not show every field, so it is taken to have changed; --rollout=never keeps them")
	return true
}
