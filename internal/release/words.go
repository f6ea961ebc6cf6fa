package release

import (
	"fmt"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// Command spells out a command on a Subscription, ready to be copied.
func Command(verb string, sub appsapi.SubscriptionRef) string {
	return fmt.Sprintf("'atoll %s %s -n %s'", verb, sub.Name, sub.Namespace)
}

// Count gives "1 cluster" or "2 clusters".
func Count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// FirstFew lists at most few names, and counts the rest.
func FirstFew(names []string, few int) string {
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

func andMore(n int, noun string) string {
	if n <= 0 {
		return ""
	}
	return " (and " + Count(n, "more "+noun) + ")"
}

// some names the first few of total things.
func some[T any](things []T, total int) string {
	const limit = 5
	var names []string
	for _, thing := range things[:min(len(things), limit)] {
		names = append(names, fmt.Sprint(thing))
	}
	if total > len(names) {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), total-len(names))
	}
	return strings.Join(names, ", ")
}

// Kept says which objects a member kept although they left a Description, or returns "".
func Kept(status *appsapi.DescriptionStatus) string {
	if len(status.Kept) == 0 {
		return ""
	}
	return "kept " + some(status.Kept, int(status.KeptObjects))
}
