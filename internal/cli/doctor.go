package cli

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/doctor"
	"github.com/atoll-fleet/atoll/internal/doctor/judge"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

const findingsShown = 5

func newDoctorCommand(a *app) *cobra.Command {
	var (
		options judge.Options
		output  outputFlag
		all     bool
	)
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a hub and its fleet, and say what to do about each problem",
		Long: `Check a hub and its fleet, and say what to do about each problem. It changes nothing, and reaches no member.

It checks the CRDs, your rights and the hub's, that a hub is running, versions and stored formats, members and
their credentials, and whatever is failing, waiting or stuck. With -n it reads only that namespace's Subscriptions.

The exit status is 1 if there is a failure. Warnings leave it at 0.`,
		Example: `  # Check everything
  atoll doctor

  # List the members that are unreachable
  atoll doctor --all -o json | jq -r '.checks[].findings[] | select(.reason == "Unreachable").object'`,
		GroupID: groupRun,
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.StuckAfter < 0 {
				return usagef("--stuck-after takes 0 or more")
			}
			if !all {
				options.Limit = findingsShown
			}
			config, err := a.restConfig()
			if err != nil {
				return err
			}
			facts, err := doctor.Examine(cmd.Context(), config, a.namespace)
			if err != nil {
				return err
			}
			report := judge.Hub(facts, options)
			if output.structured() {
				err = output.print(a.out, report)
			} else {
				a.printDiagnosis(report)
			}
			if err == nil && report.Failures > 0 {
				err = fmt.Errorf("found %s and %s", phrase.Count(report.Failures, "failure"), phrase.Count(report.Warnings, "warning"))
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&options.StuckAfter, "stuck-after", 5*time.Minute, "how long a deletion, an apply or a delivery may take before it counts as stuck")
	cmd.Flags().BoolVar(&all, "all", false, fmt.Sprintf("show every finding; by default a check shows %d of each reason", findingsShown))
	output.addTo(cmd)
	return cmd
}

var diagnosisColors = map[judge.Status]string{judge.OK: ansiGreen, judge.Warning: ansiYellow, judge.Failure: ansiRed}

func (a *app) printDiagnosis(report judge.Report) {
	for _, check := range report.Checks {
		fmt.Fprintf(a.out, "%s %s: %s\n", a.tint(a.out, diagnosisColors[check.Status], fmt.Sprintf("%-8s", check.Status)), check.Name, joinCells(check.Summary))
		for _, finding := range check.Findings {
			fmt.Fprintf(a.out, "         %s %s\n           $ %s\n", a.tint(a.out, diagnosisColors[finding.Status], string(finding.Status)+":"),
				joinCells(finding.Object+": "+finding.Message), joinCells(finding.Command))
		}
		for _, reason := range slices.Sorted(maps.Keys(check.Omitted)) {
			fmt.Fprintf(a.out, "         and %d more of reason %s; --all shows them\n", check.Omitted[reason], joinCells(reason))
		}
	}
	if report.Failures+report.Warnings > 0 && a.kubeconfig+a.context != "" {
		fmt.Fprintln(a.out, "\nGive the commands for the hub the same --kubeconfig and --context as this one.")
	}
	if report.Failures == 0 {
		fmt.Fprintf(a.out, "\nNo failures, and %s.\n", phrase.Count(report.Warnings, "warning"))
	}
}
