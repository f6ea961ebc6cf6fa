package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/diff"
	"github.com/atoll-fleet/atoll/internal/phrase"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/terminal"
)

// diffWords has, for each sort of difference, a word for the summary and a phrase for a group. %s is the verb's command.
var diffWords = map[diff.When]struct{ short, long, verb string }{
	diff.Now:        {"now", "now", ""},
	diff.Staged:     {"in stages", "in stages", ""},
	diff.Stopped:    {"in a stopped rollout", "the rollout has stopped, until %s", "resume"},
	diff.Held:       {"held", "held by a rollback, until %s", "resume"},
	diff.Suspended:  {"suspended", "suspended, until spec.suspend is false", ""},
	diff.Unfinished: {"behind an unfinished apply", "behind an unfinished apply, until that is run again or %s", "sync"},
	diff.Approval:   {"awaiting approval", "the removal awaits approval by %s", "promote"},
	diff.Pending:    {"pending", "stays pending, until the cluster's next change or %s", "sync"},
}

var diffActions = map[diff.Action]struct{ mark, words, color string }{
	diff.Create: {"+", "would be created", ansiGreen},
	diff.Update: {"~", "would change", ansiYellow},
	diff.Delete: {"-", "would be deleted", ansiRed},
	diff.Keep:   {"=", "leaves, but is kept", ansiYellow},
}

// Parameters of the terminal's Select Graphic Rendition.
const (
	ansiBold   = "1"
	ansiRed    = "31"
	ansiGreen  = "32"
	ansiYellow = "33"
)

func usesColor(choice string, w io.Writer) bool {
	return choice == "always" || choice != "never" && terminal.Colored(w)
}

func printDiff(w io.Writer, report *diff.Report, colored, all bool) error {
	out := bufio.NewWriter(w)
	line := func(color, indent, text string) {
		if colored {
			text = inColor(color, text)
		}
		fmt.Fprint(out, indent, text, "\n")
	}
	line(ansiBold, "", diffReach(report))
	more := func(n int, noun string) {
		if n > 0 {
			line("", "", "")
			line("", "", fmt.Sprintf("... and %s; --cluster NAME shows one cluster's, and --all every one", phrase.Count(n, "more "+noun)))
		}
	}
	groups := worstGroups(report, all)
	if len(groups) < len(report.Groups) {
		reaches := reachOfObjects(report.Groups)
		shown := worstOf(reaches, false, equallyBad)
		for _, reach := range shown {
			line(diffActions[reach.object.Action].color, "", reach.String())
		}
		if len(shown) < len(reaches) {
			line("", "", "... and "+phrase.Count(len(reaches)-len(shown), "more object"))
		}
	}
	failures := worstOf(report.Failures, all, func(f diff.Failure) int { return len(f.Clusters) })
	for _, failure := range failures {
		line("", "", "")
		line(ansiRed, "", oneLine(diffClusters(failure.Subscription, failure.Clusters)+" would fail"))
		line("", "  ", oneLine(failure.Message))
	}
	more(len(report.Failures)-len(failures), "failure")
	for _, group := range groups {
		line("", "", "")
		line(ansiBold, "", oneLine(diffClusters(group.Subscription, group.Clusters)))
		line("", "", oneLine("When: "+diffWhen(group)))
		for _, object := range group.Objects {
			line(diffActions[object.Action].color, "", diffHeading(object))
			for text := range strings.Lines(object.Diff) {
				color := ""
				switch text[0] {
				case '+':
					color = ansiGreen
				case '-':
					color = ansiRed
				}
				line(color, "    ", strings.TrimSuffix(text, "\n"))
			}
		}
	}
	more(len(report.Groups)-len(groups), "group")
	return out.Flush()
}

func oneLine(text string) string { return breaksToSpaces.Replace(diff.Visible(text)) }

func diffReach(report *diff.Report) string {
	text := fmt.Sprintf("%d of %s would change", report.Affected, phrase.Count(report.Total, "cluster"))
	var parts []string
	for _, when := range diff.Whens {
		if n := report.Reach(when); n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", diffWords[when].short))
		}
	}
	if len(parts) > 0 {
		text += " (" + strings.Join(parts, ", ") + ")"
	}
	if failing := failingClusters(report); failing > 0 {
		return fmt.Sprintf("%s; %d would fail", text, failing)
	}
	if rest := report.Total - report.Affected; rest > 0 && report.Affected > 0 {
		text += fmt.Sprintf("; %d unaffected", rest)
	}
	return text
}

func failingClusters(report *diff.Report) int {
	failing := map[string]bool{}
	for _, failure := range report.Failures {
		for _, name := range failure.Clusters {
			failing[name] = true
		}
	}
	return len(failing)
}

func diffClusters(subscription string, names []string) string {
	const few = 8
	text := "Cluster " + names[0]
	if len(names) > 1 {
		text = fmt.Sprintf("%d clusters: %s", len(names), phrase.FirstFew(names, few))
	}
	if subscription != "" {
		text += " (Subscription " + subscription + ")"
	}
	return text
}

func diffWhen(group diff.Group) string {
	words := diffWords[group.When]
	text := words.long
	if namespace, name, named := strings.Cut(group.Subscription, "/"); words.verb != "" && named {
		text = fmt.Sprintf(text, release.Command(words.verb, appsapi.SubscriptionRef{Namespace: namespace, Name: name}))
	} else if words.verb != "" {
		text = fmt.Sprintf(text, "'atoll "+words.verb+"'")
	}
	separator := ": "
	for _, stage := range group.Stages {
		text += separator + phrase.Count(len(stage.Clusters), "cluster") + " in " + stage.Name
		separator = ", then "
	}
	return text
}

func diffHeading(object diff.Object) string {
	action := diffActions[object.Action]
	text := action.mark + " " + object.String() + " " + action.words
	if object.Reason != "" {
		text += ": " + object.Reason
	}
	return oneLine(text)
}
