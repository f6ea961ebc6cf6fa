package fleet

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

// The names below are stored, so they must never change. Being deterministic, they make a create safe to repeat.

// ManifestName names the Manifest that stores a template.
func ManifestName(ref appsapi.ObjectRef) string {
	readable := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(strings.Join(strings.Fields(ref.Kind+" "+ref.Namespace+" "+ref.Name), " ")))
	readable = strings.Trim(readable[:min(len(readable), 200)], "-")
	return strings.TrimPrefix(readable+"-"+Hash(ref.Group, ref.Kind, ref.Namespace, ref.Name)[:10], "-")
}

// DescriptionName names a Subscription's Description in every cluster's namespace.
func DescriptionName(sub appsapi.SubscriptionRef) string {
	return shorten(sub.Namespace+"."+sub.Name, validation.DNS1123SubdomainMaxLength)
}

// RevisionName names a Subscription's Revision.
func RevisionName(subscription string, number int64) string {
	const roomForNumber = 20
	return shorten(subscription, validation.DNS1123SubdomainMaxLength-roomForNumber) + "-" + strconv.FormatInt(number, 10)
}

// SubscriptionLabel is the value of appsapi.LabelSubscription for a Subscription.
func SubscriptionLabel(sub appsapi.SubscriptionRef) string {
	return Hash(sub.Namespace, sub.Name)
}

func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	suffix := "-" + Hash(name)[:16]
	return strings.TrimRight(name[:limit-len(suffix)], ".-") + suffix
}
