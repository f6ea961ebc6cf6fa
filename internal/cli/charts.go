package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/repository"
	"github.com/atoll-fleet/atoll/internal/shelf"
	"github.com/atoll-fleet/atoll/internal/store"
)

// chartFlags say where a preview finds the charts that no hub has pinned.
type chartFlags struct {
	dirs    []string
	offline bool
}

func (f *chartFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.dirs, "chart-dir", nil, "a Helm chart, or a folder of charts and archives, to use in place of their repositories (repeatable)")
	cmd.Flags().BoolVar(&f.offline, "offline", false, "ask no chart repository: use --chart-dir, and what was fetched before")
}

// newShelf takes the charts and pull secrets of the inputs. The hub may be nil.
func (a *app) newShelf(ctx context.Context, hub client.Reader, inputs ...*load.Set) *shelf.Shelf {
	s := &shelf.Shelf{Dirs: a.charts.dirs, Offline: a.charts.offline, Warn: a.warnf}
	if cache, err := os.UserCacheDir(); err == nil {
		s.Cache = filepath.Join(cache, "atoll", "charts")
	}
	var objects []*load.Object
	for _, set := range inputs {
		objects = append(objects, set.Objects...)
	}
	for _, object := range objects {
		if object.Chart != nil {
			s.Add(*object.Chart)
		}
	}
	s.Credentials = func(namespace string, spec appsapi.HelmChartSpec) (repository.Credentials, error) {
		if hub != nil {
			return store.PullCredentials(ctx, hub, namespace, spec)
		}
		return credentialsAmong(objects, namespace, spec)
	}
	if hub != nil {
		s.Hub = release.ArchiveOpener(store.Unpacker(ctx, hub))
	}
	return s
}

// stocker is for checking a change. One that is to be written is checked against the charts at hand, and leaves fetching to the hub.
func (a *app) stocker(ctx context.Context, hub client.Reader, dryRun dryRunFlag, inputs ...*load.Set) func(fleet.State) {
	s := a.newShelf(ctx, hub, inputs...)
	s.Lazy = !bool(dryRun)
	return func(state fleet.State) { s.Stock(ctx, state) }
}

func credentialsAmong(objects []*load.Object, namespace string, spec appsapi.HelmChartSpec) (repository.Credentials, error) {
	hc := &appsapi.HelmChart{Spec: spec}
	hc.Namespace = namespace
	i := slices.IndexFunc(objects, func(object *load.Object) bool { return object.Ref == fleet.PullSecretOf(hc) })
	if i < 0 {
		return repository.Credentials{}, nil // the repository says whether it needs any
	}
	content, secret := runtime.DeepCopyJSON(objects[i].Content), &corev1.Secret{}
	if plan.Normalize(content); runtime.DefaultUnstructuredConverter.FromUnstructured(content, secret) != nil {
		return repository.Credentials{}, fmt.Errorf("%s: the data of %s is not base64", objects[i].Source, objects[i].Ref)
	}
	return repository.CredentialsFrom(secret, spec.Repository)
}

// standIns returns the clusters for the names that a state of files lacks.
func standIns(state fleet.State, names ...string) (clusters []fleet.Cluster) {
	for _, name := range names {
		if cluster, err := clusterNamed(state, name); err != nil {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

// expandedTemplates returns an input's templates with each chart's objects, for its default values, in the chart's place.
func (a *app) expandedTemplates(ctx context.Context, set *load.Set) (templates []*fleet.Template, err error) {
	state := fleet.State{Templates: set.State().Templates}
	a.newShelf(ctx, nil, set).Stock(ctx, state)
	for _, t := range state.Templates {
		objects, failure := []*fleet.Template{t}, error(nil)
		if t.Chart != nil {
			objects, failure = render.ChartObjects(t, nil, fleet.Cluster{})
		}
		templates, err = append(templates, objects...), errors.Join(err, failure)
	}
	return templates, err
}
