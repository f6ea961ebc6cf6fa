package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func TestMain(m *testing.M) { os.Exit(kube.Main(m)) }

// bench is a real API server with one cluster and one Subscription, whose passes the test makes by hand.
type bench struct {
	*testing.T
	hub  client.WithWatch
	name string
	r    *subscriptions
	// stale holds, by kind, what the cache shows instead of the truth.
	stale map[string]client.ObjectList
	// duringLiveList is called before each list that goes past the cache.
	duringLiveList func(kind string)
}

func newBench(t *testing.T, name string) *bench {
	server := kube.Server(t, "hub")
	kube.InstallCRDs(t, server)
	hub, err := store.Connect(server.Config)
	b := &bench{T: t, hub: hub, name: name, stale: map[string]client.ObjectList{}, duringLiveList: func(string) {}}
	b.must(err)
	cache := interceptor.NewClient(hub, interceptor.Funcs{List: b.listAsCache, Get: b.getAsCache})
	live := interceptor.NewClient(hub, interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
		b.duringLiveList(kindOf(list))
		return c.List(ctx, list, options...)
	}})
	b.r = &subscriptions{awake: time.Now, client: hub, cache: cache, live: live, events: &events.FakeRecorder{}, parsed: newParsed(hub), ledger: newLedger(), desk: newDesk()}

	for _, namespace := range []string{appsapi.TemplateNamespace, name} {
		b.must(client.IgnoreAlreadyExists(hub.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})))
	}
	meta := metav1.ObjectMeta{Namespace: name, Name: name, Labels: map[string]string{"test": name}}
	b.must(hub.Create(t.Context(), &clustersapi.ManagedCluster{ObjectMeta: meta, Spec: clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Push}}))
	b.must(hub.Create(t.Context(), &appsapi.Subscription{ObjectMeta: meta, Spec: appsapi.SubscriptionSpec{
		Feeds:       []appsapi.Feed{{Kind: appsapi.AnyKind, Namespace: name}},
		Subscribers: []appsapi.Subscriber{{ClusterAffinity: &metav1.LabelSelector{MatchLabels: meta.Labels}}},
	}}))
	b.store("ConfigMap", "first", "v1")
	b.store("Secret", "second", "v1")
	b.expect("first=v1 second=v1")
	return b
}

func kindOf(list client.ObjectList) string {
	kind, _ := apiutil.GVKForObject(list, scheme.Hub())
	return strings.TrimSuffix(kind.Kind, "List")
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) listStale(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
	if stale := b.stale[kindOf(list)]; stale != nil {
		reflect.ValueOf(list).Elem().Set(reflect.ValueOf(stale.DeepCopyObject()).Elem())
		return nil
	}
	return c.List(ctx, list, slices.DeleteFunc(slices.Clone(options), func(option client.ListOption) bool {
		_, indexed := option.(client.MatchingFields)
		return indexed
	})...)
}

// listAsCache adds the cache's indexes.
func (b *bench) listAsCache(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
	err := b.listStale(ctx, c, list, options...)
	items, _ := meta.ExtractList(list)
	for _, option := range options {
		index, _ := option.(client.MatchingFields)
		for field, key := range index {
			keysOf := map[string]func(client.Object) []string{bySubscription: subscriptionKeys, byFeed: feedKeys, byName: func(o client.Object) []string { return []string{o.GetName()} }}[field]
			items = slices.DeleteFunc(items, func(item runtime.Object) bool { return !slices.Contains(keysOf(item.(client.Object)), key) })
		}
	}
	return errors.Join(err, meta.SetList(list, items))
}

func (b *bench) getAsCache(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	stale := b.stale[reflect.TypeOf(object).Elem().Name()]
	if stale == nil {
		return c.Get(ctx, key, object)
	}
	items, _ := meta.ExtractList(stale.DeepCopyObject())
	for _, item := range items {
		if client.ObjectKeyFromObject(item.(client.Object)) == key {
			reflect.ValueOf(object).Elem().Set(reflect.ValueOf(item).Elem())
			return nil
		}
	}
	return apierrors.NewNotFound(appsapi.GroupVersion.WithResource("cached").GroupResource(), key.Name)
}

// freeze stops the cache of a kind where it is now.
func (b *bench) freeze(list client.ObjectList) {
	b.must(b.hub.List(b.Context(), list))
	b.stale[kindOf(list)] = list
}

func (b *bench) ref() appsapi.SubscriptionRef {
	return appsapi.SubscriptionRef{Namespace: b.name, Name: b.name}
}

// store writes a template whose label "v" has the given value.
func (b *bench) store(kind, name, value string) {
	template, err := fleet.ParseTemplate(fmt.Appendf(nil, `{"apiVersion":"v1","kind":%q,"metadata":{"namespace":%q,"name":%q,"labels":{"v":%q}}}`, kind, b.name, name, value), "")
	b.must(err)
	manifest, secrets, err := content.WrapTemplate(template, fleet.ManifestName(template.Ref))
	b.must(err)
	for _, secret := range secrets {
		b.must(b.hub.Create(b.Context(), secret))
	}
	var old appsapi.Manifest
	if b.hub.Get(b.Context(), client.ObjectKeyFromObject(manifest), &old) != nil {
		b.must(b.hub.Create(b.Context(), manifest))
		return
	}
	manifest.ResourceVersion = old.ResourceVersion
	b.must(b.hub.Update(b.Context(), manifest))
}

func (b *bench) override(policy appsapi.OverridePolicy, name, value string) appsapi.OverrideSpec {
	return appsapi.OverrideSpec{
		OverridePolicy: policy, Feed: &appsapi.Feed{Kind: appsapi.AnyKind, Namespace: b.name, Name: name},
		Overrides: []appsapi.OverrideEntry{{Type: appsapi.MergePatchType, Value: "metadata: {labels: {v: " + value + "}}"}},
	}
}

func (b *bench) localize(policy appsapi.OverridePolicy, name, value string) *appsapi.Localization {
	l := &appsapi.Localization{ObjectMeta: metav1.ObjectMeta{Namespace: b.name, Name: name}, Spec: b.override(policy, name, value)}
	b.must(b.hub.Create(b.Context(), l))
	return l
}

func (b *bench) hold(value string) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"%sx":%s}}}`, appsapi.AnnotationApplyingPrefix, value)
	b.must(b.hub.Patch(b.Context(), &appsapi.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: b.name, Name: b.name}}, client.RawPatch(types.MergePatchType, patch)))
}

// described returns what the Description holds, or "" if there is none.
func (b *bench) described() string {
	b.Helper()
	var d appsapi.Description
	if err := b.hub.Get(b.Context(), client.ObjectKey{Namespace: b.name, Name: fleet.DescriptionName(b.ref())}, &d); err != nil {
		b.must(client.IgnoreNotFound(err))
		return ""
	}
	text, err := payload.Unpack(d.Spec.Payload, store.SecretReader(b.Context(), b.hub, b.name))
	b.must(err)
	objects, err := content.DecodeObjects(text)
	b.must(err)
	var parts []string
	for _, object := range objects {
		template, err := fleet.NewTemplate(object, "")
		b.must(err)
		parts = append(parts, template.Ref.Name+"="+template.Labels["v"])
	}
	return strings.Join(parts, " ")
}

// expect makes a few passes. Each may leave the Description as it was or as wanted, and nothing in between.
func (b *bench) expect(want string) {
	b.Helper()
	before := b.described()
	for range 3 {
		if _, err := b.r.pass(b.Context(), b.ref()); err != nil {
			b.Log("pass:", err)
		}
		if got := b.described(); got != want && got != before {
			b.Fatalf("the Description holds %q on the way from %q to %q", got, before, want)
		}
	}
	if got := b.described(); got != want {
		b.Fatalf("the Description holds %q, want %q", got, want)
	}
}

func TestAnEarlierOverrideIsIncludedHoweverTheCacheLags(t *testing.T) {
	b := newBench(t, "lagging-overrides")
	b.freeze(&appsapi.LocalizationList{})
	b.freeze(&appsapi.GlobalizationList{})
	b.localize(appsapi.ApplyLater, "first", "local")
	b.must(b.hub.Create(t.Context(), &appsapi.Globalization{
		ObjectMeta: metav1.ObjectMeta{Name: b.name}, Spec: appsapi.GlobalizationSpec{OverrideSpec: b.override(appsapi.ApplyLater, "second", "global")},
	}))
	b.store("ConfigMap", "first", "v2")
	b.expect("first=local second=global")
}

func TestNoPartOfAnApplyGetsOutBeforeItsMarkIsCached(t *testing.T) {
	b := newBench(t, "lagging-hold")
	b.freeze(&appsapi.SubscriptionList{})
	b.hold(`"{}"`)
	b.store("ConfigMap", "first", "v2")
	b.expect("first=v1 second=v1")
	b.store("Secret", "second", "v2")
	b.hold("null")
	b.expect("first=v2 second=v2")
}

func TestNoPartOfAnApplyGetsOutBeforeItsTemplatesAreCached(t *testing.T) {
	b := newBench(t, "lagging-templates")
	b.store("ConfigMap", "first", "v2")
	b.freeze(&appsapi.ManifestList{})
	b.store("Secret", "second", "v2")
	b.expect("first=v1 second=v1")
	clear(b.stale)
	b.expect("first=v2 second=v2")
}

func TestNoPartOfAnApplyGetsOutThatBeginsDuringTheReading(t *testing.T) {
	b := newBench(t, "torn-reading")
	b.store("ConfigMap", "first", "v2")
	b.duringLiveList = func(kind string) {
		if kind == appsapi.KindLocalization {
			b.hold(`"{}"`)
			b.localize(appsapi.ApplyLater, "second", "half")
		}
	}
	b.expect("first=v1 second=v1")
}

func TestAClusterMissingFromTheCacheKeepsItsDescription(t *testing.T) {
	b := newBench(t, "lagging-cluster")
	b.stale[clustersapi.KindManagedCluster] = &clustersapi.ManagedClusterList{}
	b.expect("first=v1 second=v1")
	b.stale[appsapi.KindSubscription] = &appsapi.SubscriptionList{}
	b.expect("first=v1 second=v1")
}

func TestAPayloadSecretIsNotSweptBeforeItsOwnerIsCached(t *testing.T) {
	b := newBench(t, "lagging-owner")
	b.stale[appsapi.KindDescription] = &appsapi.DescriptionList{}
	v, err := readView(t.Context(), b.r.cache, b.ref())
	b.must(err)
	b.must(b.r.sweep(t.Context(), b.r.evaluate(t.Context(), v, &memory{}, release.Confirmation{})))
	if got := b.described(); got != "first=v1 second=v1" {
		t.Errorf("the Description holds %q", got)
	}
}

func TestOverridesThatGoWithTheirNamespaceAreNotWithdrawn(t *testing.T) {
	b := newBench(t, "dismantled")
	b.must(b.hub.Delete(t.Context(), &appsapi.Manifest{ObjectMeta: metav1.ObjectMeta{
		Namespace: appsapi.TemplateNamespace, Name: fleet.ManifestName(appsapi.ObjectRef{Kind: "Secret", Namespace: b.name, Name: "second"}),
	}}))
	l := b.localize(appsapi.ApplyNow, "first", "local")
	b.expect("first=local")
	b.must(b.hub.Delete(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: b.name}}))
	b.must(b.hub.Delete(t.Context(), l))
	b.expect("first=local")
}

func TestTheSweeperTakesOnlyWhatStaysUnreferencedAndUntouched(t *testing.T) {
	b := newBench(t, "sweeper")
	secretOf := func() *corev1.Secret {
		var manifest appsapi.Manifest
		name := fleet.ManifestName(appsapi.ObjectRef{Kind: "Secret", Namespace: b.name, Name: "second"})
		b.must(b.hub.Get(t.Context(), client.ObjectKey{Namespace: appsapi.TemplateNamespace, Name: name}, &manifest))
		secret, err := store.SecretReader(t.Context(), b.hub, appsapi.TemplateNamespace)(manifest.Payload.Secrets[0])
		b.must(err)
		return secret
	}
	abandoned := secretOf()
	b.store("Secret", "second", "v2")
	touched := secretOf()
	b.store("Secret", "second", "v3")
	current := secretOf()

	sweeper := &manifestSweeper{client: b.hub, live: b.hub}
	b.must(sweeper.sweep(t.Context()))
	touched.Annotations = map[string]string{"touched": "now"}
	b.must(b.hub.Update(t.Context(), touched))
	b.must(sweeper.sweep(t.Context()))
	for secret, stays := range map[*corev1.Secret]bool{abandoned: false, touched: true, current: true} {
		if err := b.hub.Get(t.Context(), client.ObjectKeyFromObject(secret), &corev1.Secret{}); (err == nil) != stays {
			t.Errorf("Secret %s: stays = %v, but reading it gives %v", secret.Name, stays, err)
		}
	}
}
