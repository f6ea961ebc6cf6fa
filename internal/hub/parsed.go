package hub

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/store"
)

// parsed parses each generation of a template or an override once, for all controllers.
type parsed struct {
	live         client.Reader
	heads, whole memo[*fleet.Template]
	overrides    memo[*render.Override]
	selectors    memo[*place.Selector]
}

func newParsed(live client.Reader) *parsed { return &parsed{live: live} }

// catalog indexes the Manifests' heads and the charts, and says which Manifest each head came from.
func (p *parsed) catalog(ctx context.Context, manifests []*appsapi.Manifest, charts []*appsapi.HelmChart) (*fleet.Catalog, map[*fleet.Template]*appsapi.Manifest) {
	heads := make([]*fleet.Template, 0, len(manifests))
	origins := make(map[*fleet.Template]*appsapi.Manifest, len(manifests))
	for _, manifest := range manifests {
		// The schema admits no template without an identity, and the Manifest's status reports any other fault.
		if head, err := p.head(manifest); err == nil {
			heads, origins[head] = append(heads, head), manifest
		}
	}
	for _, chart := range charts {
		if t, err := fleet.NewChart(chart, "", release.ArchiveOpener(store.Unpacker(ctx, p.live))); err == nil {
			heads = append(heads, t)
		}
	}
	return fleet.NewCatalog(heads), origins
}

func (p *parsed) head(manifest *appsapi.Manifest) (*fleet.Template, error) {
	return p.heads.get(manifest, func() (*fleet.Template, error) { return content.TemplateHead(manifest) })
}

func (p *parsed) template(ctx context.Context, manifest *appsapi.Manifest) (*fleet.Template, error) {
	if manifest.Payload == nil {
		return p.head(manifest)
	}
	return p.whole.get(manifest, func() (*fleet.Template, error) {
		return content.OpenTemplate(manifest, store.SecretReader(ctx, p.live, manifest.Namespace))
	})
}

// override takes a Globalization or a Localization.
func (p *parsed) override(object client.Object) *render.Override {
	compiled, _ := p.overrides.get(object, func() (*render.Override, error) { // Compile keeps its errors in the result
		if g, ok := object.(*appsapi.Globalization); ok {
			return render.Compile(fleet.FromGlobalization(g)), nil
		}
		return render.Compile(fleet.FromLocalization(object.(*appsapi.Localization))), nil
	})
	return compiled
}

// selector returns nil if the Subscription's rules are invalid.
func (p *parsed) selector(sub *appsapi.Subscription) *place.Selector {
	selector, _ := p.selectors.get(sub, func() (selector *place.Selector, _ error) {
		if rules, err := place.NewRules(sub); err == nil {
			selector = rules.Selector
		}
		return selector, nil
	})
	return selector
}

func (p *parsed) allOverrides(v *view) []*render.Override {
	overrides := make([]*render.Override, 0, len(v.globalizations)+len(v.localizations))
	for _, g := range v.globalizations {
		overrides = append(overrides, p.override(g))
	}
	for _, l := range v.localizations {
		overrides = append(overrides, p.override(l))
	}
	return overrides
}

func (p *parsed) forgetDeleted(ctx context.Context, informers cache.Informers) error {
	forget := toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(deleted any) {
		if tombstone, ok := deleted.(toolscache.DeletedFinalStateUnknown); ok {
			deleted = tombstone.Obj
		}
		if object, ok := deleted.(client.Object); ok {
			p.heads.forget(object)
			p.whole.forget(object)
			p.overrides.forget(object)
			p.selectors.forget(object)
		}
	}}
	for _, kind := range []client.Object{&appsapi.Manifest{}, &appsapi.Globalization{}, &appsapi.Localization{}, &appsapi.Subscription{}} {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(forget); err != nil {
			return err
		}
	}
	return nil
}

// memo keeps one value for each object: that of the generation last asked for. Errors are not kept.
type memo[V any] struct {
	mu      sync.RWMutex
	entries map[types.UID]memoEntry[V]
}

type memoEntry[V any] struct {
	generation int64
	value      V
}

func (m *memo[V]) get(object client.Object, compute func() (V, error)) (V, error) {
	m.mu.RLock()
	entry, known := m.entries[object.GetUID()]
	m.mu.RUnlock()
	if known && entry.generation == object.GetGeneration() {
		return entry.value, nil
	}
	value, err := compute()
	if err != nil {
		return value, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[types.UID]memoEntry[V]{}
	}
	m.entries[object.GetUID()] = memoEntry[V]{object.GetGeneration(), value}
	return value, nil
}

func (m *memo[V]) forget(object client.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, object.GetUID())
}
