package placement

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// scenario is one test's part of the world.
type scenario struct {
	*testing.T
	*world
	ns              string
	one, two, three *rig.Cluster
}

// counts has a number for each member.
type counts [3]int32

var serial atomic.Int32

// alone is for tests that disturb a cluster or the hub.
func alone(t *testing.T) *scenario {
	t.Helper()
	w := sharedWorld(t)
	words := regexp.MustCompile("[^a-z]+").ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "")
	s := &scenario{T: t, world: w, ns: fmt.Sprintf("%.16s-%d", words, serial.Add(1)), one: w.Members[0], two: w.Members[1], three: w.Members[2]}
	for _, member := range s.Members {
		must(s, member.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ns}}))
	}
	t.Cleanup(s.end)
	return s
}

func parallel(t *testing.T) *scenario {
	t.Helper()
	t.Parallel()
	return alone(t)
}

func (s *scenario) end() {
	if s.Failed() {
		s.Logf("%s\n%s\n%s", s.command("status").Try(s).Stdout, s.command("get", "placements", "-o", "yaml").Try(s).Stdout, s.LogTails())
	}
	defer func() {
		must(s, s.Hub.Client.DeleteAllOf(ctx, &appsapi.Subscription{}, client.InNamespace(s.ns)))
		testenv.Eventually(s, func() error {
			for _, c := range s.journal.present() {
				if c.cluster == s.Hub && scenarioOf(c.object) == s.ns {
					return fmt.Errorf("the %T %s is left on the hub", c.object, c.object.GetName())
				}
			}
			return nil
		})
	}()
	s.checkInvariants()
}

// nodes adds one to the member for each number of CPUs.
func (s *scenario) nodes(member *rig.Cluster, cpus ...int64) {
	s.Helper()
	for _, cpu := range cpus {
		node := newNode(s.ns, cpu)
		node.Labels[pool], node.Spec.Taints = s.ns, []corev1.Taint{{Key: pool, Value: s.ns, Effect: corev1.TaintEffectNoSchedule}}
		must(s, member.Client.Create(ctx, node))
	}
}

func newNode(prefix string, cpu int64) *corev1.Node {
	name := fmt.Sprintf("%s-node-%d", prefix, serial.Add(1))
	room := corev1.ResourceList{"cpu": *resource.NewQuantity(cpu, resource.DecimalSI), "memory": resource.MustParse("64Gi"), "pods": resource.MustParse("110")}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status:     corev1.NodeStatus{Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
}

func (s *scenario) command(args ...string) rig.Command {
	return s.Command(slices.Concat(args, []string{"-n", s.ns})...)
}

func (s *scenario) atoll(args ...string) string {
	s.Helper()
	return s.command(args...).Run(s).Stdout
}

func (s *scenario) apply(documents ...string) {
	s.Helper()
	command := s.command("apply", "-f", "-")
	command.Stdin = stream(documents...)
	command.Run(s)
}

// running counts what each member has of an app, and fails unless that is ready pods and no others.
func (s *scenario) running(app string) (ready counts, _ error) {
	var wanted, all counts
	for _, c := range s.journal.present() {
		i := slices.Index(s.Members, c.cluster)
		if i < 0 || c.object.GetNamespace() != s.ns {
			continue
		}
		if replicas, ok := replicasOf(c.object); ok && c.object.GetName() == app {
			wanted[i] = replicas
		} else if pod, ok := podOf(c, app); ok {
			if all[i]++; isReady(pod) {
				ready[i]++
			}
		}
	}
	if wanted != ready || all != ready {
		return ready, fmt.Errorf("%s has %v replicas and %v pods, of which %v are ready", app, wanted, all, ready)
	}
	return ready, nil
}

// runs waits until the members run just that.
func (s *scenario) runs(app string, want counts) {
	s.Helper()
	testenv.Eventually(s, func() error {
		got, err := s.running(app)
		if err != nil || got != want {
			return errors.Join(err, fmt.Errorf("%s runs %v, want %v", app, got, want))
		}
		return nil
	})
}

// runsInAll is runs for when the choice of clusters is the hub's.
func (s *scenario) runsInAll(app string, want int32) (got counts) {
	s.Helper()
	testenv.Eventually(s, func() (err error) {
		if got, err = s.running(app); err != nil || got[0]+got[1]+got[2] != want {
			return errors.Join(err, fmt.Errorf("%s runs %v, want %d in all", app, got, want))
		}
		return nil
	})
	return got
}

// status waits until the hub has seen the Subscription's spec, and the check passes.
func (s *scenario) status(app string, check func(appsapi.SubscriptionStatus) error) {
	s.Helper()
	testenv.Eventually(s, func() error {
		var sub appsapi.Subscription
		if err := s.Hub.Client.Get(ctx, client.ObjectKey{Namespace: s.ns, Name: app}, &sub); err != nil {
			return err
		}
		if sub.Status.ObservedGeneration != sub.Generation {
			return fmt.Errorf("the hub has not seen %s", app)
		}
		return check(sub.Status)
	})
}

// reports waits for a condition with that reason, and with every fragment in its message.
func (s *scenario) reports(app, condition, reason string, fragments ...string) {
	s.Helper()
	s.status(app, func(status appsapi.SubscriptionStatus) error {
		if found := meta.FindStatusCondition(status.Conditions, condition); found != nil && found.Reason == reason {
			return mentions(found.Message, fragments...)
		}
		return fmt.Errorf("%s has no condition %s with reason %s: %+v", app, condition, reason, status.Conditions)
	})
}

// isSettled waits until an app is Ready, and no part of a preemption.
func (s *scenario) isSettled(app string) {
	s.Helper()
	s.status(app, func(status appsapi.SubscriptionStatus) error {
		is := func(condition string) bool { return meta.IsStatusConditionTrue(status.Conditions, condition) }
		if !is(appsapi.ConditionReady) || is(appsapi.ConditionPreempting) || is(appsapi.ConditionPreempted) || len(status.NominatedClusters) > 0 {
			return fmt.Errorf("%s has not settled: %+v", app, status)
		}
		return nil
	})
}

// lacks waits until that many replicas are unplaced and no preemption is under way, with every fragment in the shortfall.
func (s *scenario) lacks(app string, unplaced int32, fragments ...string) {
	s.Helper()
	s.status(app, func(status appsapi.SubscriptionStatus) error {
		if status.UnplacedReplicas != unplaced || len(status.NominatedClusters) > 0 || len(status.Workloads) != 1 || status.Workloads[0].Shortfall == "" {
			return fmt.Errorf("%s should lack %d replicas and say why, but has: %+v", app, unplaced, status)
		}
		return mentions(status.Workloads[0].Shortfall, fragments...)
	})
}

func (s *scenario) awaitEvent(app, reason string, fragments ...string) {
	s.Helper()
	testenv.Eventually(s, func() error {
		var events corev1.EventList
		must(s, s.Hub.Client.List(ctx, &events, client.InNamespace(s.ns), client.MatchingFields{"involvedObject.name": app}))
		var others []string
		for _, event := range events.Items {
			if event.Reason == reason && mentions(event.Message, fragments...) == nil {
				return nil
			}
			others = append(others, event.Reason+": "+event.Message)
		}
		return fmt.Errorf("%s has no Event %s with %q, only %q", app, reason, fragments, others)
	})
}

// barrier has an app that needs no CPU placed last in the queue, and delivered to the member. Whatever the hub was
// going to decide before has then had its turn, which is how tests show that something does not happen.
func (s *scenario) barrier(member *rig.Cluster) {
	s.Helper()
	name := fmt.Sprint("barrier-", serial.Add(1))
	s.apply(s.app(name, 1, 0, "priority: -1000", to(member)))
	s.status(name, func(status appsapi.SubscriptionStatus) error {
		if len(status.Clusters) != 1 || status.Clusters[0].Replicas != 1 {
			return fmt.Errorf("%s has not been delivered: %+v", name, status)
		}
		return nil
	})
}

func mentions(text string, fragments ...string) error {
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			return fmt.Errorf("%q is not in: %s", fragment, text)
		}
	}
	return nil
}
