package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/phrase"
)

// maxWhole is the longest list about a fleet that people are shown whole. A longer one gives way to a summary and its worst items.
const maxWhole = 50

func addAllFlag(cmd *cobra.Command, all *bool, what string) {
	cmd.Flags().BoolVar(all, "all", false, fmt.Sprintf("show every %s; by default more than %d are summed up, and the worst %d shown", what, maxWhole, planRows))
}

// worstOf returns the items to show of a list that grows with the fleet.
func worstOf[T any](items []T, all bool, badness func(T) int) []T {
	return excerpt(items, all || len(items) <= maxWhole, badness)
}

func equallyBad[T any](T) int { return 0 }

// warnOfFirst is warnAll for warnings that grow with the fleet. Flag is the one that sets all.
func (a *app) warnOfFirst(warnings []string, all bool, flag string) {
	shown := worstOf(warnings, all, equallyBad)
	a.warnAll(shown)
	if more := len(warnings) - len(shown); more > 0 {
		a.warnf("... and %s; %s shows them", phrase.Count(more, "more warning"), flag)
	}
}

// countsOf gives "9 Ready, 2 Unreachable", the commonest first.
func countsOf[T any](items []T, word func(T) string) string {
	counts := map[string]int{}
	for _, item := range items {
		counts[word(item)]++
	}
	words := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, word := range words {
		words[i] = fmt.Sprint(counts[word], " ", word)
	}
	return printable(strings.Join(bounded(words, false), ", "))
}
