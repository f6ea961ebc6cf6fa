// Package shelf finds, for a command that previews, the charts that no hub has pinned: in the input, in folders, in a cache
// and last in their repositories.
package shelf

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/atomicfile"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
	"github.com/atoll-fleet/atoll/internal/repository"
)

// Shelf is for one goroutine. It resolves each source once, so that two states which are compared agree on it.
type Shelf struct {
	// Dirs are charts, or folders of them. Cache is a folder, or empty for none.
	Dirs  []string
	Cache string
	// Offline forbids repositories. Lazy also leaves a source that is not at hand unpinned, for the hub to fetch.
	Offline, Lazy bool
	// Hub opens the archives that a hub keeps. It may be nil.
	Hub         chart.Opener
	Credentials func(namespace string, spec appsapi.HelmChartSpec) (repository.Credentials, error)
	Warn        func(format string, args ...any)

	archives map[string]chart.Local
	resolved map[appsapi.ChartSource]appsapi.ChartPin
}

// Add makes a chart's archive known.
func (s *Shelf) Add(local chart.Local) {
	if s.archives == nil {
		s.archives = map[string]chart.Local{}
	}
	s.archives[local.Digest] = local
}

// Open returns the archive with a digest.
func (s *Shelf) Open(digest string) ([]byte, error) {
	if local, found := s.archives[digest]; found {
		return local.Archive, nil
	}
	if s.Hub == nil {
		return nil, errors.New("its archive is on a hub; write 'repo: local://', and give the chart's folder or archive with -f")
	}
	return s.Hub(digest)
}

// Stock pins, in place, each source that a state's charts have in one of its clusters or of the others.
func (s *Shelf) Stock(ctx context.Context, state fleet.State, others ...fleet.Cluster) {
	var overrides []*render.Override
	for _, t := range state.Templates {
		if t.Chart == nil {
			continue
		}
		for _, override := range state.Overrides[len(overrides):] {
			overrides = append(overrides, render.Compile(override))
		}
		t.Chart.Open = s.Open
		for _, request := range render.Requests(t, overrides, slices.Concat(state.Clusters, others)) {
			if _, found := t.Chart.Pin(request.Spec.Source()); found {
				continue
			}
			if pin, found := s.pin(ctx, t.Ref.Namespace, request.Spec); found {
				if request.Localized {
					pin.Scope = appsapi.PinLocalized
				}
				t.Chart.Pins = append(slices.Clip(t.Chart.Pins), pin)
			}
		}
	}
}

func (s *Shelf) pin(ctx context.Context, namespace string, spec appsapi.HelmChartSpec) (pin appsapi.ChartPin, found bool) {
	isLocal := strings.HasPrefix(spec.Repository, appsapi.LocalRepository)
	if pin, found = s.resolved[spec.Source()]; found || s.Lazy && !isLocal {
		return pin, found
	}
	var local chart.Local
	var err error
	if isLocal {
		local, err = s.given(spec)
	} else {
		local, err = s.find(ctx, namespace, spec)
	}
	pin = appsapi.ChartPin{ChartSource: spec.Source(), Resolved: local.Version, Digest: local.Digest}
	if err != nil {
		pin.Error = err.Error()
	} else {
		s.Add(local)
	}
	if s.resolved == nil {
		s.resolved = map[appsapi.ChartSource]appsapi.ChartPin{}
	}
	s.resolved[spec.Source()] = pin
	return pin, true
}

func (s *Shelf) given(spec appsapi.HelmChartSpec) (chart.Local, error) {
	archive, err := s.Open("sha256:" + strings.TrimPrefix(spec.Repository, appsapi.LocalRepository))
	if err != nil {
		return chart.Local{}, err
	}
	local, err := chart.NewLocal(archive)
	if err != nil || fleet.Admits(spec.Version, local.Version) {
		return local, err
	}
	return chart.Local{}, fmt.Errorf("its archive has version %s", local.Version)
}

func (s *Shelf) find(ctx context.Context, namespace string, spec appsapi.HelmChartSpec) (chart.Local, error) {
	inDirs, err := s.inDirs(spec.Chart)
	if local, found := choose(inDirs, spec); found || err != nil {
		return local, err
	}
	cached, found := choose(s.cached(spec), spec)
	switch {
	case found && (s.Offline || !fleet.IsRange(spec.Source())):
		return cached, nil
	case s.Offline:
		return chart.Local{}, errors.New("with --offline it must be in --chart-dir, or have been fetched before")
	}
	fetched, err := s.fetch(ctx, namespace, spec)
	switch {
	case err == nil:
		return fetched, nil
	case found:
		s.Warn("chart %s %s is taken from the cache, at version %s, since its repository fails: %v", spec.Chart, spec.Version, cached.Version, err)
		return cached, nil
	}
	return chart.Local{}, fmt.Errorf("%w; --chart-dir takes a copy of the chart", err)
}

func choose(charts []chart.Local, spec appsapi.HelmChartSpec) (chart.Local, bool) {
	versions := make([]string, len(charts))
	for i, local := range charts {
		versions[i] = local.Version
	}
	version, err := repository.Choose(versions, spec)
	if err != nil {
		return chart.Local{}, false
	}
	return charts[slices.Index(versions, version)], true
}

// inDirs returns the versions of a chart that Dirs hold.
func (s *Shelf) inDirs(name string) (found []chart.Local, err error) {
	for _, dir := range s.Dirs {
		paths := []string{dir}
		if !chart.IsFolder(dir) && !chart.IsArchive(dir) {
			if paths, err = entriesOf(dir); err != nil {
				return nil, fmt.Errorf("--chart-dir: %w", err)
			}
		}
		for _, path := range paths {
			if !chart.IsArchive(path) && chart.FolderName(path) != name {
				continue
			}
			switch local, err := chart.ReadLocal(path); {
			case err != nil && (!chart.IsArchive(path) || path == dir || strings.HasPrefix(filepath.Base(path), name)):
				return nil, fmt.Errorf("--chart-dir: %s: %w", path, err)
			case local.Name == name:
				found = append(found, local)
			}
		}
	}
	return found, nil
}

func entriesOf(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return paths, err
}

func (s *Shelf) cacheOf(spec appsapi.HelmChartSpec) string {
	return filepath.Join(s.Cache, fleet.Hash(strings.TrimSuffix(spec.Repository, "/"), spec.Chart))
}

// cached passes over a damaged file, which the next fetch replaces.
func (s *Shelf) cached(spec appsapi.HelmChartSpec) (found []chart.Local) {
	if s.Cache == "" {
		return nil
	}
	paths, _ := entriesOf(s.cacheOf(spec))
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return !chart.IsArchive(path) }) {
		if local, err := chart.ReadLocal(path); err == nil {
			found = append(found, local)
		}
	}
	return found
}

func (s *Shelf) fetch(ctx context.Context, namespace string, spec appsapi.HelmChartSpec) (chart.Local, error) {
	credentials, err := s.Credentials(namespace, spec)
	if err != nil {
		return chart.Local{}, err
	}
	fetched, err := repository.Fetch(ctx, spec, credentials)
	if err != nil {
		return chart.Local{}, err
	}
	local, err := chart.NewLocal(fetched.Archive)
	if dir := s.cacheOf(spec); err == nil && s.Cache != "" && os.MkdirAll(dir, 0o700) == nil {
		_ = atomicfile.Write(filepath.Join(dir, fleet.Hash(local.Version)+".tgz"), local.Archive) // a cache may be read-only
	}
	return local, err
}
