// Package spelling finds the word that a mistyped one was meant to be.
package spelling

import (
	"fmt"
	"strings"
)

// Nearest returns the candidate that word most resembles, or "" if none is close. Case does not count.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(word)
	best, least := "", min((len(word)+1)/4, 2)+1
	for _, candidate := range candidates {
		if gap := len(candidate) - len(word); gap > least || -gap > least {
			continue
		}
		if d := distance(word, strings.ToLower(candidate)); d < least || d == least && candidate < best {
			best, least = candidate, d
		}
	}
	return best
}

// Advice returns a question that names the nearest candidate, or fallback if none is close.
func Advice(word string, candidates []string, fallback string) string {
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return fallback
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := previous[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
