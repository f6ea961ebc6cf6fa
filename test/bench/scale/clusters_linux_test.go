package scale

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/payload"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/testenv/swarm"
	"github.com/atoll-fleet/atoll/internal/wire"
)

// BenchmarkClusters grows one fleet through its sizes. At each, every cluster has a Localization and gets one application.
// The largest is then left at rest, read by commands, and made to reconnect.
func BenchmarkClusters(b *testing.B) {
	onEachHub(b, func(h *hub) {
		token, sizes := h.atoll("", "token", "create", "--uses", "0", "--label", "fleet=all"), counts(b, *clusterCounts)
		joined := 0
		for i, size := range sizes {
			s := &stage{hub: h, size: size, namespace: fmt.Sprint("shop-", size), quiet: min(2*time.Second+time.Duration(size)*time.Millisecond, 8*time.Second)}
			s.grow(token, swarm.Names("edge", joined, size-joined))
			joined = size
			s.measure(i == len(sizes)-1)
		}
	})
}

// stage is the fleet at one size.
type stage struct {
	*hub
	size      int
	namespace string
	// quiet outlasts the longest that the controllers put anything off.
	quiet time.Duration
	tally *tally
}

func (s *stage) say(format string, args ...any) {
	report(s.B, "%5d clusters: %s", s.size, fmt.Sprintf(format, args...))
}

func overrideSpec(patch string) appsapi.OverrideSpec {
	return appsapi.OverrideSpec{
		OverridePolicy: appsapi.ApplyNow, Feed: &appsapi.Feed{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
		Overrides: []appsapi.OverrideEntry{{Name: "only", Type: appsapi.MergePatchType, Value: patch}},
	}
}

func localization(cluster, value string) *appsapi.Localization {
	return &appsapi.Localization{
		ObjectMeta: metav1.ObjectMeta{Namespace: fleet.DefaultClusterNamespace(cluster), Name: "site"},
		Spec:       overrideSpec(`{"metadata":{"labels":{"site":"` + cluster + value + `"}}}`),
	}
}

func (s *stage) grow(token string, names []string) {
	began, before := time.Now(), s.usage()
	s.swarm.Join(s, token, names...)
	s.say("%d joined in %.1f s; %s", len(names), time.Since(began).Seconds(), s.since(before))
	must(s.B, inParallel(names, func(name string) error { return s.client.Create(ctx, localization(name, "")) }))
	// The hub deletes a request to join a minute after answering it, which is no part of what is measured.
	await(s.B, "the requests to join are gone", time.Second, func() bool {
		var requests clustersapi.ClusterRegistrationRequestList
		must(s.B, s.client.List(ctx, &requests, client.Limit(1)))
		return len(requests.Items) == 0
	})
	s.settle(s.quiet)
}

func (s *stage) measure(last bool) {
	s.tally = s.hub.tally(fleet.DescriptionName(appsapi.SubscriptionRef{Namespace: s.namespace, Name: "web"}))
	defer s.tally.stop()
	fanOut, created := s.fanOut("fan-out", 1, s.size, func() { s.atoll(application(s.namespace, "web", "fleet: all"), "apply", "-f", "-") })
	global := &appsapi.Globalization{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}, Spec: appsapi.GlobalizationSpec{OverrideSpec: overrideSpec(`{"spec":{"replicas":2}}`)}}
	change, updated := s.fanOut("Globalization", 2, 0, func() { must(s.B, s.client.Create(ctx, global)) })
	s.changeOneLocalization()
	s.overtake(func() { s.respecify(global, overrideSpec(`{"spec":{"replicas":3}}`)) })
	s.say("%s", s.footprint())
	if last {
		s.rest()
		s.commands()
	}

	s.controllers.Kill()
	createFloor, updateFloor := s.floor(created, updated)
	s.say("floor: %.2f s to create and %.2f s to update; the hub took %.2f and %.2f times that",
		createFloor.Seconds(), updateFloor.Seconds(), fanOut.Seconds()/createFloor.Seconds(), change.Seconds()/updateFloor.Seconds())
	s.startControllers() // which delete the floor's Descriptions, as no Subscription owns them
	if last {
		await(s.B, "the floor's Descriptions are gone", s.quiet, func() bool { return len(s.descriptions(s.floorNamespace())) == 0 })
		s.settle(s.quiet)
		s.reconnect()
		return
	}
	must(s.B, s.client.Delete(ctx, global))
	s.atoll("", "delete", "subscription", "web", "-n", s.namespace)
	s.settle(s.quiet)
}

func (s *stage) descriptions(namespace string) []*appsapi.Description {
	name := fleet.DescriptionName(appsapi.SubscriptionRef{Namespace: namespace, Name: "web"})
	all, err := store.List[*appsapi.Description](ctx, s.client, &appsapi.DescriptionList{}, client.MatchingFields{"metadata.name": name})
	must(s.B, err)
	return all
}

// fanOut measures a change that reaches every cluster, and returns what was written. It may also write so many overrides' statuses.
func (s *stage) fanOut(what string, revision int64, statuses int, cause func()) (time.Duration, []*appsapi.Description) {
	s.profiled(fmt.Sprint(what, "-", s.size), 2+s.size/200)
	before, began := s.usage(), time.Now()
	took := s.timed(s.tally, s.size, cause)
	s.awaitReady(s.namespace, "web", revision, s.size)
	ready := time.Since(began)
	s.settle(s.quiet)
	spent := s.since(before)
	s.say("%s: last write after %.2f s, Ready after %.2f s; %.3f writes for each cluster; %s", what, took.Seconds(), ready.Seconds(), float64(spent.writes)/float64(s.size), spent)
	expect(s.B, s.size < 100 || float64(spent.writes-statuses) <= 1.2*float64(s.size), "1.2 writes for each cluster")
	return took, s.descriptions(s.namespace)
}

func (s *stage) respecify(override client.Object, spec appsapi.OverrideSpec) {
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/overrides/0/value","value":%q}]`, spec.Overrides[0].Value)
	must(s.B, s.client.Patch(ctx, override, client.RawPatch(types.JSONPatchType, patch)))
}

func (s *stage) changeOneLocalization() {
	const rounds = 7
	var times []time.Duration
	mostWrites := 0
	for round := range rounds {
		changed := localization(swarm.Names("edge", round*s.size/rounds, 1)[0], "-changed-"+s.namespace)
		before := s.writes()
		times = append(times, s.timed(s.tally, 1, func() { s.respecify(changed, changed.Spec) }))
		s.settle(s.quiet * 3 / 4)
		mostWrites = max(mostWrites, s.writes()-before)
	}
	slices.Sort(times)
	s.say("one Localization: its Description is written after %.1f ms (median of %d); at most %d writes", 1000*times[rounds/2].Seconds(), rounds, mostWrites)
	expect(s.B, mostWrites <= 8, "8 writes for one Localization")
}

// overtake changes the Localization of the cluster that a fan-out reaches last, once that is under way.
func (s *stage) overtake(fanOut func()) {
	changed := localization(swarm.Names("edge", s.size-1, 1)[0], "-urgent-"+s.namespace)
	start, generation := s.tally.count(), s.tally.generation(changed.Namespace)
	fanOut()
	await(s.B, "the fan-out is under way", time.Millisecond, func() bool { return s.tally.count() > start+s.size/10 })
	began, from := time.Now(), s.tally.count()-start
	s.respecify(changed, changed.Spec)
	await(s.B, "the Localization arrives", time.Millisecond, func() bool { return s.tally.generation(changed.Namespace) > generation })
	reached := s.tally.count() - start - 1
	s.say("one Localization, changed when a fan-out had reached %d clusters: written after %.2f s, when that had reached %d", from, time.Since(began).Seconds(), reached)
	expect(s.B, s.size < 1000 || reached < s.size*3/4, "a Localization overtakes a large fan-out")
	s.awaitReady(s.namespace, "web", 3, s.size)
	s.settle(s.quiet)
	if delivered := s.swarm.Members[swarm.Names("edge", s.size-1, 1)[0]].Get("apps/v1", "deployments", s.namespace, "web"); !bytes.Contains(delivered, []byte("-urgent-")) {
		s.Fatalf("the fan-out undid the Localization: %s", delivered)
	}
}

// agentRequests counts the requests of this process to the hub, by method.
func agentRequests() map[string]float64 {
	families, _ := metrics.Registry.Gather() // what could be gathered is enough
	byMethod := map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range series.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			if family.GetName() == "rest_client_requests_total" && labels["host"] != "member.invalid" {
				byMethod[labels["method"]] += series.GetCounter().GetValue()
			}
		}
	}
	return byMethod
}

// rest lasts for one round of heartbeats, which are an agent's only PUT.
func (s *stage) rest() {
	window := wire.LeaseDuration(s.size, 0) / wire.BeatsPerLease
	before, requests := s.usage(), agentRequests()
	time.Sleep(window)
	spent, after := s.since(before), agentRequests()
	others := spent.writes
	for _, method := range []string{"POST", "PATCH", "DELETE"} {
		others += int(after[method] - requests[method])
	}
	s.say("at rest: %.0f Leases written a second and %d other writes; cores: controllers %.3f, API server %.3f, agents %.3f",
		(after["PUT"]-requests["PUT"])/window.Seconds(), others, spent.controllers/window.Seconds(), spent.server/window.Seconds(), spent.agents/window.Seconds())
	expect(s.B, others == 0, "no writes but Leases at rest")
}

// reconnect kills the API server, so that every agent has to connect, list and watch again.
func (s *stage) reconnect() {
	began := time.Now()
	s.restartServer()
	back := time.Since(began)
	await(s.B, "every agent watches again", s.quiet/2, func() bool { return s.watchers() >= s.size })
	took := time.Since(began)
	s.settle(s.quiet)
	clusters, err := store.List[*clustersapi.ManagedCluster](ctx, s.client, &clustersapi.ManagedClusterList{})
	must(s.B, err)
	doubted := 0
	for _, cluster := range clusters {
		if ready := meta.FindStatusCondition(cluster.Status.Conditions, clustersapi.ConditionReady); ready.Status != metav1.ConditionTrue || ready.LastTransitionTime.After(began) {
			doubted++
		}
	}
	s.say("API server killed: it is back after %.1f s, and the agents after %.1f s; %d clusters were taken for unreachable; %s", back.Seconds(), took.Seconds(), doubted, s.footprint())

	name := swarm.Names("edge", s.size/2, 1)[0]
	changed, began := localization(name, "-reconnected"), time.Now()
	s.respecify(changed, changed.Spec)
	await(s.B, "a change is delivered again", 10*time.Millisecond, func() bool {
		return bytes.Contains(s.swarm.Members[name].Get("apps/v1", "deployments", s.namespace, "web"), []byte("-reconnected"))
	})
	s.say("then one Localization is in its cluster after %.2f s", time.Since(began).Seconds())
}

func (s *stage) floorNamespace() string { return strings.Replace(s.namespace, "shop", "base", 1) }

// floor has a plain client make the same Description writes, for the same application in another namespace. The agents run, and the controllers do not.
func (s *stage) floor(created, updated []*appsapi.Description) (create, update time.Duration) {
	namespace := s.floorNamespace()
	ref := appsapi.SubscriptionRef{Namespace: namespace, Name: "web"}
	moved := map[*appsapi.Description]*appsapi.Description{}
	for _, d := range slices.Concat(created, updated) {
		content, err := payload.Unpack(d.Spec.Payload, nil)
		must(s.B, err)
		packed, err := payload.Pack(bytes.ReplaceAll(content, []byte(s.namespace), []byte(namespace)), false)
		must(s.B, err)
		twin := &appsapi.Description{Spec: d.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: fleet.DescriptionName(ref), Labels: map[string]string{appsapi.LabelSubscription: fleet.SubscriptionLabel(ref)},
		}}
		twin.Spec.Subscription = ref
		twin.Spec.Payload, _ = packed.For(payload.Owner{})
		moved[d] = twin
	}
	t := s.hub.tally(fleet.DescriptionName(ref))
	defer t.stop()
	plain, before := s.connect(s.account), s.usage()
	create = s.timed(t, s.size, func() {
		must(s.B, inParallel(created, func(d *appsapi.Description) error { return plain.Create(ctx, moved[d]) }))
	})
	current := map[string]*appsapi.Description{}
	await(s.B, "the agents have reported", s.quiet, func() bool {
		all := s.descriptions(namespace)
		for _, d := range all {
			current[d.Namespace] = d
		}
		return !slices.ContainsFunc(all, func(d *appsapi.Description) bool { return d.Status.ObservedGeneration != d.Generation })
	})
	update = s.timed(t, s.size, func() {
		must(s.B, inParallel(updated, func(d *appsapi.Description) error {
			next := &appsapi.Description{ObjectMeta: current[d.Namespace].ObjectMeta, Spec: moved[d].Spec}
			next.ManagedFields = []metav1.ManagedFieldsEntry{{}} // as the hub does
			return plain.Update(ctx, next)
		}))
	})
	spent := s.since(before)
	s.say("floor: CPU for both: API server %.1f s, agents and client %.1f s", spent.server, spent.agents)
	return create, update
}
