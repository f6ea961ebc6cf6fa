package cli

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/atoll-fleet/atoll/internal/version"
)

// runLine runs a program's command line, which is split at spaces. With a space at its end, the last argument is empty.
func runLine(line string) (stdout, stderr string, status int) {
	var out, errOut strings.Builder
	status = Main(strings.Split(line, " "), strings.NewReader(""), &out, &errOut)
	return out.String(), errOut.String(), status
}

var shellToken = regexp.MustCompile(`#.*|[|;&<>()]|(?:'[^']*'|"[^"]*"|[^\s|;&<>()'"])+`)

// commandsOfExample returns the arguments of each run of atoll.
func commandsOfExample(example string) (runs [][]string) {
	for line := range strings.Lines(strings.ReplaceAll(example, "\\\n", " ")) {
		var words []string
		for _, token := range append(shellToken.FindAllString(line, -1), ";") {
			if !strings.ContainsAny(token[:1], "#|;&<>()") {
				words = append(words, strings.NewReplacer("'", "", `"`, "").Replace(token))
				continue
			}
			if at := slices.Index(words, "atoll"); at >= 0 {
				runs = append(runs, words[at+1:])
			}
			words = nil
		}
	}
	return runs
}

// parseExample does all that precedes a command's run.
func parseExample(args []string) (*cobra.Command, error) {
	cmd, rest, err := Commands().Find(args)
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err != nil {
		return cmd, err
	}
	return cmd, errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), checkFlags(cmd))
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	visitCommands(Commands(), func(cmd *cobra.Command) {
		shown := cmd.Hidden
		for _, args := range commandsOfExample(cmd.Example) {
			found, err := parseExample(args)
			if err != nil {
				t.Errorf("%s has the example %q: %v", cmd.CommandPath(), args, err)
			}
			shown = shown || strings.HasPrefix(found.CommandPath()+" ", cmd.CommandPath()+" ")
		}
		if !shown {
			t.Errorf("%s has no example that runs it", cmd.CommandPath())
		}
	})
}

func TestBrokenExamplesAreNoticed(t *testing.T) {
	for _, example := range []string{
		"atoll stauts", "atoll status --wiat", "atoll status -o xml # a comment", "atoll sync > log", "atoll explain deploy/web", "cat a | atoll qos a",
	} {
		runs := commandsOfExample(example)
		if _, err := parseExample(runs[0]); err == nil {
			t.Errorf("%s passes as %q", example, runs)
		}
	}
}

func TestHelpTextsAndFlagsAgreeAcrossCommands(t *testing.T) {
	sentence, phrase := regexp.MustCompile(`^[A-Z].*[^.]$`), regexp.MustCompile(`^[^A-Z].*[^.]$`)
	shorthands, names := map[string]string{}, map[string]string{}
	root := Commands()
	visitCommands(root, func(cmd *cobra.Command) {
		if !sentence.MatchString(cmd.Short) {
			t.Errorf("%s: the summary should start with a capital and have no full stop", cmd.CommandPath())
		}
		if cmd.Parent() == root && !cmd.Hidden && !root.ContainsGroup(cmd.GroupID) {
			t.Errorf("%s is in no group", cmd.CommandPath())
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !phrase.MatchString(flag.Usage) {
				t.Errorf("%s --%s: the usage should start in lower case and have no full stop", cmd.CommandPath(), flag.Name)
			}
			if other, seen := shorthands[flag.Name]; seen && other != flag.Shorthand {
				t.Errorf("%s --%s has the shorthand %q, and elsewhere %q", cmd.CommandPath(), flag.Name, flag.Shorthand, other)
			}
			if other := names[flag.Shorthand]; flag.Shorthand != "" && other != "" && other != flag.Name {
				t.Errorf("%s -%s is --%s, and elsewhere --%s", cmd.CommandPath(), flag.Shorthand, flag.Name, other)
			}
			shorthands[flag.Name], names[flag.Shorthand] = flag.Shorthand, flag.Name
		})
	})
}

func TestWrongUsageSaysWhatIsRight(t *testing.T) {
	for line, want := range map[string]string{
		"render app":                  "did you mean -f app?",
		"clusters east":               "takes no arguments",
		"leave":                       "name one cluster",
		"status a b":                  "name one Subscription",
		"token craete":                `did you mean "create"?`,
		"sync shop --clutser a":       "did you mean --cluster?",
		"status --wait --timeout=-1s": "--timeout must not be negative",
		"help rolback":                "rollback",
		"completion tcsh":             "bash, zsh, fish, powershell",
		"version --color red":         "auto, always, never",
	} {
		if out, errOut, status := runLine("atoll " + line); status != 2 || out != "" || !strings.Contains(errOut, want) {
			t.Errorf("%s: exit status %d, want 2 and %q in:\n%s%s", line, status, want, out, errOut)
		}
	}
}

func TestAPluginsHelpSpeaksOfKubectl(t *testing.T) {
	for line, want := range map[string]string{
		"kubectl-atoll qos --help":           "  kubectl atoll render --cluster east | kubectl atoll qos -f -\n",
		"kubectl-atoll.exe backup -h":        "  kubectl atoll backup --data-dir /var/lib/atoll hub.backup\n",
		"kubectl-clusternet help edit":       "'code --wait' kubectl clusternet edit",
		"kubectl-atoll completion --help":    "<(atoll completion bash)",
		"/usr/bin/atoll token create --help": "\n  atoll token create",
	} {
		if out, _, status := runLine(line); status != 0 || !strings.Contains(out, want) {
			t.Errorf("%s: exit status %d, want 0 and %q in:\n%s", line, status, want, out)
		}
	}
}

func TestEveryFormGivesTheSameVersion(t *testing.T) {
	want := version.Get()
	var got version.Info
	if out, _, _ := runLine("atoll version -o json"); json.Unmarshal([]byte(out), &got) != nil || got != want {
		t.Errorf("got %s, want %+v", out, want)
	}
	if out, _, _ := runLine("atoll --version"); out != "atoll "+want.Version+"\n" {
		t.Errorf("--version prints %q", out)
	}
	if out, _, _ := runLine("atoll version"); !strings.Contains(out, want.Version) || !strings.Contains(out, want.Platform) {
		t.Errorf("version prints:\n%s", out)
	}
}
