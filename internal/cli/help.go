package cli

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/terminal"
)

// Commands returns the tree of commands, for describing them.
func Commands() *cobra.Command {
	return newRoot(&app{in: strings.NewReader(""), out: io.Discard, errOut: io.Discard}, "atoll")
}

// addHelp replaces cobra's command, which succeeds for an unknown topic, and fits the lists of flags to a terminal.
func addHelp(root *cobra.Command) {
	root.SetHelpCommandGroupID(groupProgram)
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // it has just been added
	help.Use, help.Short, help.Long = "help [COMMAND]...", "Show a command's help", ""
	help.Example = "  atoll help rollback\n  atoll help token create"
	help.Args = func(_ *cobra.Command, args []string) error {
		_, _, err := root.Find(args)
		return err
	}
	wrapped := fmt.Sprintf(".FlagUsagesWrapped %d ", terminal.Width(root.OutOrStdout()))
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", wrapped))
}

var commandInExample = regexp.MustCompile(`(?m)(^ +|[|;'] +|\()atoll `)

// runAsPlugin makes the help speak of "kubectl PLUGIN", since there may be no program named atoll.
func runAsPlugin(root *cobra.Command, plugin string) {
	name := "kubectl " + plugin
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: name}
	visitCommands(root, func(cmd *cobra.Command) {
		if cmd.Name() != "completion" { // its scripts are for the program of that name
			cmd.Example = commandInExample.ReplaceAllString(cmd.Example, "${1}"+name+" ")
		}
	})
}

func visitCommands(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		visitCommands(sub, visit)
	}
}
