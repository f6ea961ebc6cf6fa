package deliver

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/metrics"
)

// app is what is remembered about one Description between passes.
type app struct {
	// owner is guarded by the member's lock.
	owner string

	// The passes of all Descriptions use the index.
	indexing sync.Mutex
	index    *plan.Index
	indexKey string

	// Only this Description's passes use the rest, and they never overlap.
	uid              types.UID
	generation       int64
	resyncs, rereads int64
	// entries is ahead of the member's inventory after a failed write, and trusted is then false.
	entries  plan.Inventory
	trusted  bool
	memories map[appsapi.ObjectRef]*memory
	releases map[appsapi.ObjectRef]*releaseState
	// status is ahead of the hub's cache. After a failed write, unsure says that the hub may have it or not.
	status   appsapi.DescriptionStatus
	unsure   bool
	failures int
	timer    *time.Timer
}

// app returns the memory of a Description. An empty owner leaves the known one.
func (m *Member) app(name, owner string) *app {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.apps[name]
	if a == nil {
		a = &app{releases: map[appsapi.ObjectRef]*releaseState{}}
		m.apps[name] = a
	}
	if owner != "" {
		a.owner = owner
	}
	return a
}

func ownerOf(d *appsapi.Description) string { return d.Spec.Subscription.String() }

// visit makes one pass over a Description, reports it, and schedules the next if one is needed.
func (m *Member) visit(ctx context.Context, name string) {
	a := m.app(name, "")
	if a.timer != nil {
		a.timer.Stop()
	}
	began := time.Now()
	retryAt, err := m.reconcile(ctx, name)
	if ctx.Err() != nil {
		return
	}
	if metrics.PassEnded(time.Since(began), err); err != nil {
		// A lost race heals by itself, and an outage must not log every Description every half minute.
		const worthTelling = 2
		if a.failures == worthTelling {
			m.log.Error(err, "Delivery keeps failing, and will be retried", "description", name)
		} else {
			m.log.V(1).Info("Delivery will be retried", "description", name, "error", err.Error())
		}
		retryAt = time.Now().Add(retryDelay(a.failures))
		a.failures++
	} else {
		a.failures = 0
	}
	if !retryAt.IsZero() {
		a.timer = time.AfterFunc(time.Until(retryAt), func() { m.Notify(name) })
	}
}

func (m *Member) reconcile(ctx context.Context, name string) (retryAt time.Time, err error) {
	rereads := m.rereads.Load()
	descriptions, err := m.hub.Descriptions(ctx)
	if err != nil {
		return retryAt, fmt.Errorf("list Descriptions: %w", err)
	}
	i := slices.IndexFunc(descriptions, func(d *appsapi.Description) bool { return d.Name == name })
	if i < 0 {
		m.childHub.notify()
		m.forget(name)
		return retryAt, nil
	}
	d := descriptions[i]
	if d.Spec.Hub {
		return retryAt, m.giveToChild(ctx)
	}
	a := m.app(name, ownerOf(d))
	if a.uid != d.UID {
		a.uid, a.generation, a.status, a.unsure = d.UID, 0, d.Status, false
	}
	if a.rereads != rereads {
		a.rereads, a.unsure = rereads, a.unsure || !equality.Semantic.DeepEqual(a.status, d.Status)
	}
	if removalConfirmed(d, a.status) && !a.unsure {
		return retryAt, nil
	}

	before := m.inventories.of(ownerOf(d))
	p := newPass(m, a, d)
	report := p.run(ctx)
	if after := m.inventories.of(ownerOf(d)); after.version != before.version || a.generation != d.Generation {
		m.notifyListers(name, slices.AppendSeq(slices.Collect(maps.Keys(before.entries)), maps.Keys(after.entries))...)
	}
	a.generation = d.Generation
	if report.Removed(d.Spec) {
		m.releaseWatches(name, nil)
	} else if report.Err == nil {
		m.releaseWatches(name, p.watchers)
	}
	if err := ctx.Err(); err != nil {
		return retryAt, err
	}
	if p.superseded.Load() {
		return time.Now(), nil
	}
	if err := m.report(ctx, a, d, report); err != nil {
		return retryAt, err
	}
	return p.retryAt, report.Err
}

func removalConfirmed(d *appsapi.Description, status appsapi.DescriptionStatus) bool {
	ready := meta.FindStatusCondition(status.Conditions, appsapi.ConditionReady)
	return d.Spec.Remove && status.ObservedGeneration == d.Generation && ready != nil && ready.Reason == appsapi.ReasonRemoved
}

func failureIn(status appsapi.DescriptionStatus) *metav1.Condition {
	if ready := meta.FindStatusCondition(status.Conditions, appsapi.ConditionReady); ready != nil && ready.Reason == appsapi.ReasonDeliveryFailed {
		return ready
	}
	return nil
}

func (m *Member) report(ctx context.Context, a *app, d *appsapi.Description, report plan.Report) error {
	status := plan.Status(d, a.status, report, time.Now())
	if !a.unsure && equality.Semantic.DeepEqual(status, a.status) {
		return nil
	}
	if failure := failureIn(status); failure != nil && failureIn(a.status) == nil {
		m.log.Info("Delivery has failed", "description", d.Name, "reason", failure.Message)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := m.hub.WriteStatus(ctx, d, *status.DeepCopy())
	if a.status, a.unsure = status, err != nil; err != nil {
		return fmt.Errorf("write status: %w", err)
	}
	return nil
}

// forget leaves a vanished Description's objects and inventory where they are. Those that share them may take over.
func (m *Member) forget(name string) {
	m.mu.Lock()
	owner := m.apps[name].owner
	m.apps[name].stopOperations()
	delete(m.apps, name)
	m.mu.Unlock()
	m.releaseWatches(name, nil)
	m.notifyListers(name, slices.Collect(maps.Keys(m.inventories.of(owner).entries))...)
}

// delivery is a Description's payload.
type delivery struct {
	objects  []map[string]any
	releases []*fleet.Release
}

// delivery reads a Description's payload, with its shares in place, so that no later step knows another count.
func (m *Member) delivery(ctx context.Context, d *appsapi.Description) (*delivery, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	text, err := m.hub.Content(ctx, d)
	if err != nil {
		return nil, fmt.Errorf("read the payload: %w", err)
	}
	objects, err := content.DecodeObjects(text)
	if err != nil {
		return nil, err
	}
	releases, err := content.DecodeReleases(text)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		plan.Normalize(object)
	}
	return &delivery{objects, releases}, plan.OverlayAll(objects, d.Spec.Shares)
}

// index calls read only for a payload and shares that it has not seen yet.
func (m *Member) index(d *appsapi.Description, read func() (*delivery, error)) (*plan.Index, error) {
	a := m.app(d.Name, ownerOf(d))
	a.indexing.Lock()
	defer a.indexing.Unlock()
	inputs := append([]string{d.Spec.Payload.Digest}, d.Spec.IgnoreFields...)
	for _, share := range d.Spec.Shares {
		inputs = append(inputs, fmt.Sprint(share.Group, share.ObjectRef, share.Replicas, share.Path))
	}
	key := fleet.Hash(inputs...)
	if a.indexKey == key {
		return a.index, nil
	}
	payload, err := read()
	if err != nil {
		return nil, err
	}
	index, err := plan.NewIndex(payload.objects, d.Spec.IgnoreFields)
	if err != nil {
		return nil, err
	}
	for _, release := range payload.releases {
		index.Releases = append(index.Releases, plan.NewRelease(release))
	}
	index.Divide(d.Spec.Shares)
	a.index, a.indexKey = index, key
	return index, nil
}
