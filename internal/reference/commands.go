package reference

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Commands returns the page that holds every command's help.
func Commands(root *cobra.Command) string {
	var index, sections strings.Builder
	for _, group := range root.Groups() {
		index.WriteString(tableHead(strings.TrimSuffix(group.Title, ":"), ""))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && !cmd.Hidden {
				index.WriteString(row(link(code(cmd.Name()), cmd.CommandPath()), prose(cmd.Short)))
				sections.WriteString(commandSection(cmd))
			}
		}
	}
	return notice + "# Commands\n\n" + prose(root.Long) + "\n" + index.String() +
		"\n## Flags of every command\n" + flagTable(root.PersistentFlags()) + sections.String()
}

func commandSection(cmd *cobra.Command) string {
	text := fmt.Sprintf("\n## %s\n\n```text\n%s\n```\n\n%s\n", cmd.CommandPath(), strings.TrimSuffix(cmd.UseLine(), " [flags]"), prose(cmp.Or(cmd.Long, cmd.Short+".")))
	text += "\n```sh\n"
	for line := range strings.SplitSeq(cmd.Example, "\n") {
		text += strings.TrimPrefix(line, "  ") + "\n"
	}
	text += "```\n" + flagTable(cmd.NonInheritedFlags())
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			text += commandSection(sub)
		}
	}
	return text
}

func flagTable(flags *pflag.FlagSet) string {
	var rows string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if flag.NoOptDefVal == "" {
			name += " " + cmp.Or(valueWords[value], value)
		}
		initial := ""
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
			initial = code(flag.DefValue)
		}
		rows += row(code(name), prose(usage), initial)
	})
	if rows == "" {
		return ""
	}
	return tableHead("Flag", "Meaning", "Default") + rows
}

// valueWords replaces the names of Go types.
var valueWords = map[string]string{"stringArray": "string", "strings": "string,...", "int32": "int"}
