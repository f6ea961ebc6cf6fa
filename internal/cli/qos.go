package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
	"github.com/atoll-fleet/atoll/internal/pods/qos"
	"github.com/atoll-fleet/atoll/internal/workload"
)

func newQoSCommand(a *app) *cobra.Command {
	var input inputFlags
	var output outputFlag
	var nodeMemory bytesFlag
	cmd := &cobra.Command{
		Use:     "qos -f FILE... [--node-memory SIZE]",
		GroupID: groupPreview,
		Short:   "Tell each workload's QoS class, why it has it, and what the kernel is told",
		Long: `Tell each workload's QoS class and why it has it, and each container's CPU shares,
weight and quota. With --node-memory, also each container's oom_score_adj.

No cluster is asked. LimitRanges and PriorityClasses count if they are in the input.`,
		Example: `  # Which of these are Guaranteed?
  atoll qos -f app/

  # With the namespace's defaults, on a node with 32Gi
  atoll qos -f app/ -f limitrange.yaml --node-memory 32Gi

  # As one cluster gets them
  atoll render --cluster east | atoll qos -f -`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := a.qosOf(cmd.Context(), &input, int64(nodeMemory))
			if err != nil {
				return err
			}
			if output.structured() {
				return output.print(a.out, report)
			}
			return report.print(a.out, nodeMemory > 0)
		},
	}
	input.addTo(cmd)
	a.charts.addTo(cmd)
	output.addTo(cmd)
	cmd.Flags().Var(&nodeMemory, "node-memory", "the node's memory capacity, such as 32Gi, which oom_score_adj depends on")
	return cmd
}

type qosReport struct {
	Workloads []qosWorkload `json:"workloads"`
	Warnings  []string      `json:"warnings"`
}

type qosWorkload struct {
	Kind      string             `json:"kind"`
	Namespace string             `json:"namespace"`
	Name      string             `json:"name"`
	QOSClass  corev1.PodQOSClass `json:"qosClass"`
	Reason    string             `json:"reason"`
	// Priority is left out if the class is not in the input.
	Priority          *int32         `json:"priority,omitempty"`
	PriorityClassName string         `json:"priorityClassName,omitempty"`
	PodCgroup         cpuSettings    `json:"podCgroup"`
	Containers        []qosContainer `json:"containers"`
}

type qosContainer struct {
	Name        string `json:"name"`
	Init        bool   `json:"init,omitempty"`
	OOMScoreAdj *int   `json:"oomScoreAdj,omitempty"`
	cpuSettings
}

// cpuSettings are those of a cgroup.
type cpuSettings struct {
	Shares     int64 `json:"cpuShares"`
	Weight     int64 `json:"cpuWeight"`
	RuncWeight int64 `json:"cpuWeightRunc,omitempty"`
	Quota      int64 `json:"cpuQuotaMicroseconds,omitempty"`
}

func cpuSettingsOf(c *qos.Container) cpuSettings {
	return cpuSettings{c.CPUShares, qos.Weight(c.CPUShares), qos.RuncWeight(c.CPUShares), qos.Quota(c.Limits.CPU)}
}

func (s cpuSettings) weightText() string { return fmt.Sprintf("%d (%d)", s.Weight, s.RuncWeight) }

func (s cpuSettings) quotaText() string {
	if s.Quota == 0 {
		return "none"
	}
	return fmt.Sprintf("%sms/%dms", strconv.FormatFloat(float64(s.Quota)/1000, 'f', -1, 64), qos.QuotaPeriod/1000)
}

func (a *app) qosOf(ctx context.Context, files *inputFlags, nodeMemory int64) (*qosReport, error) {
	set, err := a.load(files)
	if err != nil {
		return nil, err
	}
	state := set.State()
	templates, err := a.expandedTemplates(ctx, set)
	if err != nil {
		return nil, err
	}
	input, err := workload.Read(templates)
	if err != nil {
		return nil, err
	}
	classes, err := admit.NewClasses(nil)
	if err != nil {
		return nil, err
	}
	classes.Partial = true
	var problems []error
	for _, class := range input.Classes {
		if err := classes.Apply(class); err != nil {
			problems = append(problems, input.Locate(class, err))
		}
	}
	limitRanges := map[string][]*corev1.LimitRange{}
	for _, limitRange := range input.LimitRanges {
		limitRanges[limitRange.Namespace] = append(limitRanges[limitRange.Namespace], limitRange)
	}

	report := &qosReport{Workloads: []qosWorkload{}, Warnings: append([]string{}, set.Warnings...)}
	if len(input.Workloads) == 0 {
		report.Warnings = append(report.Warnings, "the input has no Pod, and nothing that makes pods")
	}
	if len(state.Overrides) > 0 {
		report.Warnings = append(report.Warnings, "overrides are not applied; for one cluster's pods, pipe 'atoll render --cluster NAME' into 'atoll qos -f -'")
	}
	for _, w := range input.Workloads {
		pod, warnings, err := admit.Pod(w.Pod, classes, limitRanges[w.Pod.Namespace])
		report.Warnings = append(report.Warnings, w.Warnings...)
		for _, warning := range warnings {
			report.Warnings = append(report.Warnings, w.Describe()+": "+warning)
		}
		if err != nil {
			for problem := range strings.SplitSeq(err.Error(), "\n") {
				problems = append(problems, fmt.Errorf("%s: %s", w.Describe(), problem))
			}
			continue
		}
		report.Workloads = append(report.Workloads, newQoSWorkload(w, pod, nodeMemory))
	}
	for _, warning := range report.Warnings {
		a.warnf("%s", warning)
	}
	return report, errors.Join(problems...)
}

func newQoSWorkload(w *workload.Workload, admitted *corev1.Pod, nodeMemory int64) qosWorkload {
	result := qosWorkload{
		Kind: w.Ref.Kind, Namespace: admitted.Namespace, Name: w.Ref.Name,
		Priority: admitted.Spec.Priority, PriorityClassName: admitted.Spec.PriorityClassName,
	}
	result.QOSClass, result.Reason = qos.Class(&admitted.Spec)
	alone := w.Pod.Spec.DeepCopy()
	admit.Default(alone, nil)
	if class, _ := qos.Class(alone); class != result.QOSClass {
		result.Reason += fmt.Sprintf(" (%s without the LimitRange's defaults)", class)
	}
	admitted.Status.QOSClass = result.QOSClass
	pod := qos.NewPod(admitted)
	result.PodCgroup = cpuSettings{Shares: pod.CPUShares(), Weight: qos.Weight(pod.CPUShares()), Quota: pod.CPUQuota()}
	for i := range pod.Containers {
		c := &pod.Containers[i]
		container := qosContainer{Name: c.Name, Init: c.Init, cpuSettings: cpuSettingsOf(c)}
		if nodeMemory > 0 {
			container.OOMScoreAdj = new(pod.OOMScoreAdj(c, nodeMemory))
		}
		result.Containers = append(result.Containers, container)
	}
	return result
}

func (r *qosReport) print(w io.Writer, withOOM bool) error {
	if len(r.Workloads) == 0 {
		return nil
	}
	classes := newTable(w, "NAMESPACE", "WORKLOAD", "QOS", "PRIORITY", "REASON")
	for _, item := range r.Workloads {
		priority := item.PriorityClassName
		if item.Priority != nil {
			priority = fmt.Sprint(*item.Priority)
		}
		classes.row(item.Namespace, item.Kind+"/"+item.Name, item.QOSClass, priority, item.Reason)
	}
	if err := classes.flush(); err != nil {
		return err
	}
	fmt.Fprintln(w)
	headers := []string{"NAMESPACE", "WORKLOAD", "CONTAINER", "CPU SHARES", "WEIGHT (RUNC)", "QUOTA"}
	if withOOM {
		headers = append(headers, "OOM_SCORE_ADJ")
	}
	containers := newTable(w, headers...)
	for _, item := range r.Workloads {
		for _, c := range item.Containers {
			cells := []any{item.Namespace, item.Kind + "/" + item.Name, c.Name, c.Shares, c.weightText(), c.quotaText()}
			if withOOM {
				cells = append(cells, *c.OOMScoreAdj)
			}
			containers.row(cells...)
		}
	}
	return containers.flush()
}
