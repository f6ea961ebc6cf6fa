package load

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/rollout"
)

// newTyped returns an empty object of one of the kinds that users write for a hub, or nil for any other.
func newTyped(ref appsapi.ObjectRef) runtime.Object {
	if !kinds.IsAtoll(ref.Group, ref.Kind) {
		return nil
	}
	switch ref.Kind {
	case appsapi.KindSubscription:
		return &appsapi.Subscription{}
	case appsapi.KindGlobalization:
		return &appsapi.Globalization{}
	case appsapi.KindLocalization:
		return &appsapi.Localization{}
	case appsapi.KindHelmChart:
		return &appsapi.HelmChart{}
	case appsapi.KindManifest:
		return &appsapi.Manifest{}
	case clustersapi.KindManagedCluster:
		return &clustersapi.ManagedCluster{}
	}
	return nil
}

// checkOwnKind checks what a hub's API server and controllers would, and returns the object unless it is malformed.
// A template goes to another hub as it stands, so it gets none of the allowances that files have.
func (e *entry) checkOwnKind(ref appsapi.ObjectRef, asTemplate bool) runtime.Object {
	typed := newTyped(ref)
	for _, finding := range kinds.CheckAs(e.content, reflect.TypeOf(typed).Elem()) {
		if steps := finding.Steps; finding.Fault == kinds.WrongType && len(steps) == 4 && steps[1] == "overrides" && steps[3] == "value" {
			finding.Message = "must be the patch as text; write 'value: |' and indent the patch below it"
		}
		e.fail(finding.Steps, "%s %s", e.fieldName(finding.Steps), finding.Message)
	}
	e.checkLabels(e.fail)
	e.checkSchema(ref.Kind, asTemplate)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(e.content, typed); err != nil {
		if e.failures == 0 {
			e.fail(nil, "%v", err)
		}
		return nil
	}
	switch typed := typed.(type) {
	case *appsapi.Subscription:
		e.checkSubscription(&typed.Spec)
	case *appsapi.Globalization:
		e.checkSelector(typed.Spec.ClusterAffinity, "spec", "clusterAffinity")
		e.checkFeed(typed.Spec.Feed, "spec", "feed")
	case *appsapi.Localization:
		e.checkFeed(typed.Spec.Feed, "spec", "feed")
	}
	return typed
}

func (e *entry) checkSubscription(spec *appsapi.SubscriptionSpec) {
	for i := range spec.Feeds {
		e.checkFeed(&spec.Feeds[i], "spec", "feeds", strconv.Itoa(i))
	}
	for i, subscriber := range spec.Subscribers {
		e.checkSelector(subscriber.ClusterAffinity, "spec", "subscribers", strconv.Itoa(i), "clusterAffinity")
	}
	if _, err := place.NewSelector(&appsapi.SubscriptionSpec{ClusterTolerations: spec.ClusterTolerations}); err != nil {
		e.fail(leadingField(err.Error()), "%v", err)
	}
	if spec.Rollout != nil {
		if _, err := rollout.Parse(spec.Rollout); err != nil {
			e.fail(leadingField(err.Error()), "%v", err)
		}
	}
}

func (e *entry) checkFeed(feed *appsapi.Feed, field ...string) {
	if feed != nil {
		e.checkSelector(feed.LabelSelector, append(field, "labelSelector")...)
	}
}

func (e *entry) checkSelector(selector *metav1.LabelSelector, field ...string) {
	if selector == nil {
		return
	}
	check := func(part metav1.LabelSelector, below ...string) {
		if _, err := metav1.LabelSelectorAsSelector(&part); err != nil {
			field := slices.Concat(field, below)
			e.fail(field, "%s is invalid: %v", e.fieldName(field), err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		check(metav1.LabelSelector{MatchLabels: map[string]string{key: selector.MatchLabels[key]}}, "matchLabels", key)
	}
	operators := at("In", "NotIn", "Exists", "DoesNotExist")
	for i, expression := range selector.MatchExpressions {
		if slices.Contains(operators, string(expression.Operator)) {
			check(metav1.LabelSelector{MatchExpressions: selector.MatchExpressions[i : i+1]}, "matchExpressions", strconv.Itoa(i))
		} else if expression.Operator != "" {
			e.failChoice(slices.Concat(field, at("matchExpressions", strconv.Itoa(i), "operator")), string(expression.Operator), operators)
		}
	}
}

func (e *entry) warnUnsupported(typed runtime.Object) {
	var found []fleet.Unsupported
	switch typed := typed.(type) {
	case *appsapi.Subscription:
		found = fleet.UnsupportedInSubscription(&typed.Spec)
	case *appsapi.Globalization:
		found = fleet.UnsupportedInOverride(&typed.Spec.OverrideSpec)
	case *appsapi.Localization:
		found = fleet.UnsupportedInOverride(&typed.Spec)
	case *clustersapi.ManagedCluster:
		found = fleet.UnsupportedInCluster(&typed.Spec)
	}
	for _, unsupported := range found {
		e.warn(leadingField(unsupported.Message), "%s", unsupported.Message)
	}
}

var specField = regexp.MustCompile(`^spec(\.\w+|\[\d+\])+`)

// leadingField returns the field with which a message starts, if any, to find the message a line.
func leadingField(message string) []string {
	return strings.FieldsFunc(specField.FindString(message), func(r rune) bool { return strings.ContainsRune(".[]", r) })
}
