package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// pages serves Descriptions, and loses its place as often as expiries says.
type pages struct {
	client.Reader
	items              []appsapi.Description
	expiries, requests int
}

func (p *pages) List(_ context.Context, list client.ObjectList, given ...client.ListOption) error {
	options := new(client.ListOptions).ApplyOptions(given)
	if p.requests++; options.Continue != "" && p.expiries > 0 {
		p.expiries--
		return apierrors.NewResourceExpired("compacted")
	}
	start, _ := strconv.Atoi(options.Continue)
	end := min(len(p.items), start+int(options.Limit))
	if list.(*appsapi.DescriptionList).Items = p.items[start:end]; end < len(p.items) {
		list.SetContinue(strconv.Itoa(end))
	}
	return nil
}

func TestAListBeginsAgainAfterACompaction(t *testing.T) {
	for expiries := range maxRestarts + 2 {
		hub := &pages{items: make([]appsapi.Description, 2*pageSize+1), expiries: expiries}
		got, err := List[*appsapi.Description](t.Context(), hub, &appsapi.DescriptionList{})
		if givesUp := expiries > maxRestarts; apierrors.IsResourceExpired(err) != givesUp || !givesUp && len(got) != len(hub.items) {
			t.Errorf("after %d compactions: %d items, error %v", expiries, len(got), err)
		}
	}
}

// textPages serves two pages of Subscriptions as a server's JSON.
type textPages struct{ client.Reader }

func (textPages) List(_ context.Context, list client.ObjectList, given ...client.ListOption) error {
	name, next := "first", "more"
	if new(client.ListOptions).ApplyOptions(given).Continue == next {
		name, next = "second", ""
	}
	return json.Unmarshal(fmt.Appendf(nil, `{"kind":"SubscriptionList","metadata":{"continue":%q},"items":[{"kind":"Subscription","metadata":{"name":%q,"generation":2}}]}`, next, name), list)
}

func TestAPlainListHasEveryPageAndWholeNumbers(t *testing.T) {
	got, err := List[*unstructured.Unstructured](t.Context(), textPages{}, &plainList{})
	if err != nil || len(got) != 2 || got[0].GetName() != "first" || got[1].GetName() != "second" || got[1].GetGeneration() != 2 {
		t.Errorf("got %v and error %v", got, err)
	}
}

func TestManySubscriptionsShareOneList(t *testing.T) {
	hub := &pages{}
	var refs []appsapi.SubscriptionRef
	for i := range 2 * maxSelected {
		refs = append(refs, appsapi.SubscriptionRef{Namespace: "default", Name: fmt.Sprint("app-", i)})
		hub.items = append(hub.items, appsapi.Description{ObjectMeta: metav1.ObjectMeta{
			Name: refs[i].Name, Labels: map[string]string{appsapi.LabelSubscription: fleet.SubscriptionLabel(refs[i])},
		}})
	}
	got, err := listDescriptions(t.Context(), hub, refs[1:])
	if err != nil || hub.requests != 1 || len(got) != len(refs)-1 || got[refs[7]][0].Name != "app-7" {
		t.Errorf("%d requests gave the Descriptions of %d Subscriptions, and error %v", hub.requests, len(got), err)
	}
}
