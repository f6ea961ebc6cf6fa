package placement

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestDividingByRoom(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		rules string
		want  counts
	}{
		"Spread":      {dynamic("strategy: Spread"), counts{1, 2, 3}},
		"Binpack":     {dynamic("strategy: Binpack"), counts{0, 0, 6}},
		"maxClusters": {dynamic("maxClusters: 2"), counts{0, 2, 4}},
		"topology":    {dynamic("strategy: Binpack, topologySpreadConstraints: [{topologyKey: region, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]"), counts{0, 3, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.nodes(s.one, 2)
			s.nodes(s.two, 4)
			s.nodes(s.three, 6)
			s.apply(s.app("web", 6, 1, c.rules))
			s.runs("web", c.want)
			s.peaked("web", c.want)
			s.isSettled("web")
			s.status("web", func(status appsapi.SubscriptionStatus) error {
				for i, member := range s.Members {
					explained := slices.ContainsFunc(status.NotChosen, func(p appsapi.PassedCluster) bool { return p.Name == member.Name && p.Message != "" })
					if explained != (c.want[i] == 0) {
						return fmt.Errorf("with the shares %v, the clusters not chosen are %+v", c.want, status.NotChosen)
					}
				}
				return nil
			})
		})
	}
}

func TestWhatFitsNowhereIsPlacedWhenRoomAppears(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 2)
	s.apply(s.app("web", 5, 1))
	s.runs("web", counts{2, 0, 0})
	s.lacks("web", 3, "Insufficient cpu")
	must(s, mentions(s.atoll("status", "web"), "Insufficient cpu", s.two.Name, s.three.Name))
	s.nodes(s.two, 8)
	s.runs("web", counts{2, 3, 0})
	s.isSettled("web")
	s.hasLost("web", 0)
	s.neverUnschedulable()
}

func TestSubscriptionsCreatedTogetherAreNeverPromisedTheSameRoom(t *testing.T) {
	s := parallel(t)
	const apps, replicas, room = 6, 3, 4
	var documents []string
	for _, member := range s.Members {
		s.nodes(member, room/2, room/2)
	}
	for i := range apps {
		documents = append(documents, s.app(fmt.Sprint("web-", i), replicas, 1))
	}
	s.apply(documents...)
	testenv.Eventually(s, func() error {
		var all counts
		for i := range apps {
			got, err := s.running(fmt.Sprint("web-", i))
			if err != nil {
				return err
			}
			all = counts{all[0] + got[0], all[1] + got[1], all[2] + got[2]}
		}
		if all != (counts{room, room, room}) {
			return fmt.Errorf("the members run %v pods, want them full", all)
		}
		return nil
	})
	s.barrier(s.one)

	latest := map[string][]appsapi.PlacedWorkload{}
	for _, c := range s.history() {
		if p, ok := c.object.(*appsapi.Placement); ok && mentions(p.Name, "web-") == nil {
			latest[p.Name] = p.Spec.Workloads
		}
		promised := map[string]int32{}
		for _, workloads := range latest {
			for _, workload := range workloads {
				for _, share := range workload.Shares {
					if promised[share.Cluster] += share.Replicas; promised[share.Cluster] > room {
						t.Fatalf("%s has room for %d, but the Placements were %+v", share.Cluster, room, latest)
					}
				}
			}
		}
	}
	s.neverUnschedulable()
}

func TestASidecarInOneClusterChangesItsFit(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 4)
	s.nodes(s.two, 4)
	s.apply(s.addToPod(s.one, "web", "containers/-", container("sidecar", 1)), s.app("web", 8, 1))
	s.runs("web", counts{2, 4, 0})
	s.lacks("web", 2, "Insufficient cpu")
	s.peaked("web", counts{2, 4, 0})
	s.neverUnschedulable()
}

func TestAResourceQuotaBoundsTheFit(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 4)
	s.nodes(s.two, 2)
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: "team"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceRequestsCPU: resource.MustParse("1")}},
	}
	must(s, s.one.Client.Create(ctx, quota))
	s.barrier(s.one)
	s.apply(s.app("web", 5, 1))
	s.runs("web", counts{1, 2, 0})
	s.lacks("web", 2)
	s.peaked("web", counts{1, 2, 0})

	must(s, s.one.Client.Patch(ctx, quota, client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"hard":{"requests.cpu":"3"}}}`))))
	s.runs("web", counts{3, 2, 0})
}

func TestReplicasThatStayUnschedulableMove(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 4)
	s.nodes(s.two, 4)
	// The nodes have room, but the member's scheduler will not place a pod whose claim does not exist.
	s.apply(s.addToPod(s.one, "web", "volumes", "[{name: data, persistentVolumeClaim: {claimName: absent}}]"), s.app("web", 4, 1))
	s.runs("web", counts{0, 4, 0})
	s.peaked("web", counts{2, 4, 0})
	s.isSettled("web")
	s.awaitEvent("web", appsapi.ReasonUnschedulable, "stayed unschedulable in "+s.one.Name, "absent")
}

func TestMembersThatNoDynamicSubscriptionSelectsAreNotRead(t *testing.T) {
	s := alone(t)
	var reads [3]atomic.Int32
	s.KillHub()
	s.KillAgents()
	aboutRoom := []string{"resourcequotas", "poddisruptionbudgets"}
	if !rig.Pulls(t) { // an agent lists these now and then, to report its cluster's capacity
		aboutRoom = append(aboutRoom, "pods", "nodes")
	} else {
		must(t, s.Hub.Client.DeleteAllOf(ctx, &clustersapi.FitQuery{}, client.InNamespace(s.two.Namespace)))
		must(t, s.Hub.Client.DeleteAllOf(ctx, &clustersapi.FitQuery{}, client.InNamespace(s.three.Namespace)))
	}
	for i, member := range s.Members {
		s.nodes(member, 4)
		s.proxies[member].SetHook(func(r rig.Request, _ rig.Moment) bool {
			if slices.Contains(aboutRoom, r.Resource) {
				reads[i].Add(1)
			}
			return true
		})
		defer s.proxies[member].SetHook(nil)
	}
	s.restartHub(t)
	s.StartAgents(t)
	s.apply(s.app("fixed", 3, 1, static), s.app("web", 2, 1, to(s.one)))
	s.runs("fixed", counts{1, 1, 1})
	s.runs("web", counts{2, 0, 0})
	s.isSettled("fixed")
	s.isSettled("web")
	if got := (counts{reads[0].Load(), reads[1].Load(), reads[2].Load()}); got[0] == 0 || got[1]+got[2] > 0 {
		t.Errorf("the members got %v requests about their room, want only the first to get any", got)
	}
}

func TestBadInputAffectsOnlyItsSubscription(t *testing.T) {
	s := parallel(t)
	s.nodes(s.one, 8)
	s.apply(s.app("running", 2, 1))
	s.runs("running", counts{2, 0, 0})

	s.apply(s.app("good", 2, 1), s.app("class", 1, 1, "priorityClassName: no-such-class"), s.subscription("running", "priorityClassName: no-such-class"),
		s.app("nowhere", 1, 1, "subscribers: [{clusterAffinity: {matchLabels: {region: moon}}}]"), s.app("bounds", 1, 1, dynamic("minClusters: 3, maxClusters: 2")))
	s.reports("bounds", appsapi.ConditionReady, appsapi.ReasonInvalid, "minClusters", "maxClusters")
	s.reports("class", appsapi.ConditionReady, appsapi.ReasonInvalid, "no-such-class")
	s.reports("running", appsapi.ConditionReady, appsapi.ReasonInvalid, "no-such-class")
	s.reports("nowhere", appsapi.ConditionReady, appsapi.ReasonNoClusters)

	negative := s.command("apply", "-f", "-")
	negative.Stdin = s.app("negative", 1, 1, static, s.weights(1, -1))
	if result := negative.Try(s); result.Code == 0 || mentions(result.Stderr, "subscribers[1].weight") != nil {
		t.Errorf("a negative weight should be refused by name, but gave %+v", result)
	}

	s.runs("good", counts{2, 0, 0})
	s.isSettled("good")
	s.hasLost("running", 0)
	for _, app := range []string{"bounds", "class", "nowhere", "negative"} {
		s.peaked(app, counts{})
	}
}
