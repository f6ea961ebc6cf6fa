package release

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Block is why no cluster of a Subscription may move. The zero Block is none.
type Block struct {
	Reason, Message string
}

// stopsRemoval tells whether the block also holds up a removal that was asked for outright.
func (b Block) stopsRemoval() bool {
	return b.Reason == appsapi.ReasonSuspended || b.Reason == appsapi.ReasonApplyUnfinished
}

// Applies returns the sorted annotation keys of the applies that have touched a Subscription and not finished.
func Applies(sub *appsapi.Subscription) []string {
	var keys []string
	for key := range sub.Annotations {
		if strings.HasPrefix(key, appsapi.AnnotationApplyingPrefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (in *Input) block() Block {
	sub := in.Subscription
	if applies := Applies(sub); len(applies) > 0 {
		return Block{appsapi.ReasonApplyUnfinished, fmt.Sprintf(
			"a change%s has not finished; if it was interrupted, run it again, or release what it wrote with %s",
			describeApply(sub.Annotations[applies[0]]), Command("sync", fleet.RefTo(sub)))}
	}
	if sub.Spec.Suspend {
		return Block{appsapi.ReasonSuspended, "nothing is delivered, repaired or removed until spec.suspend is set to false"}
	}
	if sub.DeletionTimestamp != nil {
		return Block{}
	}
	if in.invalid != nil {
		return Block{appsapi.ReasonInvalid, in.invalid.Error()}
	}
	for _, unsupported := range fleet.UnsupportedInSubscription(&sub.Spec) {
		if unsupported.Blocks {
			return Block{appsapi.ReasonUnsupported, unsupported.Message}
		}
	}
	if len(in.FeedProblems) > 0 {
		first, reason := in.FeedProblems[0], appsapi.ReasonInvalid
		if first.Missing {
			reason = appsapi.ReasonFeedNotFound
		}
		return Block{reason, "nothing changes while " + first.Message + andMore(len(in.FeedProblems)-1, "feed")}
	}
	if in.Unreadable != "" {
		return Block{appsapi.ReasonInvalid, in.Unreadable}
	}
	return Block{}
}

func describeApply(value string) string {
	var hold struct{ Since, Source string }
	if json.Unmarshal([]byte(value), &hold) != nil || hold.Source == "" {
		return ""
	}
	return fmt.Sprintf(" (%s, since %s)", hold.Source, hold.Since)
}
