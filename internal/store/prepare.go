package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/progress"
	"github.com/atoll-fleet/atoll/internal/release"
)

// Change is a change that passed every check, and of which nothing is written yet.
type Change struct {
	*change.Plan
	// Namespaces are missing on the hub, and will be created.
	Namespaces []string
	// Timings has an entry for each concerned Subscription.
	Timings []change.Timing

	hub client.Client
}

// InputError is a fault in what was to be written, as opposed to one of the hub or the connection.
type InputError struct{ Err error }

func (e InputError) Error() string { return e.Err.Error() }
func (e InputError) Unwrap() error { return e.Err }

// Prepare checks an input against a reading of the hub and against its server. It writes nothing.
func Prepare(ctx context.Context, hub client.Client, stored *change.Hub, input change.Input) (*Change, error) {
	c, err := Check(ctx, hub, stored, input)
	if err != nil {
		return nil, err
	}
	return c, c.readTimings(ctx)
}

// Check is Prepare without the Timings, for which every Description of the concerned Subscriptions is read.
func Check(ctx context.Context, hub client.Client, stored *change.Hub, input change.Input) (*Change, error) {
	steps, unmatched := change.Match(stored, input)
	t := &trial{hub: hub, dryRun: client.NewDryRunClient(hub), mode: input.Mode, missing: map[string]bool{}}
	refusals, err := t.run(ctx, steps)
	if err != nil {
		return nil, err
	}
	// What the server refused is left out, so that the problems of the rest are reported with it.
	var accepted []*change.Step
	for i, step := range steps {
		if refusals[i] == nil {
			accepted = append(accepted, step)
		}
	}
	plan, err := change.NewPlan(change.Facts{
		Hub: stored, Input: input, Steps: accepted, Run: rand.Text()[:8], Now: time.Now(),
		Open: func(manifest *appsapi.Manifest) (*fleet.Template, error) { return OpenTemplate(ctx, hub, manifest) },
	})
	if err := errors.Join(unmatched, errors.Join(refusals...), err); err != nil {
		return nil, InputError{err}
	}
	c := &Change{Plan: plan, Namespaces: slices.Sorted(maps.Keys(t.missing)), Timings: make([]change.Timing, len(plan.Concerned)), hub: hub}
	if err := t.tryRest(ctx, c); err != nil {
		return nil, err
	}
	return c, nil
}

// trial asks the server what it would make of writes.
type trial struct {
	hub, dryRun client.Client
	mode        change.Mode

	mutex   sync.Mutex
	missing map[string]bool
}

// run returns, by step, what the server finds wrong with it. An error is about the connection or the caller instead.
func (t *trial) run(ctx context.Context, steps []*change.Step) ([]error, error) {
	refusals := make([]error, len(steps))
	task := progress.Begin(ctx, "Checking")
	defer task.End()
	err := forEach(steps, func(i int, step *change.Step) error {
		task.Set(i, len(steps))
		err := t.try(ctx, step)
		if err == nil {
			return nil
		}
		err = fmt.Errorf("%s: %w", step.Item, err)
		if _, answered := errors.AsType[*apierrors.StatusError](err); !answered || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return err
		}
		refusals[i] = err
		return nil
	})
	return refusals, err
}

func (t *trial) try(ctx context.Context, step *change.Step) error {
	switch {
	case step.ModeOf(t.mode) == change.Delete:
		return nil
	case !step.Own:
		return t.checkPayload(ctx, step)
	case t.mode == change.Edit:
		_, result, err := editObject(ctx, t.dryRun, step)
		if err == nil {
			step.Settle(result)
		}
		return err
	}
	result, err := serverApply(ctx, t.dryRun, step.Content)
	if apierrors.IsNotFound(err) {
		result, err = t.tryElsewhere(ctx, step.Content)
	}
	if err != nil {
		return err
	}
	for _, path := range change.DroppedSinceKubectl(step.Live, step.Content) {
		unstructured.RemoveNestedField(result.Object, path...)
	}
	step.Settle(result)
	return nil
}

// tryElsewhere has the server validate an object whose namespace does not exist yet.
func (t *trial) tryElsewhere(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	t.mutex.Lock()
	t.missing[object.GetNamespace()] = true
	t.mutex.Unlock()
	result := object.DeepCopy()
	result.SetNamespace(metav1.NamespaceDefault)
	err := t.dryRun.Create(ctx, result, client.FieldValidation(metav1.FieldValidationStrict))
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return nil, err
	}
	if err != nil { // it is about that other namespace
		result = object.DeepCopy()
		result.SetCreationTimestamp(metav1.Now())
	}
	result.SetNamespace(object.GetNamespace())
	return result, nil
}

// checkPayload has a template that looks unchanged written again if its payload is lost.
func (t *trial) checkPayload(ctx context.Context, step *change.Step) error {
	for _, manifest := range step.Holders {
		if step.Verb != change.Unchanged || manifest.Payload == nil {
			continue
		}
		if _, err := OpenTemplate(ctx, t.hub, manifest); apierrors.IsNotFound(err) || errors.Is(err, payload.ErrDamaged) {
			step.Verb = change.Configured
		} else if err != nil && !apierrors.IsForbidden(err) { // who may not read Secrets may still apply the same files
			return err
		}
	}
	return nil
}

// tryRest tries one write of each sort that run leaves out, so that a missing permission does not strike halfway.
func (t *trial) tryRest(ctx context.Context, c *Change) error {
	tried := map[string]bool{}
	for _, step := range c.Steps {
		if step.Archive != nil {
			if err := c.unlessNamespaceMissing(storeArchiveOf(ctx, t.dryRun, step)); err != nil {
				return err
			}
		}
		sort := fmt.Sprint(step.Verb, step.Own, fleet.IsSecret(step.Ref))
		if step.Own {
			sort += step.Ref.Kind
		}
		if !step.Changes() || step.Own && step.Verb != change.Deleted || tried[sort] {
			continue
		}
		tried[sort] = true
		if err := c.unlessNamespaceMissing(write(ctx, t.dryRun, step, step.ModeOf(t.mode), nil)); err != nil {
			return err
		}
	}
	if err := createNamespaces(ctx, t.dryRun, c.Namespaces); err != nil {
		return err
	}
	return forEach(c.Held, func(_ int, ref appsapi.SubscriptionRef) error { return placeHold(ctx, t.dryRun, ref, c.Hold) })
}

// unlessNamespaceMissing takes the failure of a trial for a sign that the templates' namespace is to be created, if it can be one.
func (c *Change) unlessNamespaceMissing(err error) error {
	if apierrors.IsNotFound(err) && !slices.Contains(c.Namespaces, appsapi.TemplateNamespace) {
		c.Namespaces = append(c.Namespaces, appsapi.TemplateNamespace)
	}
	return client.IgnoreNotFound(err)
}

// readTimings must run before anything is written, since the hub moves at once.
func (c *Change) readTimings(ctx context.Context) error {
	descriptions, listErr := listDescriptions(ctx, c.hub, c.Existing())
	task := progress.Begin(ctx, "Working out who gets the change")
	defer task.End()
	err := forEach(c.Concerned, func(i int, ref appsapi.SubscriptionRef) error {
		records, err := release.Records{Descriptions: descriptions[ref]}, listErr
		if err == nil && c.Staged(ref) {
			records, err = completeRecords(ctx, c.hub, ref, records.Descriptions)
		}
		if apierrors.IsForbidden(err) {
			c.Timings[i] = c.TimingUnknown(ref)
			return nil
		}
		if err == nil {
			c.Timings[i] = c.Timing(ref, records, Unpacker(ctx, c.hub))
		}
		return err
	})
	for _, timing := range c.Timings {
		c.Warnings = append(c.Warnings, timing.Warnings...)
	}
	return err
}
