// Package judge says what is wrong with a hub, and what to do about it. It decides from plain values.
package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/atoll-fleet/atoll/internal/condition"
)

// The names of the checks, in their order.
const (
	CheckInstallation  = "installation"
	CheckPermissions   = "permissions"
	CheckHub           = "hub"
	CheckVersions      = "versions"
	CheckMembers       = "members"
	CheckSubscriptions = "subscriptions"
	CheckObjects       = "objects"
)

// Status is the outcome of a check, or the weight of a finding.
type Status string

// The statuses. Only a Failure fails the command.
const (
	OK      Status = "ok"
	Skipped Status = "skipped"
	Warning Status = "warning"
	Failure Status = "failure"
)

func (s Status) weight() int { return slices.Index([]Status{OK, Skipped, Warning, Failure}, s) }

// Report is the output of 'atoll doctor -o json'.
type Report struct {
	// Failures and Warnings count all findings, shown or not.
	Failures int     `json:"failures"`
	Warnings int     `json:"warnings"`
	Checks   []Check `json:"checks"`
}

// Check has the status of its worst finding.
type Check struct {
	Name     string    `json:"name"`
	Status   Status    `json:"status"`
	Summary  string    `json:"summary"`
	Findings []Finding `json:"findings"`
	// Omitted counts, by reason, the findings that are over the limit.
	Omitted map[string]int `json:"omitted,omitempty"`
}

// Finding is one thing that is wrong.
type Finding struct {
	Status Status `json:"status"`
	// Reason is one word, for scripts.
	Reason  string `json:"reason"`
	Object  string `json:"object"`
	Message string `json:"message"`
	// Command mends it, or shows more. Words in capitals are for the user to fill in.
	Command string `json:"command"`
}

// Options bound a judgement.
type Options struct {
	// StuckAfter is how long something may be under way.
	StuckAfter time.Duration
	// Limit is how many findings of one reason a check lists. Zero means all.
	Limit int
}

// hearing is one check's look at the facts.
type hearing struct {
	*Facts
	Options
	findings []Finding
}

// Hub judges the facts.
func Hub(facts *Facts, options Options) Report {
	var report Report
	for _, check := range []struct {
		name string
		// ofObjects is set for a check that has nothing to look at until Atoll's kinds are there.
		ofObjects bool
		run       func(*hearing) (summary string)
	}{
		{CheckInstallation, false, (*hearing).installation},
		{CheckPermissions, false, (*hearing).permissions},
		{CheckHub, true, (*hearing).hub},
		{CheckVersions, false, (*hearing).versions},
		{CheckMembers, true, (*hearing).members},
		{CheckSubscriptions, true, (*hearing).subscriptions},
		{CheckObjects, true, (*hearing).objects},
	} {
		result := Check{Name: check.name, Status: Skipped, Summary: "this cluster is no Atoll hub", Findings: []Finding{}}
		if !check.ofObjects || facts.IsHub() {
			h := &hearing{Facts: facts, Options: options}
			result.Status, result.Summary = OK, check.run(h)
			if h.gaps(check.name) {
				result.Summary = "not all of it could be checked"
			}
			report.add(&result, h.findings, options.Limit)
		}
		report.Checks = append(report.Checks, result)
	}
	return report
}

func (r *Report) add(check *Check, findings []Finding, limit int) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(b.Status.weight()-a.Status.weight(), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Object, b.Object))
	})
	seen := map[string]int{}
	for _, finding := range findings {
		if finding.Status == Failure {
			r.Failures++
		} else {
			r.Warnings++
		}
		if finding.Status.weight() > check.Status.weight() {
			check.Status = finding.Status
		}
		if seen[finding.Reason]++; limit == 0 || seen[finding.Reason] <= limit {
			check.Findings = append(check.Findings, finding)
			continue
		}
		if check.Omitted == nil {
			check.Omitted = map[string]int{}
		}
		check.Omitted[finding.Reason]++
	}
}

func (h *hearing) find(status Status, reason, object, command, format string, args ...any) {
	h.findings = append(h.findings, Finding{Status: status, Reason: reason, Object: object, Command: command, Message: condition.Clip(fmt.Sprintf(format, args...))})
}

// gaps keeps a check that saw too little from passing.
func (h *hearing) gaps(check string) (found bool) {
	var denied []string
	for _, gap := range h.Gaps {
		if gap.Check == check && gap.Denied {
			denied = append(denied, gap.What)
		} else if gap.Check == check {
			h.find(Failure, "ReadFailed", gap.What, "kubectl get --raw '/readyz?verbose'", "%s", gap.Error)
		}
	}
	if len(denied) > 0 {
		h.find(Warning, "NotChecked", strings.Join(denied, ", "), "atoll doctor --context ADMINISTRATOR", "not checked, as you lack the right")
	}
	return h.hasGap(check)
}

func (f *Facts) hasGap(check string) bool {
	return slices.ContainsFunc(f.Gaps, func(gap Gap) bool { return gap.Check == check })
}

func (h *hearing) stuck(since time.Time) bool { return h.Now.Sub(since) >= h.StuckAfter }

func (h *hearing) age(since time.Time) string {
	return duration.HumanDuration(max(0, h.Now.Sub(since)))
}
