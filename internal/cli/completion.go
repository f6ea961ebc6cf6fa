package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/atoll-fleet/atoll/internal/cli/shell"
)

func newCompletionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "completion (" + strings.Join(shell.Names, " | ") + ")",
		Short: "Print the script that completes commands, flags and names in a shell",
		Long: `Print the script that completes commands, flags, contexts, and the hub's clusters, Subscriptions,
namespaces, kinds and objects. A hub that is away offers no names. Bash needs the package bash-completion.

To complete 'kubectl atoll', link this program as kubectl_complete-atoll in a folder on the PATH.`,
		Example: `  # In ~/.bashrc
  source <(atoll completion bash)

  # In ~/.zshrc, after compinit
  source <(atoll completion zsh)

  # For fish, once
  atoll completion fish > ~/.config/fish/completions/atoll.fish

  # In PowerShell's $PROFILE
  atoll completion powershell | Out-String | Invoke-Expression`,
		GroupID:   groupProgram,
		ValidArgs: shell.Names,
		Args:      arguments(1, 1, "name one shell: "+strings.Join(shell.Names, ", ")),
		RunE: func(_ *cobra.Command, args []string) error {
			var script strings.Builder
			if err := shell.WriteCompletion(&script, args[0]); err != nil {
				return usageError{err}
			}
			_, err := a.out.Write([]byte(script.String()))
			return err
		},
	}
}

// commandLine returns the arguments for cobra. kubectl asks a plugin for completions by running it under another name.
func commandLine(args []string) []string {
	if strings.HasPrefix(programName(args[0]), "kubectl_complete-") {
		return append([]string{cobra.ShellCompRequestCmd}, args[1:]...)
	}
	return args[1:]
}

// addFlagCompletions goes by the flags' names, since a name means the same in every command.
// A flag that has a completion of its own keeps it.
func (a *app) addFlagCompletions(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	byName := map[string]cobra.CompletionFunc{
		"color":          completeWords(colorChoices...),
		"context":        completing(a.contextNames),
		"member-context": completing(memberContextNames),
		"namespace":      completing(a.namespaceNames),
		"cluster":        completing(a.clusterNames),
		"clusters":       completingList(a.clusterLabels),
		"label":          completingList(a.clusterLabels),
		"stage":          completing(a.stageNames),
		"to":             completing(a.revisionNumbers),
	}
	visitCommands(root, func(cmd *cobra.Command) {
		add := func(flag *pflag.Flag) {
			complete := byName[flag.Name]
			switch {
			case flag.Name == "cluster" && flag.Value.Type() == "stringSlice":
				complete = completingList(a.clusterNames)
			case flag.Name == "selector" && cmd.GroupID == groupMembers:
				complete = completingList(a.clusterLabels)
			case hasSuffix(flag.Name, "-dir", "kustomize"):
				complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
			case hasSuffix(flag.Name, "file", "kubeconfig", "certificate-authority", "from"):
				complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
			}
			if complete != nil {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // fails only if the flag has one
			}
		}
		cmd.Flags().VisitAll(add)
		cmd.PersistentFlags().VisitAll(add)
	})
}

func hasSuffix(text string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if strings.HasSuffix(text, suffix) {
			return true
		}
	}
	return false
}
