// Package helm runs Helm's actions on one release in a member. Helm renders the chart, runs the hooks, waits, rolls
// back and keeps the history. Writing and deleting the release's other objects it leaves to the caller, so that they
// are owned, repaired and spared by the same rules as any object that Atoll delivers.
package helm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

const maxHistory = 10

// ErrMoved says that the release's history is no longer the one on which the operation was decided.
var ErrMoved = errors.New("the release has changed meanwhile")

func init() { kube.ManagedFieldsManager = plan.FieldManager }

// Delegate does what Helm leaves to Atoll.
type Delegate interface {
	// Running returns an object as the member has it, or nil. It fails if the release may not take it.
	Running(ctx context.Context, object *fleet.Template) (map[string]any, error)
	// EnsureNamespace fails unless the release's namespace exists by the time it returns.
	EnsureNamespace(ctx context.Context) error
	// Deliver makes the release's objects those of a manifest, which is empty when it is uninstalled.
	Deliver(ctx context.Context, manifest string) error
	// Progress is told what the operation is busy with.
	Progress(step string)
}

// Operation is one deployment or removal of a release. It is used once.
type Operation struct {
	Config *rest.Config
	// Ref names the release, and Owner its Subscription.
	Ref   appsapi.ObjectRef
	Owner string
	// After is the revision that was the last when the operation was decided on, or 0.
	After    int
	Spec     appsapi.HelmChartSpec
	Delegate Delegate
	// Overtaken ends when the result is no longer wanted. The operation then stops unless it is in a hook, which may be a migration.
	Overtaken context.Context

	// stop makes every further request fail, as a crash would.
	stop     context.CancelFunc
	config   *action.Configuration
	client   *client
	store    *store
	cutOff   atomic.Bool
	prepared func()
}

// Result is how an operation ended.
type Result struct {
	Err error
	// Spent is set if it failed after making a revision, and not for want of a connection. Trying again is then not free.
	Spent bool
	// RolledBack is set if Helm went back to an earlier revision.
	RolledBack bool
}

// Deploy installs or upgrades the release.
func (o *Operation) Deploy(ctx context.Context, release *fleet.Release, archive []byte) Result {
	return o.run(ctx, func(ctx context.Context, history []*releasev1.Release) error {
		if err := o.recover(history); err != nil {
			return err
		}
		if err := o.Delegate.EnsureNamespace(ctx); err != nil {
			return err
		}
		if err := o.installDefinitions(ctx, release, archive); err != nil {
			return err
		}
		renderer := &postRenderer{ctx: ctx, delegate: o.Delegate, release: release}
		err := o.deploy(history, renderer, archive)
		if errors.Is(err, errRenderAgain) {
			err = o.deploy(history, renderer, archive)
		}
		if renderer.refusal != nil {
			return renderer.refusal
		}
		return err
	})
}

// Uninstall removes the release and its history.
func (o *Operation) Uninstall(ctx context.Context) Result {
	return o.run(ctx, func(context.Context, []*releasev1.Release) error {
		uninstall := action.NewUninstall(o.config)
		uninstall.DisableHooks, uninstall.Timeout, uninstall.WaitStrategy = o.Spec.DisableHooks, o.timeout(), kube.HookOnlyStrategy
		_, err := uninstall.Run(o.Ref.Name)
		if err != nil && o.client.deletionErr != nil {
			return o.client.deletionErr // Helm drops it
		}
		return err
	})
}

func (o *Operation) run(ctx context.Context, act func(context.Context, []*releasev1.Release) error) (result Result) {
	ctx, o.stop = context.WithCancel(ctx)
	defer o.stop()
	var history []*releasev1.Release
	if o.prepared, result.Err = takeTurn(ctx); result.Err != nil {
		return result
	}
	defer o.prepared()
	if result.Err = o.connect(ctx); result.Err != nil {
		return result
	}
	if history, result.Err = o.history(); result.Err != nil {
		return result
	}
	result.Err = act(ctx, history)
	result.Spent = result.Err != nil && o.store.created != nil && !o.cutOff.Load() && ctx.Err() == nil
	result.RolledBack = o.store.created != nil && o.store.created.Info.RollbackRevision > 0
	return result
}

// history returns the revisions, oldest first.
func (o *Operation) history() (history []*releasev1.Release, err error) {
	found, err := o.config.Releases.History(o.Ref.Name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, err
	}
	last := 0
	for _, revision := range found {
		history = append(history, revision.(*releasev1.Release))
		last = max(last, history[len(history)-1].Version)
	}
	if last != o.After {
		return nil, ErrMoved
	}
	slices.SortFunc(history, func(a, b *releasev1.Release) int { return a.Version - b.Version })
	return history, nil
}

// recover closes a revision that nobody is working on any more, since Helm refuses to go on from it.
func (o *Operation) recover(history []*releasev1.Release) error {
	if len(history) == 0 {
		return nil
	}
	last := history[len(history)-1]
	if !plan.Unfinished(last.Info.Status.String()) {
		return nil
	}
	last.SetStatus(common.StatusFailed, "Interrupted while "+last.Info.Status.String())
	return o.config.Releases.Update(last)
}

func (o *Operation) timeout() time.Duration {
	return time.Duration(o.Spec.TimeoutSeconds) * time.Second
}

func (o *Operation) deploy(history []*releasev1.Release, renderer *postRenderer, archive []byte) error {
	loaded, err := chart.Load(archive)
	if err != nil {
		return err
	}
	values, err := chart.Values(renderer.release.Values)
	if err != nil {
		return err
	}
	o.config.CustomTemplateFuncs = renderer.dice.Funcs()
	labels := map[string]string{plan.LabelReleaseKey: renderer.release.Key()}
	wait := kube.HookOnlyStrategy
	if o.Spec.Wait {
		wait = kube.StatusWatcherStrategy
	}
	// Helm takes any object, since the post-renderer has already refused those that are somebody else's.
	if !installed(history) {
		install := action.NewInstall(o.config)
		install.ReleaseName, install.Namespace, install.Labels, install.PostRenderer = o.Ref.Name, o.Ref.Namespace, labels, renderer
		install.Replace, install.TakeOwnership, install.SkipCRDs = true, true, true
		install.DisableHooks, install.RollbackOnFailure = o.Spec.DisableHooks, o.Spec.Atomic
		install.WaitStrategy, install.WaitForJobs, install.Timeout = wait, o.Spec.WaitForJob, o.timeout()
		o.config.Releases.MaxHistory = maxHistory
		_, err = install.Run(loaded, values)
		return err
	}
	upgrade := action.NewUpgrade(o.config)
	upgrade.Namespace, upgrade.Labels, upgrade.PostRenderer, upgrade.MaxHistory = o.Ref.Namespace, labels, renderer, maxHistory
	upgrade.ResetValues, upgrade.TakeOwnership, upgrade.ServerSideApply = true, true, "true"
	upgrade.DisableHooks, upgrade.RollbackOnFailure = o.Spec.DisableHooks, o.Spec.UpgradeAtomic
	upgrade.WaitStrategy, upgrade.WaitForJobs, upgrade.Timeout = wait, o.Spec.WaitForJob, o.timeout()
	_, err = upgrade.Run(o.Ref.Name, loaded, values)
	return err
}

// installed tells whether an installation has ever finished. Until then it is repeated, so that its own hooks run.
func installed(history []*releasev1.Release) bool {
	for _, revision := range slices.Backward(history) {
		switch revision.Info.Status {
		case common.StatusUninstalled:
			return false
		case common.StatusDeployed, common.StatusSuperseded:
			return true
		}
	}
	return false
}

// Manifest returns that of the revision which a Secret holds.
func Manifest(ctx context.Context, secrets corev1client.SecretInterface, name string) (string, error) {
	stored := driver.NewSecrets(boundSecrets{secrets, ctx})
	stored.SetLogger(slog.DiscardHandler)
	found, err := stored.Get(name)
	if err != nil {
		return "", fmt.Errorf("read Helm's Secret %s: %w", name, err)
	}
	return found.(*releasev1.Release).Manifest, nil
}
