// Package phrase words counts and lists for messages, which must stay short whatever the size of the fleet.
package phrase

import (
	"fmt"
	"strings"
)

// Count gives "1 cluster" or "2 clusters".
func Count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// FirstFew lists at most few names, and counts the rest: "a, b and 3 more".
func FirstFew(names []string, few int) string { return Sample(names, few, len(names)) }

// Sample is FirstFew for a list that may hold only the first of total things, as one in a status does.
func Sample[T any](things []T, few, total int) string {
	names := make([]string, min(len(things), few))
	for i := range names {
		names[i] = fmt.Sprint(things[i])
	}
	if more := total - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}
