package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/helm"
)

var (
	errNotOurs = errors.New("already exists and is not Atoll's; delete it, or set adopt: true on the Subscription to take it over")
	namespaces = kind{name: plan.NamespaceKind.Kind, resource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}}
)

// operation is a Helm action that runs beside the passes, since hooks and waiting take minutes. It is Helm's delegate:
// it has the passes deliver a manifest, and waits for their answer.
type operation struct {
	member      *Member
	description *appsapi.Description
	ref         appsapi.ObjectRef
	// attempt is empty for a removal.
	attempt string
	began   circumstances
	// createsNamespace is not set for a namespace that has a template: its labels may be what confines its pods.
	createsNamespace bool
	overtake, cancel context.CancelFunc

	mu      sync.Mutex
	step    string
	request *request
	result  *helm.Result
}

// request is a manifest that Helm wants delivered. It stands until the next, or until the operation ends.
type request struct {
	manifest *manifest
	answers  chan answer
}

type answer struct {
	obstacle error
	final    bool
}

// answer replaces one that has not been taken. Only one pass at a time calls it.
func (r *request) answer(final bool, obstacle error) {
	select {
	case <-r.answers:
	default:
	}
	r.answers <- answer{obstacle, final}
}

func oneLine(err error) string {
	return condition.Clip(strings.Join(strings.Fields(err.Error()), " "))
}

func (p *pass) startDeployment(ctx context.Context, v *releaseVisit, attempt string) {
	spec, hub, d := v.wanted.Spec, p.hub, p.description
	op := &operation{attempt: attempt, step: "is being deployed"}
	op.createsNamespace = (spec.CreateNamespace == nil || *spec.CreateNamespace) && !slices.ContainsFunc(p.wanted.Objects, func(o plan.Object) bool {
		return o.Ref == appsapi.ObjectRef{Kind: plan.NamespaceKind.Kind, Name: v.ref.Namespace} && o.Release != v.ref
	})
	p.start(ctx, v, op, spec, func(ctx context.Context, action *helm.Operation) helm.Result {
		release, archive, err := readRelease(ctx, hub, d, v.ref)
		if err != nil {
			return helm.Result{Err: err}
		}
		return action.Deploy(ctx, release, archive)
	})
}

func readRelease(ctx context.Context, hub Hub, d *appsapi.Description, ref appsapi.ObjectRef) (*fleet.Release, []byte, error) {
	text, err := hub.Content(ctx, d)
	if err != nil {
		return nil, nil, fmt.Errorf("read the payload: %w", err)
	}
	releases, err := content.DecodeReleases(text)
	for _, release := range releases {
		if plan.NewRelease(release).Ref == ref {
			archive, err := hub.Archive(ctx, release.Digest)
			return release, archive, err
		}
	}
	return nil, nil, cmp.Or(err, errSuperseded)
}

func (p *pass) startRemoval(ctx context.Context, v *releaseVisit, entry plan.ReleaseEntry) {
	spec := appsapi.HelmChartSpec{TimeoutSeconds: entry.TimeoutSeconds, DisableHooks: entry.DisableHooks}
	fleet.DefaultChart(&spec)
	p.start(ctx, v, &operation{step: "is being uninstalled"}, spec, func(ctx context.Context, action *helm.Operation) helm.Result {
		return action.Uninstall(ctx)
	})
}

func (p *pass) start(ctx context.Context, v *releaseVisit, op *operation, spec appsapi.HelmChartSpec, act func(context.Context, *helm.Operation) helm.Result) {
	m := p.Member
	if _, busy := m.operations.LoadOrStore(v.ref, p.owner); busy {
		p.retry(time.Now())
		return
	}
	op.member, op.description, op.ref, op.began = m, p.description, v.ref, p.circumstances()
	action := &helm.Operation{Config: m.client.config, Ref: v.ref, Owner: p.owner, Spec: spec, Delegate: op}
	if v.history.last != nil {
		action.After = v.history.last.Revision
	}
	ctx, op.cancel = context.WithCancel(ctx)
	action.Overtaken, op.overtake = context.WithCancel(ctx)
	v.operation = op
	m.running.Go(func() {
		defer op.cancel()
		result := act(ctx, action)
		m.log.V(1).Info("Helm has finished", "description", op.description.Name, "release", op.ref.String(), "failed", result.Err != nil)
		m.operations.Delete(op.ref)
		op.update(func() { op.result = &result })
		if result.Err == nil {
			m.retryAll() // the chart may have brought kinds that anything waits for
		} else {
			m.notifyListers("", op.ref)
		}
	})
}

// followOperation takes in what a running or finished operation has to say. It tells whether one is still running.
func (p *pass) followOperation(v *releaseVisit, attempt string) bool {
	op := v.operation
	if op == nil {
		return false
	}
	step, request, result := op.snapshot()
	if result == nil {
		if op.attempt != attempt {
			op.overtake()
		}
		if v.waits("%s", step); request != nil {
			v.request, v.objects = request, request.manifest
		} else if v.history != nil && v.history.last != nil && v.history.last.Status == plan.StatusDeployed && op.attempt != "" {
			v.objects = v.history.manifest
		}
		if v.coming = v.wanted != nil && request == nil; v.wanted == nil && op.attempt != "" {
			v.objects, v.request = nil, nil
		}
		return true
	}
	v.operation, v.history = nil, nil
	switch {
	case result.Err == nil || errors.Is(result.Err, helm.ErrMoved) || op.attempt != attempt:
		v.setback.succeed()
	case result.Spent && v.wanted != nil:
		p.setEntry(p.entry(v.ref).Failed(attempt, oneLine(result.Err), result.RolledBack, time.Now()))
	default:
		outcome := plan.Outcome{Ref: v.ref, State: plan.Failed, Reason: plan.ReasonFailed, Message: oneLine(result.Err)}
		if errors.Is(result.Err, errNotOurs) {
			outcome.Reason = plan.ReasonNotOwned
		}
		if v.wanted == nil {
			outcome.Message = fmt.Sprintf("cannot be uninstalled: %s; if a hook is at fault, run 'helm uninstall %s -n %s --no-hooks' in the member", outcome.Message, v.ref.Name, v.ref.Namespace)
		}
		v.setback.fail(outcome, op.began, time.Now())
	}
	return false
}

func (op *operation) update(change func()) {
	op.mu.Lock()
	change()
	op.mu.Unlock()
	op.member.Notify(op.description.Name)
}

func (op *operation) snapshot() (string, *request, *helm.Result) {
	op.mu.Lock()
	defer op.mu.Unlock()
	return op.step, op.request, op.result
}

func (op *operation) Progress(step string) { op.update(func() { op.step = step }) }

func (op *operation) Deliver(ctx context.Context, text string) error {
	objects, err := newManifest(op.ref, text, op.description.Spec.IgnoreFields, func(context.Context) (string, error) { return text, nil })
	if err != nil {
		return err
	}
	r := &request{objects, make(chan answer, 1)}
	op.update(func() { op.request = r })
	var last answer
	for !last.final {
		select {
		case last = <-r.answers:
		case <-ctx.Done():
			return cmp.Or(last.obstacle, ctx.Err())
		}
	}
	return last.obstacle
}

func (op *operation) EnsureNamespace(ctx context.Context) error {
	client := op.member.client
	namespace, err := client.get(ctx, namespaces, appsapi.ObjectRef{Name: op.ref.Namespace})
	switch {
	case err != nil || namespace != nil:
		return err
	case op.createsNamespace:
		return client.createNamespace(ctx, op.ref.Namespace, ownerOf(op.description))
	}
	return fmt.Errorf("namespace %s does not exist; create it, or set createNamespace: true on the HelmChart", op.ref.Namespace)
}

func (op *operation) Running(ctx context.Context, t *fleet.Template) (map[string]any, error) {
	m := op.member
	k, err := m.discovery.find(ctx, (&unstructured.Unstructured{Object: t.Object}).GroupVersionKind())
	var current *unstructured.Unstructured
	if err == nil {
		current, err = m.client.get(ctx, k, plan.Scope(t.Ref, k.namespaced))
	}
	if errors.Is(err, errNotServed) { // Helm says so in its own words
		return nil, nil
	}
	if current == nil {
		return nil, err
	}
	ref, live := k.observe(current)
	if live.Owner == "" && live.Release != op.ref && !op.description.Spec.Adopt && plan.KindOf(ref) != plan.NamespaceKind &&
		live.UID != m.inventories.of(ownerOf(op.description)).entries[ref].UID {
		err = fmt.Errorf("%s %w", ref, errNotOurs)
	}
	return current.Object, err
}

// stopOperations ends a Description's operations as a crash would. A later pass recovers their releases.
func (a *app) stopOperations() {
	for _, state := range a.releases {
		if state.operation != nil {
			state.operation.cancel()
		}
	}
}
