package release

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/place"
	"github.com/atoll-fleet/atoll/internal/render"
)

// world is a hub in memory, with one Subscription of all ConfigMaps to the clusters labelled app=on.
type world struct {
	sub          *appsapi.Subscription
	others       []*appsapi.Subscription
	templates    map[string]string
	clusters     []fleet.Cluster
	overrides    map[fleet.OverrideID]fleet.Override
	descriptions map[string]*appsapi.Description
	revisions    map[int64]*appsapi.Revision
	// running is the mode in each cluster's ConfigMap "conf".
	running    map[string]string
	handed     bool
	settled    string
	now, awake time.Time
	confirmed  Confirmation
	nextUID    int
	// objects are further templates, as YAML by name.
	objects   map[string]string
	placement *appsapi.PlacementSpec
	chart     *appsapi.HelmChart
	archives  map[string][]byte
}

func newWorld(clusters ...string) *world {
	w := &world{
		sub:       subscription("app", appsapi.Feed{APIVersion: "v1", Kind: "ConfigMap"}),
		templates: map[string]string{"conf": "base"}, overrides: map[fleet.OverrideID]fleet.Override{},
		descriptions: map[string]*appsapi.Description{}, revisions: map[int64]*appsapi.Revision{},
		running: map[string]string{}, archives: map[string][]byte{}, now: time.Unix(1_800_000_000, 0),
	}
	for _, name := range clusters {
		w.join(name)
	}
	w.settle()
	return w
}

func subscription(name string, feeds ...appsapi.Feed) *appsapi.Subscription {
	return &appsapi.Subscription{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name), Generation: 1, Annotations: map[string]string{}},
		Spec: appsapi.SubscriptionSpec{
			Feeds:       feeds,
			Subscribers: []appsapi.Subscriber{{ClusterAffinity: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "on"}}}},
		},
	}
}

func (w *world) join(name string) {
	c := fleet.NamedCluster(name)
	c.Labels["app"] = "on"
	w.clusters = append(w.clusters, c)
}

func (w *world) cluster(name string) *fleet.Cluster {
	return &w.clusters[slices.IndexFunc(w.clusters, func(c fleet.Cluster) bool { return c.Name == name })]
}

func (w *world) description(cluster string) *appsapi.Description {
	return w.descriptions[fleet.DefaultClusterNamespace(cluster)]
}

func (w *world) deselect(names ...string) {
	for _, name := range names {
		delete(w.cluster(name).Labels, "app")
	}
}

func (w *world) editSpec(edit func(*appsapi.SubscriptionSpec)) {
	edit(&w.sub.Spec)
	w.sub.Generation++
}

func (w *world) sync(clusters ...string) {
	w.now = w.now.Add(time.Second)
	if err := RequestSync(w.sub, clusters, w.now); err != nil {
		panic(err)
	}
}

func local(cluster, name string) fleet.OverrideID {
	return fleet.OverrideID{Kind: appsapi.KindLocalization, Namespace: fleet.DefaultClusterNamespace(cluster), Name: name}
}

func global(name string) fleet.OverrideID {
	return fleet.OverrideID{Kind: appsapi.KindGlobalization, Name: name}
}

// set writes an override that sets the mode. Mode "broken" makes one that cannot apply.
func (w *world) set(id fleet.OverrideID, policy appsapi.OverridePolicy, mode string, regions ...string) {
	path := "/data/mode"
	if mode == "broken" {
		path = "/data/no/such"
	}
	o := fleet.Override{OverrideID: id, Spec: appsapi.OverrideSpec{
		OverridePolicy: policy,
		Feed:           &appsapi.Feed{APIVersion: "v1", Kind: "ConfigMap", Name: "conf"},
		Overrides: []appsapi.OverrideEntry{{
			Type: appsapi.JSONPatchType, Substitute: true, Value: fmt.Sprintf(`[{"op": "replace", "path": %q, "value": %q}]`, path, mode),
		}},
	}}
	if len(regions) > 0 {
		o.ClusterAffinity = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "region", Operator: "In", Values: regions}}}
	}
	w.overrides[id] = o
}

func (w *world) catalog() *fleet.Catalog {
	var templates []*fleet.Template
	for name, mode := range w.templates {
		t, err := fleet.ParseTemplate(fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"team","name":%q},"data":{"mode":%q}}`, name, mode), "")
		if err != nil {
			panic(err)
		}
		templates = append(templates, t)
	}
	for _, text := range w.objects {
		encoded, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			panic(err)
		}
		t, err := fleet.ParseTemplate(encoded, "")
		if err != nil {
			panic(err)
		}
		templates = append(templates, t)
	}
	if w.chart != nil {
		t, err := fleet.NewChart(w.chart, "", ArchiveOpener(w.unpack))
		if err != nil {
			panic(err)
		}
		templates = append(templates, t)
	}
	return fleet.NewCatalog(templates)
}

func (w *world) decide() (*Input, *Plan) {
	var overrides []*render.Override
	for _, o := range w.overrides {
		overrides = append(overrides, render.Compile(o))
	}
	catalog := w.catalog()
	templates, problems := catalog.Resolve(w.sub.Spec.Feeds)
	in := &Input{
		Subject:      NewSubject(w.sub, templates, problems, w.clusters, overrides),
		Descriptions: maps.Clone(w.descriptions), Revisions: w.revisions, SettledRemoval: w.settled, Now: w.now,
	}
	in.Findings = func(s *Subject, c fleet.Cluster) *render.Result { return new(s.Renderer.Render(c)) }
	in.Unpack = w.unpack
	in.Thaw = func(revision *appsapi.Revision) (*Frozen, error) { return Thaw(revision, in.Unpack) }
	in.Confirmed, in.Awake, in.Scheduled, in.Placement, in.Definitions = w.confirmed, w.awake, true, w.placement, place.Definitions(catalog.All())
	in.AwaitedBy = (&Heirs{Others: w.others, Catalog: catalog, Delivered: func(sub *appsapi.Subscription, _ fleet.Cluster) ([]appsapi.ObjectRef, bool) {
		if !w.handed {
			return nil, false
		}
		wanted, _ := catalog.Resolve(sub.Spec.Feeds)
		return (&Subject{Templates: wanted}).Objects(), true
	}}).AwaitedBy
	return in, Decide(in)
}

var actionNames = map[Action]string{Move: "move", Restamp: "restamp", Amend: "amend", Remove: "remove", Forget: "forget"}

// pass makes one plan, carries it out as the hub and a prompt member would, and returns its writes.
func (w *world) pass() []string {
	in, plan := w.decide()
	if plan.Trigger.Token != "" {
		w.confirmed = Confirmation{Token: plan.Trigger.Token, Revision: in.storedRollout().Revision}
		if plan.Trigger.Cuts {
			w.confirmed.Revision = w.cut(in)
		}
		in, plan = w.decide()
		w.confirmed = Confirmation{}
	}
	w.sub.Status = Summarize(in, plan, nil)
	var writes []string
	for _, step := range plan.Steps {
		if step.Action == Stay {
			continue
		}
		writes = append(writes, actionNames[step.Action]+" "+step.Cluster.Namespace[len("clusternet-"):])
		if step.Action == Forget {
			delete(w.descriptions, step.Cluster.Namespace)
			continue
		}
		if step.Action == Move {
			if step.Target.Revision == 0 {
				step.Target.Revision = w.cut(in)
			}
			for _, object := range step.Target.Render().Objects {
				if object.Ref.Name == "conf" {
					w.running[step.Cluster.Name] = object.Content["data"].(map[string]any)["mode"].(string)
				}
			}
		}
		d, _, err := in.Describe(&step)
		if err != nil {
			panic(err)
		}
		if d.UID == "" {
			w.nextUID++
			d.UID = types.UID(fmt.Sprint(w.nextUID))
		}
		d.Generation++
		w.descriptions[step.Cluster.Namespace] = d
		switch {
		case step.Cluster.NotReady != "":
		case d.Spec.Remove:
			report(d, appsapi.ReasonRemoved)
		case w.running[step.Cluster.Name] == "unready":
			report(d, appsapi.ReasonProgressing)
		default:
			report(d, appsapi.ReasonReady)
		}
	}
	return writes
}

func (w *world) cut(in *Input) int64 {
	revision, _, err := in.Cut(func(*appsapi.Revision) bool { return true })
	if err != nil {
		panic(err)
	}
	w.revisions[revision.Spec.Number] = revision
	return revision.Spec.Number
}

func report(d *appsapi.Description, reason string) {
	status := metav1.ConditionFalse
	if reason == appsapi.ReasonReady {
		status = metav1.ConditionTrue
	}
	d.Status.ObservedGeneration = d.Generation
	d.Status.Conditions = []metav1.Condition{{Type: appsapi.ConditionReady, Status: status, Reason: reason, Message: "the member says " + reason}}
}

// settle makes passes until three in a row write nothing, and returns all their writes.
func (w *world) settle() []string {
	var all []string
	for quiet, passes := 0, 0; quiet < 3; passes++ {
		if passes > 40 {
			panic(fmt.Sprint("the writes never end: ", all))
		}
		writes := w.pass()
		if all, quiet = append(all, writes...), quiet+1; len(writes) > 0 {
			quiet = 0
		}
	}
	return all
}

func (w *world) expectWrites(t *testing.T, want ...string) {
	t.Helper()
	if got := w.settle(); !slices.Equal(got, want) {
		t.Fatalf("writes = %q, want %q", got, want)
	}
}

func (w *world) expectReason(t *testing.T, want string) metav1.Condition {
	t.Helper()
	ready := w.sub.Status.Conditions[0]
	if ready.Reason != want || (ready.Status == metav1.ConditionTrue) != (want == appsapi.ReasonReady) {
		t.Fatalf("Ready = %+v, want reason %s", ready, want)
	}
	return ready
}

func (w *world) unpack(_ string, stored appsapi.Payload) ([]byte, error) {
	if archive := w.archives[stored.Digest]; archive != nil {
		return archive, nil
	}
	return payload.Unpack(stored, nil)
}
