package hub

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func (b *bench) respecify(spec string) {
	sub := &appsapi.Subscription{}
	sub.Namespace, sub.Name = b.name, b.name
	b.must(b.hub.Patch(b.Context(), sub, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`))))
}

func (b *bench) expectOfExpress(want, when string) {
	b.Helper()
	if err := b.r.express(b.Context(), pair{b.ref(), b.name}); err != nil && !overtaken(err) {
		b.Fatal(err)
	}
	if got := b.described(); got != want {
		b.Errorf("%s: the Description holds %q, want %q", when, got, want)
	}
}

func TestAnExpressPassDoesOnlyWhatTheOrdinaryOneWould(t *testing.T) {
	b := newBench(t, "express")
	b.localize(appsapi.ApplyLater, "second", "later")
	b.expectOfExpress("first=v1 second=v1", "with a pending Localization")

	b.freeze(&appsapi.SubscriptionList{})
	b.hold(`"{}"`)
	urgent := b.localize(appsapi.ApplyNow, "first", "now")
	b.expectOfExpress("first=v1 second=v1", "during an apply that the cache does not show")
	b.hold("null")
	clear(b.stale)
	b.expectOfExpress("first=now second=later", "with an urgent Localization")

	b.respecify(`{"rollout":{"stages":[{"name":"all","clusterAffinity":{}}]}}`)
	b.must(b.hub.Delete(t.Context(), urgent))
	b.expectOfExpress("first=now second=later", "under a rollout")
}

func TestNamedFeedsAreConfirmedPastTheCache(t *testing.T) {
	b := newBench(t, "named")
	b.respecify(`{"feeds":[{"apiVersion":"v1","kind":"ConfigMap","namespace":"named","name":"first"},{"apiVersion":"v1","kind":"Secret","namespace":"named","name":"second"}]}`)
	b.expect("first=v1 second=v1")

	b.freeze(&appsapi.LocalizationList{})
	b.localize(appsapi.ApplyLater, "first", "local")
	b.store("Secret", "second", "v2")
	b.expect("first=local second=v2")

	b.freeze(&appsapi.ManifestList{})
	delete(b.stale, appsapi.KindLocalization)
	b.store("Secret", "second", "v3")
	b.localize(appsapi.ApplyNow, "second", "now")
	b.expect("first=local second=v2") // the cache's reason is not the server's, so the pass is made again
	clear(b.stale)
	b.expect("first=local second=now")
}
