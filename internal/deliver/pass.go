package deliver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
)

// An object that changes between being read and being written is read again, this many times in all.
const maxAttempts = 5

var (
	errSuperseded = errors.New("the Description has changed")
	errRestless   = errors.New("it keeps changing between being read and being written")
)

// pass is one visit to one Description: list in the inventory, apply, prune, shrink the inventory.
type pass struct {
	*Member
	state       *app
	description *appsapi.Description
	owner       string
	// wanted is nil during removal.
	wanted *plan.Index
	// sources read the payload, under the zero key, and each release's manifest when first needed, which a settled Description never does.
	sources    map[appsapi.ObjectRef]func() ([]map[string]any, error)
	releases   []*releaseVisit
	superseded atomic.Bool

	// shared guards what follows, and the state's entries and memories, while objects are handled in parallel.
	shared   sync.Mutex
	watchers map[watchKey]*watcher
	visited  map[appsapi.ObjectRef]*memory
	retryAt  time.Time
	drift    *appsapi.Drift
}

func newPass(m *Member, a *app, d *appsapi.Description) *pass {
	return &pass{Member: m, state: a, description: d, owner: ownerOf(d), watchers: map[watchKey]*watcher{}, visited: map[appsapi.ObjectRef]*memory{}}
}

func (p *pass) run(ctx context.Context) (report plan.Report) {
	spec := p.description.Spec
	if spec.Suspend {
		p.state.stopOperations()
		return report
	}
	read := sync.OnceValues(func() (*delivery, error) { return p.delivery(ctx, p.description) })
	p.sources = map[appsapi.ObjectRef]func() ([]map[string]any, error){{}: func() ([]map[string]any, error) {
		payload, err := read()
		if err != nil {
			return nil, err
		}
		return payload.objects, nil
	}}
	if report.Err = p.loadInventory(ctx); report.Err != nil {
		return report
	}
	if spec.Remove {
		report.Err = p.listUnrecorded(ctx, read)
	} else {
		p.wanted, report.Err = p.index(p.description, read)
	}
	if report.Err != nil {
		return report
	}
	if p.visitReleases(ctx); !spec.Remove {
		if report.Wanted, report.Err = p.applyAll(ctx); report.Err != nil {
			return report
		}
	}
	report.Departing = p.pruneAll(ctx, report.Wanted)
	p.reportReleases(&report)
	report.Kept, report.Drift = p.state.entries.Kept(), p.drift
	p.state.memories = p.visited
	if report.Removed(spec) {
		clear(p.state.entries)
	}
	report.Err = p.saveInventory(ctx)
	for _, v := range p.releases {
		if v.start != nil && report.Err == nil {
			v.start(ctx)
		}
	}
	return report
}

// loadInventory reads the inventory again after any doubt. What is remembered is newer than what is read.
func (p *pass) loadInventory(ctx context.Context) error {
	if err := p.inventories.loadAll(ctx); err != nil {
		return err
	}
	resyncs := p.resyncs.Load()
	if p.state.trusted && p.state.resyncs == resyncs {
		return nil
	}
	if err := p.inventories.reload(ctx, p.owner); err != nil {
		return err
	}
	stored := p.inventories.of(p.owner)
	entries := plan.Inventory{}
	maps.Copy(entries, stored.entries)
	for ref, entry := range p.state.entries {
		// Without an inventory this may be a rebuilt cluster, in which no Job has run.
		entry.Expires = entry.Expires && stored.version != ""
		if _, listed := entries[ref]; !listed || !p.state.trusted {
			entries[ref] = entry
		}
	}
	p.state.entries, p.state.trusted, p.state.resyncs = entries, true, resyncs
	return nil
}

func (p *pass) saveInventory(ctx context.Context) error {
	err := p.inventories.save(ctx, p.owner, p.state.entries)
	p.state.trusted = err == nil
	return err
}

func (p *pass) entry(ref appsapi.ObjectRef) plan.Entry {
	p.shared.Lock()
	defer p.shared.Unlock()
	return p.state.entries[ref]
}

func (p *pass) setEntry(entry plan.Entry) {
	p.shared.Lock()
	defer p.shared.Unlock()
	p.state.entries[entry.ObjectRef] = entry
}

// intend records, before it happens, that an object may get a UID which the inventory does not have.
func (p *pass) intend(ctx context.Context, ref appsapi.ObjectRef) error {
	p.shared.Lock()
	defer p.shared.Unlock()
	if p.inventories.of(p.owner).entries[ref].Pending {
		return nil
	}
	entry := p.state.entries[ref]
	entry.Pending, entry.Expires = true, false
	p.state.entries[ref] = entry
	return p.saveInventory(ctx)
}

func (p *pass) memory(ref appsapi.ObjectRef) *memory {
	p.shared.Lock()
	defer p.shared.Unlock()
	if p.visited[ref] == nil {
		if p.visited[ref] = p.state.memories[ref]; p.visited[ref] == nil {
			p.visited[ref] = &memory{}
		}
	}
	return p.visited[ref]
}

func (p *pass) retry(at time.Time) {
	p.shared.Lock()
	defer p.shared.Unlock()
	if p.retryAt.IsZero() || at.Before(p.retryAt) {
		p.retryAt = at
	}
}

func (p *pass) circumstances() circumstances {
	return circumstances{generation: p.description.Generation, epoch: p.epoch.Load()}
}

// withBackoff calls attempt, unless it failed lately in the same circumstances. An attempt asks to be
// repeated when no event would say that it could now succeed.
func (p *pass) withBackoff(ref appsapi.ObjectRef, digest string, seen *plan.Live, attempt func() (outcome plan.Outcome, repeat bool)) plan.Outcome {
	in := p.circumstances()
	in.digest = digest
	if seen != nil {
		in.uid, in.fields = string(seen.UID), seen.Fields
	}
	remembered := p.memory(ref)
	if !remembered.backingOff(in, time.Now()) {
		outcome, repeat := attempt()
		if !repeat {
			remembered.succeed()
			return outcome
		}
		remembered.fail(outcome, in, time.Now())
	}
	p.retry(remembered.retryAt)
	return remembered.failure
}

// use keeps a watcher running after this pass.
func (p *pass) use(ctx context.Context, key watchKey) *watcher {
	p.shared.Lock()
	defer p.shared.Unlock()
	if p.watchers[key] == nil {
		p.watchers[key] = p.watch(ctx, key, p.description.Name)
	}
	return p.watchers[key]
}

// seen returns what the watch knows of an object, or nil. Without a watch, the Description is polled.
func (p *pass) seen(ctx context.Context, k kind, ref appsapi.ObjectRef) *plan.Live {
	w := p.use(ctx, watchKey{k, deliveredObjects})
	select {
	case <-w.tried:
	case <-ctx.Done():
	}
	live, synced := w.get(ref)
	if !synced {
		p.retry(time.Now().Add(maxRetryDelay))
	}
	return live
}

// claims returns what the other Descriptions that match ask for now, which may be later than when the pass began.
func (p *pass) claims(ctx context.Context, matches func(owner string) bool) ([]plan.Claim, error) {
	descriptions, err := p.hub.Descriptions(ctx)
	if err != nil {
		return nil, fmt.Errorf("list Descriptions: %w", err)
	}
	var claims []plan.Claim
	current := false
	for _, d := range descriptions {
		if d.Name == p.description.Name {
			current = d.UID == p.description.UID && d.Generation == p.description.Generation
			continue
		}
		if !matches(ownerOf(d)) {
			continue
		}
		claim := plan.Claim{Spec: &d.Spec, Inventory: p.inventories.of(ownerOf(d)).entries}
		if !d.Spec.Remove {
			// Its own pass reports an unreadable payload. Here its inventory stands in.
			claim.Index, _ = p.index(d, func() (*delivery, error) { return p.delivery(ctx, d) })
		}
		claims = append(claims, claim)
	}
	if !current {
		p.superseded.Store(true)
		return nil, errSuperseded
	}
	return claims, nil
}

func inParallel[T any](items []T, handle func(T) plan.Outcome) []plan.Outcome {
	outcomes := make([]plan.Outcome, len(items))
	var group errgroup.Group
	group.SetLimit(parallelObjects)
	for i, item := range items {
		group.Go(func() error {
			outcomes[i] = handle(item)
			return nil
		})
	}
	_ = group.Wait() // failures are outcomes
	return outcomes
}
