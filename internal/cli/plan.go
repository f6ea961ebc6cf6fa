package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apiruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-fleet/atoll/internal/forecast"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/workload"
)

type planOptions struct {
	input             inputFlags
	snapshot          snapshotFlags
	output            outputFlag
	disablePreemption bool
	rollout           string
	failOn            []string
	fleet, all        bool
	timeout           time.Duration
}

var (
	planFailures = []string{string(pods.Preempts), string(pods.Unschedulable)}
	planRollouts = []string{string(forecast.RolloutAuto), string(forecast.RolloutAlways), string(forecast.RolloutNever)}
)

func (o *planOptions) showsAll() bool { return o.all || o.output.format == formatWide }

func newPlanCommand(a *app) *cobra.Command {
	o := &planOptions{}
	cmd := &cobra.Command{
		Use:     "plan -f WORKLOADS [--snapshot FILE | --cluster NAME | --fleet]",
		GroupID: groupPreview,
		Short:   "Show where new pods would go, and whom they would preempt",
		Long: `Show where each new pod would go and whom it would preempt, in queue order, each seeing the effect of those before.
A workload that already runs is planned as an update. Nothing is changed.

The cluster is a snapshot, a member of the hub, or else the kubeconfig's. The exit status is 0 whatever the outcome, unless --fail-on is given.

With --fleet the files are a change to the hub, as for 'atoll apply'. It shows where the replicas would go, which Subscriptions
would give way, and what each member's own scheduler would do. Without files it shows what is pending now.`,
		Example: `  atoll plan -f web.yaml
  atoll plan -f web.yaml --snapshot prod.json --fail-on preempts,unschedulable
  atoll render -f app/ --cluster east | atoll plan -f - --cluster east
  atoll plan --fleet -f app/`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.check(cmd); err != nil {
				return err
			}
			if o.fleet {
				return a.planFleet(cmd, o)
			}
			return a.plan(cmd.Context(), o)
		},
	}
	o.input.addTo(cmd)
	o.snapshot.addTo(cmd)
	o.output.addTo(cmd, formatJSON, formatYAML, formatWide)
	a.charts.addTo(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&o.fleet, "fleet", false, "plan a change to the hub: placements, preemption between Subscriptions, and each member's pods")
	flags.BoolVar(&o.all, "all", false, "show every pod, victim and warning, as -o wide does")
	flags.DurationVar(&o.timeout, "timeout", 15*time.Second, "with --fleet, how long the reading of one member may take")
	flags.BoolVar(&o.disablePreemption, "disable-preemption", false, "plan for a scheduler that never preempts; with --fleet, for the hub's and the members'")
	flags.StringSliceVar(&o.failOn, "fail-on", nil, "exit with 1 if any pod has this outcome: preempts, unschedulable, or both with a comma")
	flags.StringVar(&o.rollout, "rollout", string(forecast.RolloutAuto), "whether a running workload's pods are replaced: always, never, or auto (unless only their number seems to change)")
	// These fail only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("fail-on", completingList(func(context.Context, *cobra.Command, []string) []string { return planFailures }))
	_ = cmd.RegisterFlagCompletionFunc("rollout", completeWords(planRollouts...))
	return cmd
}

func (o *planOptions) check(cmd *cobra.Command) error {
	unknown := func(outcome string) bool { return !slices.Contains(planFailures, outcome) }
	switch flags := cmd.Flags(); {
	case o.fleet && (flags.Changed("snapshot") || flags.Changed("cluster")):
		return usagef("--fleet reads the hub's members itself; leave out --snapshot and --cluster")
	case o.fleet && flags.Changed("rollout"):
		return usagef("--fleet knows which pod templates change; leave out --rollout")
	case o.fleet && !o.input.given() && (flags.Changed("kustomize") || o.input.recursive):
		return usagef("-k and -R need a folder; leave them out to plan what is pending on the hub")
	case flags.Changed("timeout") && (!o.fleet || o.timeout <= 0):
		return usagef("--timeout goes with --fleet, and takes a duration above 0, such as 30s")
	case slices.ContainsFunc(o.failOn, unknown), cmd.Flags().Changed("fail-on") && len(o.failOn) == 0:
		return usagef("--fail-on takes preempts, unschedulable, or both with a comma")
	case !slices.Contains(planRollouts, o.rollout):
		return usagef("--rollout takes auto, always or never")
	case slices.Contains(o.input.paths, "-") && slices.Contains(o.snapshot.paths, "-"):
		return usagef("-f and --snapshot cannot both read standard input; give one a file")
	}
	return nil
}

func (a *app) plan(ctx context.Context, o *planOptions) error {
	defer collectLessOften()()
	input, warnings, err := a.loadPlanInput(ctx, &o.input)
	var plan *forecast.Plan
	if err == nil {
		plan, err = a.forecast(ctx, o, input)
	}
	if err != nil {
		a.warnOfPlan(warnings, false) // a misspelt field may be the cause
		return err
	}
	plan.Warnings = append(append([]string{}, warnings...), plan.Warnings...)
	if o.output.structured() {
		err = o.output.print(a.out, plan)
	} else {
		err = printPlan(a.outWithStates(), plan, o.showsAll())
	}
	a.warnOfPlan(plan.Warnings, o.showsAll())
	return errors.Join(err, o.failure(plan.Summary))
}

// failure is what --fail-on makes of the pods' outcomes.
func (o *planOptions) failure(total forecast.Tally) error {
	var errs []error
	if n := total.Preempts; n > 0 && slices.Contains(o.failOn, string(pods.Preempts)) {
		errs = append(errs, fmt.Errorf("%s would preempt others (--fail-on preempts)", phrase.Count(n, "pod")))
	}
	if n := total.Unschedulable; n > 0 && slices.Contains(o.failOn, string(pods.Unschedulable)) {
		errs = append(errs, fmt.Errorf("%s would be unschedulable (--fail-on unschedulable)", phrase.Count(n, "pod")))
	}
	return errors.Join(errs...)
}

func (a *app) loadPlanInput(ctx context.Context, flags *inputFlags) (_ workload.Input, warnings []string, _ error) {
	set, err := a.load(flags)
	if err != nil {
		return workload.Input{}, nil, err
	}
	state, warnings := set.State(), set.Warnings
	if len(state.Overrides) > 0 {
		warnings = append(warnings, "the input's overrides are not applied; to plan what a cluster gets, pipe 'atoll render --cluster NAME' into 'atoll plan -f -'")
	}
	templates, err := a.expandedTemplates(ctx, set)
	if err != nil {
		return workload.Input{}, warnings, err
	}
	input, err := workload.Read(templates)
	if err == nil && len(input.Workloads) == 0 {
		warnings = append(warnings, "the input has no Pod, Deployment, StatefulSet, ReplicaSet, DaemonSet, Job or CronJob, so there is nothing to plan")
	}
	return input, warnings, err
}

func (a *app) forecast(ctx context.Context, o *planOptions, input workload.Input) (*forecast.Plan, error) {
	f, err := forecast.New(input, forecast.Options{DisablePreemption: o.disablePreemption, Rollout: forecast.Rollout(o.rollout)})
	if err != nil {
		return nil, err
	}
	o.snapshot.classes, o.snapshot.withoutMetrics = input.Classes, true
	err = a.readSnapshot(ctx, &o.snapshot, func(object apiruntime.Object) error {
		f.Add(object)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f.Plan(ctx)
}

func (a *app) warnOfPlan(warnings []string, all bool) {
	shown := bounded(warnings, all)
	for _, warning := range shown {
		a.warnf("%s", warning)
	}
	if more := len(warnings) - len(shown); more > 0 {
		a.warnf("%d more; -o wide and -o json show all", more)
	}
}
