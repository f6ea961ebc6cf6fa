package release

import (
	"fmt"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

// Command spells out a command on a Subscription, ready to be copied.
func Command(verb string, sub appsapi.SubscriptionRef) string {
	return fmt.Sprintf("'atoll %s %s -n %s'", verb, sub.Name, sub.Namespace)
}

func andMore(n int, noun string) string {
	if n <= 0 {
		return ""
	}
	return " (and " + phrase.Count(n, "more "+noun) + ")"
}

// some names the first few of total things.
func some[T any](things []T, total int) string { return phrase.Sample(things, 5, total) }

// Kept says which objects a member kept although they left a Description, or returns "".
func Kept(status *appsapi.DescriptionStatus) string {
	if len(status.Kept) == 0 {
		return ""
	}
	return "kept " + some(status.Kept, int(status.KeptObjects))
}
