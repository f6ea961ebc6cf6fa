package load

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/chart"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
)

// A localChart is a chart's folder or archive among the input.
type localChart struct {
	path, name string
	// named is set if it was given itself, and not only found in a folder.
	named, used bool
	// broken is set once it has been reported that it cannot be read.
	broken bool
	read   *chart.Local
}

func (l *loader) noteChart(path string, named bool) {
	identity := realPath(path)
	if i := slices.IndexFunc(l.charts, func(c *localChart) bool { return realPath(c.path) == identity }); i >= 0 {
		l.charts[i].named = l.charts[i].named || named
		return
	}
	c := &localChart{path: path, name: chart.FolderName(path), named: named}
	l.charts = append(l.charts, c)
	if named {
		l.readChart(c)
	} else if chart.IsArchive(path) {
		if read, err := chart.ReadLocal(path); err == nil { // it may be any archive
			c.name, c.read = read.Name, &read
		}
	}
}

func (l *loader) readChart(c *localChart) bool {
	if c.read == nil && !c.broken {
		read, err := chart.ReadLocal(c.path)
		if err != nil {
			l.fail(c.path, "this is no chart that Helm can install: %v", withoutPath(err))
			c.broken = true
			return false
		}
		c.name, c.read = read.Name, &read
	}
	return !c.broken
}

// bindCharts gives each HelmChart whose repo is local:// its archive, and makes a HelmChart for a chart that was given without one.
func (l *loader) bindCharts() {
	remote := map[string]*Object{}
	for _, object := range l.objects {
		if hc, is := object.Typed.(*appsapi.HelmChart); is {
			for _, fault := range fleet.ChartFaults(hc) {
				l.fail(object.Source, "%s: %s", object.Ref, fault)
			}
			l.warnOfPullSecret(object, hc)
			if hex, isLocal := strings.CutPrefix(hc.Spec.Repository, appsapi.LocalRepository); !isLocal {
				remote[hc.Spec.Chart] = object
			} else if hex == "" {
				l.bindByName(object, hc)
			} else {
				l.bindByDigest(object, "sha256:"+hex)
			}
		}
	}
	for _, c := range l.charts {
		switch other := remote[c.name]; {
		case c.used || c.broken || c.read == nil && c.name == "":
		case other != nil:
			l.warn(c.path, "the chart is passed over, since %s takes it from a repository; to use this copy, write 'repo: local://' there, or preview with --chart-dir", other.Ref)
		case !c.named:
			l.warn(c.path, "the chart is passed over; to install it, name it with -f, or in a HelmChart with 'repo: local://'")
		default:
			l.implyHelmChart(c)
		}
	}
}

func (l *loader) bindByName(object *Object, hc *appsapi.HelmChart) {
	var found []*localChart
	for _, c := range l.charts {
		if c.name == hc.Spec.Chart && l.readChart(c) {
			c.used, found = true, append(found, c)
		}
	}
	// A folder whose Chart.yaml cannot be read has no name, and may be the one that is meant.
	unreadable := func(c *localChart) bool {
		return (c.name == hc.Spec.Chart || c.name == "" && (c.named || chart.IsFolder(c.path))) && !l.readChart(c)
	}
	fitting := slices.DeleteFunc(slices.Clone(found), func(c *localChart) bool { return !fleet.Admits(hc.Spec.Version, c.read.Version) })
	switch {
	case len(found) == 0 && slices.ContainsFunc(l.charts, unreadable):
	case len(found) == 0:
		l.fail(object.Source, "%s: spec.repo is local://, but the input has no chart named %s; add its folder or archive with -f", object.Ref, hc.Spec.Chart)
	case len(fitting) == 0:
		l.fail(object.Source, "%s: spec.version is %s, but %s has version %s; change it, or leave it out", object.Ref, hc.Spec.Version, found[0].path, found[0].read.Version)
	case len(fitting) > 1:
		l.fail(object.Source, "%s: both %s and %s are chart %s; give one, or choose with spec.version", object.Ref, fitting[0].path, fitting[1].path, hc.Spec.Chart)
	default:
		bind(object, fitting[0].read)
	}
}

// bindByDigest takes back what 'atoll apply --dry-run' printed. An archive that the input lacks may be on the hub.
func (l *loader) bindByDigest(object *Object, digest string) {
	for _, c := range l.charts {
		if c.read != nil && c.read.Digest == digest {
			c.used, object.Chart = true, c.read
			return
		}
	}
	if l.parts[payload.ArchivePart(digest, 0)] == nil {
		return
	}
	archive, err := payload.Unpack(payload.Archive(digest), l.part)
	var read chart.Local
	if err == nil {
		read, err = chart.NewLocal(archive)
	}
	object.Chart = &read
	if err != nil {
		l.fail(object.Source, "%s: %v", object.Ref, err)
	}
}

func bind(object *Object, local *chart.Local) {
	repo := appsapi.LocalRepository + strings.TrimPrefix(local.Digest, "sha256:")
	object.Chart, object.Typed.(*appsapi.HelmChart).Spec.Repository, mapAt(object.Content, "spec")["repo"] = local, repo, repo
}

func (l *loader) implyHelmChart(c *localChart) {
	if len(validation.IsDNS1123Subdomain(c.name)) > 0 {
		l.fail(c.path, "a release cannot be named %s, as the chart is; write a HelmChart with a name of lower-case letters, digits and hyphens, 'repo: local://' and 'chart: %[1]s'", c.name)
		return
	}
	p := &page{file: c.path}
	object := l.readObject(&entry{page: p, content: map[string]any{
		"apiVersion": appsapi.GroupVersion.String(), "kind": appsapi.KindHelmChart, "metadata": map[string]any{"name": c.name},
		"spec": map[string]any{"repo": appsapi.LocalRepository, "chart": c.name, "targetNamespace": l.Namespace},
	}}, false)
	p.close(&l.report)
	if object != nil {
		bind(object, c.read)
		l.objects = append(l.objects, object)
	}
}

func (l *loader) warnOfPullSecret(object *Object, hc *appsapi.HelmChart) {
	for _, other := range l.objects {
		if other.Ref == fleet.PullSecretOf(hc) {
			l.warn(other.Source, "%s is the pull secret of %s, but a hub does not look for that among templates; create it there with kubectl, and keep it out of feeds", other.Ref, object.Ref)
		}
	}
}
