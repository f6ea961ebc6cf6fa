package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
)

const maxCompletions = 500

// completionTimeout is how long a key press may hold up the shell, unless $ATOLL_COMPLETION_TIMEOUT says otherwise.
const completionTimeout = 2 * time.Second

// A nameSource lists what may come after args. It has nobody to report a failure to, and then lists what it can.
type nameSource func(ctx context.Context, cmd *cobra.Command, args []string) []string

// completing offers the names that a source lists in time.
func completing(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(source.inTime(cmd, args), typed)
	}
}

// completingFirst is completing for a command that takes one argument.
func completingFirst(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return offer(nil, typed)
		}
		return completing(source)(cmd, args, typed)
	}
}

// completingEach is completing for a command that takes any number of names, each once.
func completingEach(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(without(source.inTime(cmd, args), args), typed)
	}
}

// completingList is completing for the last item of a list with commas.
func completingList(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(afterCommas(source.inTime(cmd, args), typed), typed)
	}
}

func completeWords(words ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(words, typed)
	}
}

func (source nameSource) inTime(cmd *cobra.Command, args []string) []string {
	timeout, err := time.ParseDuration(os.Getenv("ATOLL_COMPLETION_TIMEOUT"))
	if err != nil {
		timeout = completionTimeout
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
	defer cancel()
	listed := make(chan []string, 1)
	go func() { listed <- source(ctx, cmd, args) }()
	select {
	case names := <-listed:
		return names
	case <-time.After(timeout + timeout/10): // a credential plugin or a file heeds no context
		return nil
	}
}

// offer returns the names that start with what was typed, sorted, and not too many.
func offer(names []string, typed string) ([]string, cobra.ShellCompDirective) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, typed) || !isPlainWord(name) })
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxCompletions {
		// The shell inserts what all names start with. With the first and the last among them, that stays true of the whole list.
		names = append(names[:maxCompletions-1], names[len(names)-1])
	}
	if len(names) == 1 && strings.HasSuffix(names[0], "=") {
		return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// isPlainWord is false for a name that a shell would interpret. Others choose the names, and not every shell's script quotes them.
func isPlainWord(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.,:/=@+", r)
	})
}

func without(names, taken []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(taken, name) })
}

// afterCommas puts the finished items of a list before each name that is not among them.
func afterCommas(names []string, typed string) []string {
	finished := typed[:strings.LastIndex(typed, ",")+1]
	names = without(names, strings.Split(finished, ","))
	for i, name := range names {
		names[i] = finished + name
	}
	return names
}
