package diff

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/release"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func unpack(_ string, stored appsapi.Payload) ([]byte, error) { return payload.Unpack(stored, nil) }

// memoryHub does what the controller and prompt members would, for one Subscription of ConfigMaps.
type memoryHub struct {
	sub          *appsapi.Subscription
	clusters     []fleet.Cluster
	templates    map[string]*fleet.Template
	overrides    map[fleet.OverrideID]fleet.Override
	descriptions map[string]*appsapi.Description
	revisions    map[int64]*appsapi.Revision
	now          time.Time
	// failing makes members report failure for what they get.
	failing bool
	log     []string
}

func (h *memoryHub) clone() *memoryHub {
	c := *h
	c.sub, c.descriptions, c.revisions, c.failing = h.sub.DeepCopy(), maps.Clone(h.descriptions), maps.Clone(h.revisions), false
	return &c
}

func (h *memoryHub) state() fleet.State {
	return fleet.State{
		Templates: slices.Collect(maps.Values(h.templates)), Overrides: slices.Collect(maps.Values(h.overrides)),
		Clusters: slices.Clone(h.clusters), Subscriptions: []*appsapi.Subscription{h.sub.DeepCopy()},
	}
}

func (h *memoryHub) records() release.Records {
	return release.Records{Descriptions: slices.Collect(maps.Values(h.descriptions)), Revisions: slices.Collect(maps.Values(h.revisions))}
}

func (h *memoryHub) input() *release.Input {
	in := release.NewInput(release.SubjectIn(h.state(), h.sub), h.records(), unpack, h.now)
	in.Awake = time.Time{}
	return in
}

func (h *memoryHub) diff() *Report {
	return must(Hub(h.state(), map[appsapi.SubscriptionRef]release.Records{fleet.RefTo(h.sub): h.records()}, unpack, Options{Now: h.now}))
}

func (h *memoryHub) cut(in *release.Input) int64 {
	revision, _, err := in.Cut(func(*appsapi.Revision) bool { return true })
	number := must(revision, err).Spec.Number
	h.revisions[number], in.Revisions[number] = revision, revision
	return number
}

func (h *memoryHub) pass() (wrote bool) {
	h.now = h.now.Add(time.Second)
	in := h.input()
	plan := release.Decide(in)
	if plan.Trigger.Token != "" || plan.Removal.Settling != "" {
		in.SettledRemoval, in.Confirmed.Token = plan.Removal.Settling, plan.Trigger.Token
		if plan.Trigger.Cuts {
			in.Confirmed.Revision = h.cut(in)
		} else if plan.Rollout != nil {
			in.Confirmed.Revision = plan.Rollout.Revision
		}
		plan = release.Decide(in)
	}
	wrote = !cmp.Equal(h.sub.Status.Rollout, plan.Rollout) || !cmp.Equal(h.sub.Status.AwaitingRemoval, plan.Removal.Awaiting)
	h.sub.Status.Rollout, h.sub.Status.AwaitingRemoval = plan.Rollout, plan.Removal.Awaiting
	for _, step := range plan.Steps {
		if step.Action == release.Stay {
			continue
		}
		if wrote = true; step.Action == release.Remove {
			delete(h.descriptions, step.Cluster.Namespace)
			continue
		}
		if step.Action == release.Move && step.Target.Revision == 0 {
			step.Target.Revision = h.cut(in)
		}
		d, _, err := in.Describe(&step)
		ready := metav1.Condition{Type: appsapi.ConditionReady, Status: metav1.ConditionTrue, Reason: appsapi.ReasonReady}
		if h.failing {
			ready.Status, ready.Reason = metav1.ConditionFalse, appsapi.ReasonUnhealthy
		}
		must(d, err).Status.Conditions = []metav1.Condition{ready}
		h.descriptions[step.Cluster.Namespace] = d
	}
	return wrote
}

func (h *memoryHub) settle(approving bool) {
	for range 100 {
		if !h.pass() && (!approving || !h.approveStage()) {
			return
		}
	}
	panic("the hub never settles")
}

func (h *memoryHub) approveStage() bool {
	sub, before := h.sub.DeepCopy(), h.sub.Annotations[appsapi.AnnotationApprovedStage]
	sub.Status.AwaitingRemoval = nil
	_, err := release.RequestPromotion(sub, "")
	h.sub.Annotations = sub.Annotations
	return err == nil && sub.Annotations[appsapi.AnnotationApprovedStage] != before
}

// heal has all members recover.
func (h *memoryHub) heal() {
	for namespace, d := range h.descriptions {
		d = d.DeepCopy()
		d.Status.Conditions = []metav1.Condition{{Type: appsapi.ConditionReady, Status: metav1.ConditionTrue, Reason: appsapi.ReasonReady}}
		h.descriptions[namespace] = d
	}
}

// holdings has, by cluster, "OBJECT" for each object and "OBJECT KEY: VALUE" for each of its keys.
type holdings map[string]map[string]bool

func (h *memoryHub) holdings() holdings {
	all := holdings{}
	for _, cluster := range h.clusters {
		all[cluster.Name] = map[string]bool{}
		if d := h.descriptions[cluster.Namespace]; d != nil {
			for _, object := range must(content.DecodeObjects(must(unpack("", d.Spec.Payload)))) {
				name := must(fleet.RefOf(object)).Name
				all[cluster.Name][name] = true
				for key, value := range mapAt(object, "data") {
					all[cluster.Name][fmt.Sprintf("%s %s: %s", name, key, value)] = true
				}
			}
		}
	}
	return all
}

// patched follows a report's text as a reader would, up to and including one sort of difference.
func (start holdings) patched(report *Report, last When) holdings {
	all := holdings{}
	for cluster, facts := range start {
		all[cluster] = maps.Clone(facts)
	}
	for _, group := range report.Groups {
		if slices.Index(Whens, group.When) > slices.Index(Whens, last) {
			break
		}
		for _, cluster := range group.Clusters {
			for _, object := range group.Objects {
				patchFacts(all[cluster], object)
			}
		}
	}
	return all
}

func patchFacts(facts map[string]bool, object Object) {
	if object.Action != Create && !facts[object.Name] {
		facts["untrue: it has no "+object.Name] = true
	}
	if facts[object.Name] = true; object.Action == Delete {
		maps.DeleteFunc(facts, func(fact string, _ bool) bool { return strings.HasPrefix(fact, object.Name) })
	}
	for line := range strings.Lines(object.Diff) {
		fact := object.Name + " " + strings.TrimSpace(line[1:])
		switch {
		case !strings.HasPrefix(line[1:], "  k"):
		case line[0] == '+' && !facts[fact]:
			facts[fact] = true
		case line[0] == '-' && facts[fact]:
			delete(facts, fact)
		default:
			facts["untrue: "+line] = true
		}
	}
}

func selecting(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func newMemoryHub(random *rand.Rand, clusters int) *memoryHub {
	h := &memoryHub{
		sub: &appsapi.Subscription{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "app", Generation: 1, Annotations: map[string]string{}},
			Spec: appsapi.SubscriptionSpec{
				Feeds: []appsapi.Feed{{APIVersion: "v1", Kind: "ConfigMap"}}, Subscribers: []appsapi.Subscriber{{ClusterAffinity: selecting("app", "on")}},
			},
		},
		templates: map[string]*fleet.Template{}, overrides: map[fleet.OverrideID]fleet.Override{},
		descriptions: map[string]*appsapi.Description{}, revisions: map[int64]*appsapi.Revision{}, now: time.Unix(1_800_000_000, 0),
	}
	for i := range clusters {
		cluster := fleet.NamedCluster(fmt.Sprintf("c%05d", i))
		cluster.Labels["app"], cluster.Labels["ring"] = "on", fmt.Sprint(random.IntN(3))
		h.clusters = append(h.clusters, cluster)
	}
	if random.IntN(2) == 0 {
		h.sub.Spec.Rollout = &appsapi.Rollout{
			Stages: []appsapi.Stage{
				{Name: "canary", ClusterAffinity: selecting("ring", "0")},
				{Name: "second", ClusterAffinity: selecting("ring", "1"), Approval: appsapi.ManualApproval},
			},
			OnFailure: pick(random, appsapi.PauseOnFailure, appsapi.RollbackOnFailure),
		}
	}
	h.store("a", "k0", "first")
	h.settle(true)
	return h
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (h *memoryHub) store(name, key, value string) {
	h.templates[name] = must(fleet.ParseTemplate(fmt.Appendf(nil,
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"team","name":%q},"data":{%q:%q}}`, name, key, value), ""))
}

func (h *memoryHub) label(i int, value string) {
	h.clusters[i].Labels = maps.Clone(h.clusters[i].Labels)
	h.clusters[i].Labels["app"] = value
}

// edit changes what users write in files.
func (h *memoryHub) edit(random *rand.Rand) {
	key, value, member := pick(random, "k0", "k1", "k2"), fmt.Sprint("v", random.IntN(1000)), random.IntN(len(h.clusters))
	o := fleet.Override{
		OverrideID: fleet.OverrideID{Kind: appsapi.KindLocalization, Namespace: h.clusters[member].Namespace, Name: pick(random, "x", "y")},
		Spec: appsapi.OverrideSpec{
			OverridePolicy: pick(random, appsapi.ApplyNow, appsapi.ApplyLater), Feed: &appsapi.Feed{APIVersion: "v1", Kind: "ConfigMap", Name: pick(random, "a", "a", "b")},
			Overrides: []appsapi.OverrideEntry{{Type: appsapi.MergePatchType, Value: "data: {" + key + ": " + value + "}"}},
		},
	}
	if random.IntN(2) == 0 {
		o.Kind, o.Namespace, o.ClusterAffinity = appsapi.KindGlobalization, "", pick(random, nil, selecting("ring", fmt.Sprint(random.IntN(3))))
	}
	choice := random.IntN(20)
	h.log = append(h.log, fmt.Sprint("edit ", choice, " ", o.OverrideID, " ", o.Spec.OverridePolicy, " ", key, "=", value))
	switch {
	case choice < 10:
		h.overrides[o.OverrideID] = o
	case choice < 12:
		delete(h.overrides, o.OverrideID)
	case choice < 16:
		h.store(pick(random, "a", "b"), key, value)
	case choice < 17:
		delete(h.templates, "b")
	case choice < 19:
		h.label(member, pick(random, "on", "off"))
	default:
		value := pick(random, "on", "off")
		for i := 1; i < len(h.clusters); i++ {
			h.label(i, value)
		}
	}
}

// operate runs a command. One that is refused changes nothing.
func (h *memoryHub) operate(random *rand.Rand) {
	clusters, choice := pick(random, nil, []string{pick(random, h.clusters...).Name}), random.IntN(8)
	h.log = append(h.log, fmt.Sprint("command ", choice, clusters))
	switch choice {
	case 0, 1:
		if holds, err := h.input().RequestRollback(clusters, 0); err == nil {
			_ = holds.Write(h.sub)
		}
	case 2:
		_ = release.RequestResume(h.sub, clusters, h.now)
	case 3:
		_ = release.RequestSync(h.sub, clusters, h.now)
	case 4:
		_ = release.RequestAbort(h.sub)
	case 5:
		h.suspend(!h.sub.Spec.Suspend && random.IntN(2) == 0)
	default:
		_, _ = release.RequestPromotion(h.sub, "")
	}
}

func (h *memoryHub) suspend(on bool) {
	if h.sub.Spec.Suspend != on {
		h.sub.Spec.Suspend = on
		h.sub.Generation++
	}
}

// verify opens one gate after another, and after each compares the members with what the report foretold.
func (h *memoryHub) verify(report *Report) error {
	start := h.holdings()
	expect := func(after string, allowed ...When) error {
		got := h.holdings()
		for cluster := range got {
			if !slices.ContainsFunc(allowed, func(last When) bool { return maps.Equal(start.patched(report, last)[cluster], got[cluster]) }) {
				return fmt.Errorf("%s, %s is not as foretold for %s (-foretold +got):\n%s", after, cluster, allowed, cmp.Diff(start.patched(report, allowed[0])[cluster], got[cluster]))
			}
		}
		return nil
	}
	h.heal()
	h.settle(false)
	if err := expect("left alone", Now, Staged); err != nil {
		return err
	}
	h.settle(true)
	allowed := []When{Staged}
	if h.sub.Annotations[appsapi.AnnotationHold] != "" {
		allowed = append(allowed, Now) // a held cluster keeps its stage from passing
	}
	if err := expect("with all stages approved", allowed...); err != nil {
		return err
	}
	_ = release.RequestResume(h.sub, nil, h.now) // there may be nothing to resume
	h.settle(true)
	if err := expect("after a resume", Held); err != nil {
		return err
	}
	h.suspend(false)
	if err := release.RequestSync(h.sub, nil, h.now); err != nil {
		return err
	}
	h.settle(true)
	_, _ = release.RequestPromotion(h.sub, "") // no removal may wait
	h.settle(true)
	if left := h.diff(); len(left.Groups) > 0 {
		return fmt.Errorf("after a sync there still is %+v", left.Groups)
	}
	return expect("after a sync", Pending)
}

func TestMembersReceiveWhatWasForetold(t *testing.T) {
	seen, caught := map[When]int{}, 0
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		h := newMemoryHub(random, 2+random.IntN(5))
		for range 10 {
			if random.IntN(2) == 0 {
				h.operate(random)
				h.settle(false)
			}
			for range random.IntN(3) {
				h.edit(random)
			}
			report := h.diff()
			if err := h.clone().verify(report); err != nil || len(report.Failures) > 0 {
				t.Errorf("seed %d: %v\nafter %s\nrollout %+v\nreport %+v", seed, err, strings.Join(h.log, "; "), h.sub.Status.Rollout, report)
				break
			}
			for _, group := range report.Groups {
				seen[group.When]++
			}
			if last := len(report.Groups) - 1; last >= 0 && report.Groups[last].When == Pending && caught < 3 {
				if report.Groups[last].When = Now; h.clone().verify(report) == nil {
					t.Fatalf("seed %d: the check takes a pending difference for an immediate one", seed)
				}
				caught++
			}
			h.failing = random.IntN(4) == 0
			h.settle(random.IntN(2) == 0)
			h.failing = false
		}
	}
	for _, when := range Whens {
		if seen[when] == 0 && when != Unfinished {
			t.Errorf("no case had a difference that is %s: %v", when, seen)
		}
	}
}

func TestFilesForetellWhatAHubDoes(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 2))
		h := newMemoryHub(random, 2+random.IntN(5))
		for range 6 {
			h.edit(random)
		}
		from := h.state()
		h.sub.Status, h.descriptions, h.revisions = appsapi.SubscriptionStatus{}, map[string]*appsapi.Description{}, map[int64]*appsapi.Revision{}
		h.settle(true)
		for range 1 + random.IntN(3) {
			h.edit(random)
		}
		if err := h.verify(must(Files(from, h.state(), Options{Now: h.now}))); err != nil {
			t.Errorf("seed %d: %v\nafter %s", seed, err, strings.Join(h.log, "; "))
		}
	}
}

func TestAnUnfinishedApplyHoldsEverythingUp(t *testing.T) {
	h := newMemoryHub(rand.New(rand.NewPCG(1, 1)), 3)
	h.store("a", "k0", "second")
	h.sub.Annotations[appsapi.AnnotationApplyingPrefix+"x"] = "{}"
	if report := h.diff(); len(report.Groups) != 1 || report.Reach(Unfinished) != 3 {
		t.Errorf("report = %+v", report)
	}
}

// BenchmarkHub changes a template of 10,000 clusters, each of which has its own Localization.
func BenchmarkHub(b *testing.B) {
	h := newMemoryHub(rand.New(rand.NewPCG(1, 1)), 0)
	h.sub.Spec.Rollout, h.sub.Status = nil, appsapi.SubscriptionStatus{}
	for i := range 35 {
		h.store(fmt.Sprint("t", i), "k0", strings.Repeat("x", 500))
	}
	for i := range 10_000 {
		cluster := fleet.NamedCluster(fmt.Sprintf("c%05d", i))
		cluster.Labels["app"] = "on"
		id := fleet.OverrideID{Kind: appsapi.KindLocalization, Namespace: cluster.Namespace, Name: "own"}
		h.clusters, h.overrides[id] = append(h.clusters, cluster), fleet.Override{OverrideID: id, Spec: appsapi.OverrideSpec{
			Feed:      &appsapi.Feed{APIVersion: "v1", Kind: "ConfigMap", Name: "a"},
			Overrides: []appsapi.OverrideEntry{{Type: appsapi.MergePatchType, Value: "data: {k1: " + cluster.Name + "}"}},
		}}
	}
	h.pass()
	h.store("a", "k0", "second")
	b.ReportAllocs()
	for b.Loop() {
		if report := h.diff(); report.Affected != 10_000 || len(report.Groups) != 1 {
			b.Fatalf("%d clusters in %d groups", report.Affected, len(report.Groups))
		}
	}
}
