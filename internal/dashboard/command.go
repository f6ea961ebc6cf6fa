package dashboard

import (
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/drain"
	"github.com/atoll-fleet/atoll/internal/kindname"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// command is what the page shows in place of a button. Line and Flags together are ready for a shell.
type command struct {
	Purpose string `json:"purpose"`
	Line    string `json:"line"`
	Flags   string `json:"flags"`
	// Changes is set for one that changes the fleet.
	Changes bool `json:"changes"`
}

// hubFlags make a command reach the hub on the page, whatever the shell's current context has become.
type hubFlags []string

func (f hubFlags) reads(purpose string, words ...string) command {
	powerShell := runtime.GOOS == "windows"
	return command{Purpose: purpose, Line: "atoll " + shellLine(words, powerShell), Flags: shellLine(f, powerShell)}
}

func (f hubFlags) changes(purpose string, words ...string) command {
	c := f.reads(purpose, words...)
	c.Changes = true
	return c
}

var (
	// A leading = is special to zsh.
	plainWord = regexp.MustCompile(`^[\w/.:-][\w/.:=@+-]*$`)
	// PowerShell takes typographic quotes for plain ones.
	powerShellQuote = regexp.MustCompile("['\u2018-\u201b]")
)

// shellLine quotes words for a POSIX shell, or for PowerShell.
func shellLine(words []string, powerShell bool) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		switch {
		case plainWord.MatchString(word):
			quoted[i] = word
		case powerShell:
			quoted[i] = "'" + powerShellQuote.ReplaceAllString(word, "$0$0") + "'"
		default:
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// on gives the words of a command on a Subscription, in one cluster or in all.
func on(verb string, sub appsapi.SubscriptionRef, cluster string, more ...string) []string {
	words := []string{verb, sub.Name, "-n", sub.Namespace}
	if cluster != "" {
		words = append(words, "--cluster", cluster)
	}
	return append(words, more...)
}

func (f hubFlags) forFleet(selector labels.Selector) []command {
	clusters := []string{"clusters"}
	if !selector.Empty() {
		clusters = append(clusters, "-l", selector.String())
	}
	return []command{f.reads("List the Subscriptions", "status"), f.reads("List the clusters", clusters...), f.reads("Show all that is pending", "diff")}
}

// awaited returns the commands that a Subscription waits for.
func (f hubFlags) awaited(a *Application) (commands []command) {
	status := &a.Status
	if status.AwaitingRemoval != nil {
		commands = append(commands, f.changes("Approve the removal", on("promote", a.Ref, "")...))
	}
	if status.Rollout != nil && status.Rollout.Phase == appsapi.RolloutProgressing {
		if stage := rollout.Current(status.Rollout); stage != nil && stage.State == appsapi.StageAwaitingApproval {
			commands = append(commands, f.changes("Approve stage "+stage.Name, on("promote", a.Ref, "", "--stage", stage.Name)...))
		}
	}
	if status.HeldClusters > 0 {
		commands = append(commands, f.changes("Lift the hold of the rollback", on("resume", a.Ref, "")...))
	} else if rollout.Stopped(status.Rollout) {
		commands = append(commands, f.changes("Try the rollout again", on("resume", a.Ref, "")...))
	}
	return commands
}

func (f hubFlags) nextFor(a *Application) *command {
	return &append(f.awaited(a), f.reads("See each cluster", on("status", a.Ref, "")...))[0]
}

func (f hubFlags) forApplication(a *Application) []command {
	commands := f.awaited(a)
	if r := a.Status.Rollout; r != nil && (r.Phase == appsapi.RolloutProgressing || r.Phase == appsapi.RolloutPaused) {
		commands = append(commands, f.changes("Abort the rollout of revision "+strconv.FormatInt(r.Revision, 10), on("abort", a.Ref, "")...))
	}
	if slices.ContainsFunc(a.Status.Clusters, awaitsSync) {
		commands = append(commands, f.changes("Release the pending overrides", on("sync", a.Ref, "")...))
	}
	if a.Status.Priority != nil {
		commands = append(commands, f.changes("Divide the replicas afresh", on("rebalance", a.Ref, "")...))
	}
	return append(commands, f.reads("Wait until it is ready", on("status", a.Ref, "", "--wait")...))
}

// awaitsSync leaves out the overrides that a stage, a hold or a suspension keeps back.
func awaitsSync(c appsapi.ClusterStatus) bool {
	return len(c.Pending) > 0 && !c.Held && healthOf(c.State) != waiting
}

func (f hubFlags) forCell(sub appsapi.SubscriptionRef, c *appsapi.ClusterStatus) (commands []command) {
	if c.Held {
		commands = append(commands, f.changes("Lift this cluster's hold", on("resume", sub, c.Name)...))
	}
	if awaitsSync(*c) {
		commands = append(commands, f.changes("Release this cluster's pending overrides", on("sync", sub, c.Name)...))
	}
	return commands
}

func (f hubFlags) forCluster(c *Cluster) []command {
	var commands []command
	if drain.IsCordoned(c.Taints) || drain.IsDrained(c.Taints) {
		commands = append(commands, f.changes("Let Subscriptions in again", "uncordon", c.Name))
	} else {
		commands = append(commands, f.changes("Keep new Subscriptions away", "cordon", c.Name))
	}
	if !drain.IsDrained(c.Taints) {
		commands = append(commands, f.reads("Rehearse moving everything off it", "drain", c.Name, "--dry-run"))
	}
	if !c.Hub() {
		commands = append(commands, f.reads("Show eviction, OOM kills and throttling", "pressure", "--cluster", c.Name))
	}
	return append(commands, f.reads("Print a kubeconfig that reaches it", "kubeconfig", c.Name))
}

func (f hubFlags) forObject(ref appsapi.ObjectRef, cluster string) command {
	words := []string{"explain", kindname.Qualified(ref.Group, ref.Kind) + "/" + ref.Name}
	if ref.Namespace != "" {
		words = append(words, "-n", ref.Namespace)
	}
	return f.reads("Explain this object", append(words, "--cluster", cluster)...)
}
