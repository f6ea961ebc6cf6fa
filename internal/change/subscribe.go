package change

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Subscribe returns a Subscription with a feed for each template and chart among the items.
func Subscribe(ref appsapi.SubscriptionRef, items []Item, clusters *metav1.LabelSelector) (Item, error) {
	sub := &appsapi.Subscription{
		TypeMeta:   metav1.TypeMeta{APIVersion: appsapi.GroupVersion.String(), Kind: appsapi.KindSubscription},
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name},
		Spec:       appsapi.SubscriptionSpec{Subscribers: []appsapi.Subscriber{{ClusterAffinity: clusters}}},
	}
	// Sorted feeds keep a rearranged folder from counting as a change of spec.
	for _, item := range slices.SortedFunc(slices.Values(items), func(a, b Item) int { return fleet.CompareRefs(a.Ref, b.Ref) }) {
		feed := appsapi.Feed{APIVersion: appsapi.GroupVersion.String(), Kind: item.Ref.Kind, Namespace: item.Ref.Namespace, Name: item.Ref.Name}
		switch {
		case !item.Own && isPullSecret(item.Ref, items):
			continue
		case !item.Own:
			feed.APIVersion, _ = item.Template.Object["apiVersion"].(string)
		case item.Ref.Kind == appsapi.KindSubscription:
			return Item{}, fmt.Errorf("%s: the input has a Subscription of its own; use 'atoll apply' instead, or leave that out", item)
		case item.Ref.Kind != appsapi.KindHelmChart:
			continue
		}
		sub.Spec.Feeds = append(sub.Spec.Feeds, feed)
	}
	if len(sub.Spec.Feeds) == 0 {
		return Item{}, errors.New("the input holds no template to subscribe to")
	}
	content, err := asUnstructured(sub)
	return Item{Ref: SubscriptionObject(ref), Own: true, Content: content}, err
}

func isPullSecret(ref appsapi.ObjectRef, items []Item) bool {
	return fleet.IsSecret(ref) && slices.ContainsFunc(items, func(item Item) bool {
		if !item.Own || item.Ref.Kind != appsapi.KindHelmChart || item.Ref.Namespace != ref.Namespace {
			return false
		}
		name, _, _ := unstructured.NestedString(item.Content.Object, "spec", "chartPullSecret", "name")
		return name == ref.Name
	})
}

// SelectsSome tells whether the hub, which may be nil, has the Subscription with subscribers other than the one that selects all.
func SelectsSome(hub *Hub, ref appsapi.SubscriptionRef) bool {
	if hub == nil || hub.Find(SubscriptionObject(ref)) == nil {
		return false
	}
	subscribers, _, _ := unstructured.NestedSlice(hub.Find(SubscriptionObject(ref)).Object, "spec", "subscribers")
	return !reflect.DeepEqual(subscribers, []any{map[string]any{"clusterAffinity": map[string]any{}}})
}

// ParseAffinity reads a selector as kubectl's -l does. The empty one selects all.
func ParseAffinity(text string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, err
	}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for _, requirement := range requirements {
		key, values := requirement.Key(), requirement.Values().List()
		expression := metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: values}
		switch requirement.Operator() {
		case selection.Equals, selection.DoubleEquals:
			if _, repeated := selector.MatchLabels[key]; !repeated {
				selector.MatchLabels[key] = values[0]
				continue
			}
		case selection.In:
		case selection.NotEquals, selection.NotIn:
			expression.Operator = metav1.LabelSelectorOpNotIn
		case selection.Exists:
			expression.Operator = metav1.LabelSelectorOpExists
		case selection.DoesNotExist:
			expression.Operator = metav1.LabelSelectorOpDoesNotExist
		default:
			return nil, fmt.Errorf("%q: labels cannot be compared with < or >; list the values with 'in'", requirement.String())
		}
		selector.MatchExpressions = append(selector.MatchExpressions, expression)
	}
	return selector, nil
}
