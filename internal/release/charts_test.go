package release

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/testenv/charts"
)

func chartWorld(t *testing.T, version string) *world {
	w := newWorld()
	w.chart = &appsapi.HelmChart{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "shop"},
		Spec:       appsapi.HelmChartSpec{Repository: "https://charts.example.com", Chart: "shop", Version: version, TargetNamespace: "live"},
	}
	w.editSpec(func(spec *appsapi.SubscriptionSpec) {
		spec.Feeds = append(spec.Feeds, appsapi.Feed{APIVersion: appsapi.GroupVersion.String(), Kind: appsapi.KindHelmChart})
	})
	w.join("a")
	w.join("b")
	w.expectWrites(t)
	w.expectReason(t, appsapi.ReasonFetchingChart)
	w.pin(t, version, "1.0.0", "")
	w.expectWrites(t, "move a", "move b")
	return w
}

// pin plays the HelmChart controller.
func (w *world) pin(t *testing.T, version, resolved string, scope appsapi.PinScope) {
	archive := charts.Archive(t, map[string]string{
		"Chart.yaml":           "{apiVersion: v2, name: shop, version: " + resolved + "}",
		"templates/extra.yaml": "{{ if .Values.extra }}{apiVersion: v1, kind: ServiceAccount, metadata: {name: extra}}{{ end }}",
	})
	pin := appsapi.ChartPin{ChartSource: w.chart.Spec.Source(), Resolved: resolved, Digest: fleet.Digest(archive), Scope: scope}
	pin.Version, w.archives[pin.Digest] = version, archive
	status := &w.chart.Status
	status.Pins = append(slices.DeleteFunc(slices.Clone(status.Pins), func(p appsapi.ChartPin) bool { return p.Version == version }), pin)
	status.Syncs = map[string]string{"team/app": fleet.SyncRequests(w.sub)}
}

func (w *world) override(id fleet.OverrideID, policy appsapi.OverridePolicy, feed appsapi.Feed, entry appsapi.OverrideEntry) {
	w.overrides[id] = fleet.Override{OverrideID: id, Spec: appsapi.OverrideSpec{OverridePolicy: policy, Feed: &feed, Overrides: []appsapi.OverrideEntry{entry}}}
}

func (w *world) release(t *testing.T, cluster string) *fleet.Release {
	t.Helper()
	text, err := payload.Unpack(w.description(cluster).Spec.Payload, nil)
	if err != nil {
		t.Fatal(err)
	}
	releases, err := content.DecodeReleases(text)
	if err != nil || len(releases) != 1 {
		t.Fatalf("%s has releases %v: %v", cluster, releases, err)
	}
	return releases[0]
}

func (w *world) expectVersions(t *testing.T, a, b string) {
	t.Helper()
	w.settle()
	if gotA, gotB := w.release(t, "a").Spec.Version, w.release(t, "b").Spec.Version; gotA != a || gotB != b {
		t.Fatalf("versions = %s and %s, want %s and %s", gotA, gotB, a, b)
	}
}

func TestARangeMovesOnlyTheClustersThatAreSynced(t *testing.T) {
	w := chartWorld(t, "^1.0")
	w.sync("a")
	w.expectWrites(t)
	w.expectReason(t, appsapi.ReasonFetchingChart)
	w.pin(t, "^1.0", "1.1.0", "")
	w.expectVersions(t, "1.1.0", "1.0.0")
	if pending := w.sub.Status.Clusters[1].Pending; !slices.Equal(pending, []string{"HelmChart team/shop pinned to 1.1.0"}) {
		t.Errorf("pending for b: %v", pending)
	}

	w.chart = nil
	if err := (Holds{All: &Hold{Revision: 1}}).Write(w.sub); err != nil {
		t.Fatal(err)
	}
	w.expectVersions(t, "1.0.0", "1.0.0")
}

func TestANewPinGoesThroughTheStages(t *testing.T) {
	w := chartWorld(t, "^1.0")
	w.editSpec(func(spec *appsapi.SubscriptionSpec) {
		canary := &metav1.LabelSelector{MatchLabels: map[string]string{"clusters.clusternet.io/cluster-name": "a"}}
		spec.Rollout = &appsapi.Rollout{Stages: []appsapi.Stage{
			{Name: "canary", ClusterAffinity: canary}, {Name: "others", ClusterAffinity: &metav1.LabelSelector{}, Approval: "Manual"},
		}}
	})
	w.settle()
	w.sync()
	w.pin(t, "^1.0", "1.1.0", "")
	w.expectVersions(t, "1.1.0", "1.0.0")
	w.sub.Annotations[appsapi.AnnotationAbort] = w.sub.Status.Rollout.ID
	w.expectVersions(t, "1.0.0", "1.0.0")
}

func TestALocalizationsVersionIsPinnedInTheDescription(t *testing.T) {
	w := chartWorld(t, "1.0.0")
	id := local("a", "version")
	w.override(id, appsapi.ApplyNow, w.sub.Spec.Feeds[1], appsapi.OverrideEntry{Type: appsapi.HelmType, OverrideChart: true, Value: "spec: {version: 2.0.0}"})
	w.expectWrites(t)
	w.pin(t, "2.0.0", "2.0.0", appsapi.PinLocalized)
	w.expectVersions(t, "2.0.0", "1.0.0")
	digest := w.release(t, "a").Digest

	delete(w.overrides, id)
	w.chart.Status.Pins = w.chart.Status.Pins[:1]
	w.expectVersions(t, "1.0.0", "1.0.0")
	if kept := w.description("a").Spec.EarlierCharts; len(w.revisions) != 1 || !slices.Equal(kept, []string{digest}) {
		t.Errorf("%d Revisions, and the history keeps %v", len(w.revisions), kept)
	}
	if used := ArchivesInUse(nil, []*appsapi.Revision{w.revisions[1]}, []*appsapi.Description{w.description("a")}); !used.HasAll(digest, w.release(t, "b").Digest) {
		t.Errorf("only %v are in use", used)
	}
	if err := (Holds{Clusters: map[string]*Hold{"a": {Revision: 1, Change: 2}}}).Write(w.sub); err != nil {
		t.Fatal(err)
	}
	w.expectVersions(t, "2.0.0", "1.0.0")
}

func TestAPatchMakesAChartDueOnlyWhereItMatches(t *testing.T) {
	w := chartWorld(t, "1.0.0")
	label := func(value string) {
		w.override(global("label"), appsapi.ApplyNow, appsapi.Feed{APIVersion: "v1", Kind: "ServiceAccount"},
			appsapi.OverrideEntry{Type: appsapi.MergePatchType, Value: "metadata: {labels: {a: " + value + "}}"})
	}
	label("one")
	w.expectWrites(t)
	w.sync()
	w.settle()

	// Values that are pending would make it match, which must not release them.
	w.override(local("a", "extra"), appsapi.ApplyLater, w.sub.Spec.Feeds[1], appsapi.OverrideEntry{Type: appsapi.HelmType, Value: "extra: true"})
	w.expectWrites(t)
	w.sync("a")
	w.expectWrites(t, "move a")
	label("two")
	w.expectWrites(t, "move a")
	if a, b := w.release(t, "a").Patches, w.release(t, "b").Patches; len(a) != 1 || len(b) != 0 {
		t.Errorf("a has patches %v, and b %v", a, b)
	}
}
