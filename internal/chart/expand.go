package chart

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sort"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	helmchart "helm.sh/helm/v4/pkg/chart"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
)

// Both caches go by digest, so they can be neither stale nor wrong. They spare a fleet one expansion for each cluster and pass.
var (
	archives   = lru.New(16)
	expansions = lru.New(2048)
)

// Opener returns the archive with a digest.
type Opener func(digest string) ([]byte, error)

// Archive is a chart that has been read. It never changes.
type Archive struct {
	digest string
	bytes  []byte
	// apis are those that its templates ask about.
	apis []string
	// Defaults are the values of the chart and its subcharts.
	Defaults map[string]any
}

// Open calls open only for an archive that has not been used lately.
func Open(digest string, open Opener) (*Archive, error) {
	if known, found := archives.Get(digest); found {
		return known.(*Archive), nil
	}
	if open == nil {
		return nil, errors.New("its archive is not at hand")
	}
	text, err := open(digest)
	if err != nil {
		return nil, err
	}
	loaded, err := Load(text)
	if err != nil {
		return nil, err
	}
	archive := &Archive{digest: digest, bytes: text, apis: askedAPIs(loaded)}
	enableAll(loaded)
	if err := chartutil.ProcessDependencies(loaded, nil); err != nil { // puts each subchart under its alias
		return nil, err
	}
	defaults, err := util.CoalesceValues(loaded, nil)
	if err == nil {
		text, err = json.Marshal(defaults)
	}
	if err == nil {
		err = utiljson.Unmarshal(text, &archive.Defaults)
	}
	if err != nil {
		return nil, fmt.Errorf("read the chart's values: %w", err)
	}
	archives.Add(digest, archive)
	return archive, nil
}

func enableAll(c *chartv2.Chart) {
	for _, dependency := range c.Metadata.Dependencies {
		dependency.Condition, dependency.Tags = "", nil
	}
	for _, subchart := range c.Dependencies() {
		enableAll(subchart)
	}
}

// Bytes returns an archive as it was fetched. Like Open, it spares a fleet one read for each cluster.
func Bytes(digest string, open Opener) ([]byte, error) {
	archive, err := Open(digest, open)
	if err != nil {
		return nil, err
	}
	return archive.bytes, nil
}

// Expansion is what a chart makes of some values. It never changes.
type Expansion struct {
	// Objects include hooks, but neither tests nor the crds folder.
	Objects []*fleet.Template
	// again is a second expansion, which differs in what the chart generates.
	again func() []*fleet.Template
}

// Expand renders the chart for a first installation, with Helm's default capabilities and any that it insists on.
func (a *Archive) Expand(release, namespace string, values map[string]any) (*Expansion, error) {
	encoded, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	key := fleet.Hash(a.digest, release, namespace, string(encoded))
	once, found := expansions.Get(key)
	if !found {
		once = sync.OnceValues(func() (*Expansion, error) {
			objects, err := a.expand(release, namespace, values)
			return &Expansion{objects, sync.OnceValue(func() []*fleet.Template {
				objects, _ := a.expand(release, namespace, values) // it has worked before
				return objects
			})}, err
		})
		expansions.Add(key, once)
	}
	return once.(func() (*Expansion, error))()
}

func (a *Archive) expand(release, namespace string, values map[string]any) ([]*fleet.Template, error) {
	return assumingLeast(a.apis, func(assumed member) ([]*fleet.Template, error) { return a.render(release, namespace, values, assumed) })
}

func (a *Archive) render(release, namespace string, values map[string]any, assumed member) ([]*fleet.Template, error) {
	loaded, err := Load(a.bytes)
	if err != nil {
		return nil, err
	}
	dependencies := make([]helmchart.Dependency, len(loaded.Metadata.Dependencies))
	for i, dependency := range loaded.Metadata.Dependencies {
		dependencies[i] = dependency
	}
	if err := action.CheckDependencies(loaded, dependencies); err != nil {
		return nil, fmt.Errorf("%w; run 'helm dependency build' before packaging it", err)
	}
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	config.CustomTemplateFuncs = map[string]any{"lookup": assumed.lookup}
	install := action.NewInstall(config)
	install.DryRunStrategy, install.ReleaseName, install.Namespace, install.Replace = action.DryRunClient, release, namespace, true
	install.APIVersions, install.KubeVersion = assumed.apis, kubeVersionFor(loaded.Metadata.KubeVersion)
	helmValues, err := Values(values)
	if err != nil {
		return nil, err
	}
	result, err := install.Run(loaded, helmValues)
	if err != nil {
		return nil, err
	}
	rendered := result.(*helmrelease.Release)
	manifest := rendered.Manifest
	for _, hook := range rendered.Hooks {
		if slices.ContainsFunc(hook.Events, func(event helmrelease.HookEvent) bool { return event != helmrelease.HookTest }) {
			manifest += "\n---\n# Source: " + hook.Path + "\n" + hook.Manifest
		}
	}
	return Objects(manifest, namespace)
}

// Values returns a copy of values as Helm reads them from a file, so that numbers print as they do there.
func Values(values map[string]any) (map[string]any, error) {
	encoded, err := json.Marshal(values)
	if err != nil || len(values) == 0 {
		return map[string]any{}, err
	}
	return loader.LoadValues(bytes.NewReader(encoded))
}

// Objects parses what Helm rendered. An object that names no namespace has the release's in its Ref, unless its kind is known to have none.
func Objects(manifest, namespace string) ([]*fleet.Template, error) {
	documents := releaseutil.SplitManifests(manifest)
	names := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(names))
	var objects []*fleet.Template
	for _, name := range names {
		source, _, _ := strings.Cut(strings.TrimSpace(documents[name]), "\n")
		source, isComment := strings.CutPrefix(source, "# Source: ")
		if !isComment {
			source = ""
		}
		var object map[string]any
		text, err := yaml.YAMLToJSON([]byte(documents[name]))
		if err == nil {
			err = utiljson.Unmarshal(text, &object)
		}
		if err == nil {
			objects, err = appendObject(objects, object, source, namespace)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(source, "the chart"), err)
		}
	}
	return objects, nil
}

func appendObject(objects []*fleet.Template, object map[string]any, source, namespace string) (_ []*fleet.Template, err error) {
	kind, _ := object["kind"].(string)
	if items, has := object["items"]; len(object) == 0 || has && strings.HasSuffix(kind, "List") {
		list, _ := items.([]any)
		for _, item := range list {
			fields, _ := item.(map[string]any)
			if objects, err = appendObject(objects, fields, source, namespace); err != nil {
				return nil, err
			}
		}
		return objects, nil
	}
	t, err := fleet.NewTemplate(object, source)
	if err != nil && IsTest(object) { // it may have a generateName, and is never created
		t, err = &fleet.Template{Object: object, Source: source}, nil
	}
	if err != nil {
		return nil, err
	}
	if namespaced, known := kinds.Namespaced(t.Ref.Group, t.Ref.Kind); known && !namespaced {
		t.Ref.Namespace = ""
	} else {
		t.Ref.Namespace = cmp.Or(t.Ref.Namespace, namespace)
	}
	// Helm applies an object that is there twice in turn, so the last stands. Hooks of one name may be for different events.
	if !IsHook(object) {
		objects = slices.DeleteFunc(objects, func(earlier *fleet.Template) bool { return earlier.Ref == t.Ref && !IsHook(earlier.Object) })
	}
	return append(objects, t), nil
}
