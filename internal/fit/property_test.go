package fit_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/pods"
)

// world is a random small cluster. In a plain one every replica is a bound pod, and there is no quota.
type world struct {
	*rand.Rand
	objects objects
	claims  []fit.Claim
	shape   *fit.Shape
	want    int32
}

const worlds = 300

func eachWorld(t *testing.T, plain bool, check func(*testing.T, *world)) {
	for seed := range uint64(worlds) {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { check(t, newWorld(seed, plain)) }) {
			return
		}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (w *world) requests() string {
	return fmt.Sprintf("cpu=%d memory=%dGi", 1+w.IntN(3), 1+w.IntN(3))
}

func asIs[T any](*T) {}

func newWorld(seed uint64, plain bool) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1))}
	var nodes []string
	for i := range 1 + w.IntN(5) {
		nodes = append(nodes, fmt.Sprint("n", i))
		w.objects = append(w.objects, node(nodes[i], fmt.Sprintf("cpu=%d memory=%dGi pods=%d", 4+w.IntN(6), 4+w.IntN(6), 3+w.IntN(6)),
			inZone(pick(w.Rand, "a", "b")), pick(w.Rand, asIs, asIs, asIs, asIs, tainted, cordoned)))
	}
	for i := range 1 + w.IntN(5) {
		name, kind, requests := fmt.Sprint("w", i), pick(w.Rand, "Deployment", "Deployment", "ReplicaSet", "StatefulSet"), w.requests()
		rule := pick(w.Rand, asIs, asIs, asIs, asIs, hostPort, shuns("new"))
		c := claim(name, "", int32(1+w.IntN(4)), int32(w.IntN(4)), ofKind(kind), shaped(shape(name, requests, rule)))
		for ordinal := range c.Replicas {
			p := pod(fmt.Sprintf("%s-%d", name, ordinal), pick(w.Rand, nodes...), requests, ownedBy(kind, name), rule, pick(w.Rand, asIs, asIs, asIs, unready))
			if !plain {
				with(p, pick(w.Rand, asIs, asIs, asIs, asIs, finished, deletedAt(start), func(p *corev1.Pod) { p.Spec.NodeName = "" }))
			}
			w.objects = append(w.objects, p)
		}
		if w.IntN(4) == 0 {
			w.objects = append(w.objects, budget(name, pick(w.Rand, "min=1", "max=1", "min=50%")))
		}
		if !plain {
			with(&c, pick(w.Rand, asIs, asIs, seated(nodes[0]), func(c *fit.Claim) { c.Replicas += 2 }, func(c *fit.Claim) {
				c.Replicas--
				c.Doomed = []string{fmt.Sprintf("%s-%d", name, c.Replicas)}
			}))
		}
		w.claims = append(w.claims, c)
	}
	if !plain && w.IntN(3) == 0 {
		w.objects = append(w.objects, quota(fmt.Sprintf("cpu=%d pods=%d", 5+w.IntN(20), 3+w.IntN(10))))
	}
	w.shape = shape("new", w.requests(), pick(w.Rand, asIs, asIs, asIs, tolerant, hostPort, selecting(zoneKey, "a"), shuns("new"), shuns("w0"), spreads("new")))
	w.want = int32(1 + w.IntN(5))
	return w
}

func (w *world) ledger(t *testing.T) *fit.Ledger {
	l := fit.FromObjects(w.objects...)
	answer(t, l, round(0, w.claims...))
	return l
}

func (w *world) bid() fit.Question { return bid(w.shape, w.want, new(int32(2))) }

// scheduled counts the replicas that the scheduler seats one after another, once the victims are gone.
func (w *world) scheduled(victims []fit.Victim) (count int32) {
	cluster := pods.NewCluster()
	for _, object := range w.objects {
		switch o := object.(type) {
		case *corev1.Node:
			cluster.SetNode(o)
		case *corev1.Pod:
			if !slices.ContainsFunc(victims, func(v fit.Victim) bool { return v.Pod == o.Name }) {
				cluster.SetPod(o)
			}
		}
	}
	for ; ; count++ {
		p := &corev1.Pod{ObjectMeta: w.shape.Template.ObjectMeta, Spec: w.shape.Template.Spec}
		p.Namespace, p.Name = shop, fmt.Sprint("new-", count)
		decision := cluster.Decide(p, pods.Options{DisablePreemption: true})
		if decision.Outcome != pods.Scheduled {
			return count
		}
		cluster.Commit(p, decision)
	}
}

// removable tells whether lowering the claims can remove exactly these pods, within their budgets.
func (w *world) removable(victims []fit.Victim) bool {
	for _, c := range w.claims {
		name := c.Key.Workload.Name
		var gone, kept []*corev1.Pod
		for _, object := range w.objects {
			if p, ok := object.(*corev1.Pod); ok && p.Labels["app"] == name {
				if slices.ContainsFunc(victims, func(v fit.Victim) bool { return v.Pod == p.Name }) {
					gone = append(gone, p)
				} else {
					kept = append(kept, p)
				}
			}
		}
		isReady := func(p *corev1.Pod) bool { return len(p.Status.Conditions) > 0 }
		for _, g := range gone {
			if c.Priority > 2 || slices.ContainsFunc(kept, func(k *corev1.Pod) bool {
				if c.Key.Workload.Kind == "StatefulSet" {
					return k.Name > g.Name
				}
				return isReady(g) && !isReady(k)
			}) {
				return false
			}
		}
		for rule, required := range map[string]int{"min=1": 1, "max=1": int(c.Replicas) - 1, "min=50%": int(c.Replicas+1) / 2} {
			healthy := len(slices.DeleteFunc(slices.Clone(kept), func(p *corev1.Pod) bool { return !isReady(p) }))
			if (len(kept) < required || slices.ContainsFunc(gone, isReady) && healthy < required) &&
				slices.ContainsFunc(w.objects, func(o runtime.Object) bool { return asJSON(o) == asJSON(budget(name, rule)) }) {
				return false
			}
		}
	}
	return true
}

func TestRoomIsWhatTheSchedulerSeats(t *testing.T) {
	eachWorld(t, true, func(t *testing.T, w *world) {
		if got, want := answer(t, w.ledger(t), ask(w.shape, w.want)).Room, w.scheduled(nil); got != want {
			t.Errorf("room for %d, but the scheduler seats %d", got, want)
		}
	})
}

func TestVictimsAreEnoughAndAllNeeded(t *testing.T) {
	preempting := 0
	eachWorld(t, true, func(t *testing.T, w *world) {
		got := answer(t, w.ledger(t), w.bid())
		needed := min(got.Room, w.want)
		if seats := w.scheduled(got.Victims); min(seats, w.want) != needed || len(got.Seats) != int(needed) || !w.removable(got.Victims) {
			t.Fatalf("%s, where the scheduler seats %d; removable: %t", summary(got), seats, w.removable(got.Victims))
		}
		for i, victim := range got.Victims {
			if rest := slices.Delete(slices.Clone(got.Victims), i, i+1); w.removable(rest) && w.scheduled(rest) >= needed {
				t.Errorf("%s, but %s is needless", summary(got), victim.Pod)
			}
		}
		preempting += min(1, len(got.Victims))
	})
	if preempting < worlds/4 {
		t.Errorf("only %d worlds have victims", preempting)
	}
}

// Without budgets, and rules that tie nodes together, nothing keeps a bid from all the room that it may take.
func TestABidFindsAllTheRoom(t *testing.T) {
	eachWorld(t, true, func(t *testing.T, w *world) {
		var all []fit.Victim
		w.shape = shape("new", w.requests(), pick(w.Rand, asIs, hostPort, shuns("new"), shuns("w0")))
		w.objects = slices.DeleteFunc(w.objects, func(o runtime.Object) bool {
			p, isPod := o.(*corev1.Pod)
			if isPod && slices.ContainsFunc(w.claims, func(c fit.Claim) bool { return c.Key.Workload.Name == p.Labels["app"] && c.Priority <= 2 }) {
				all = append(all, fit.Victim{Pod: p.Name})
			}
			_, isNode := o.(*corev1.Node)
			return !isPod && !isNode
		})
		if got, most := answer(t, w.ledger(t), w.bid()), w.scheduled(all); min(got.Room, w.want) != min(most, w.want) {
			t.Errorf("%s, but there could be room for %d of %d", summary(got), most, w.want)
		}
	})
}

func TestLoweringTheVictimsClaimsFreesTheRoom(t *testing.T) {
	eachWorld(t, false, func(t *testing.T, w *world) {
		// Whoever else waits for room would take it first. A StatefulSet may wait without being stuck.
		w.objects = slices.DeleteFunc(w.objects, func(o runtime.Object) bool { p, ok := o.(*corev1.Pod); return ok && p.Spec.NodeName == "" })
		w.claims = slices.DeleteFunc(w.claims, func(c fit.Claim) bool { return c.Key.Workload.Kind == "StatefulSet" })
		l := w.ledger(t)
		for {
			stuck := answer(t, l, fit.Question{Complete: true, Now: start.Add(time.Hour), Claims: w.claims}).Stuck
			if stuck == nil {
				break
			}
			w.claims = slices.DeleteFunc(w.claims, func(c fit.Claim) bool { return c.Key == stuck[0].Key })
		}
		offer := answer(t, l, w.bid())
		for _, v := range offer.Victims {
			c := &w.claims[slices.IndexFunc(w.claims, func(c fit.Claim) bool { return c.Key == v.Key })]
			c.Replicas, c.Doomed = c.Replicas-1, append(c.Doomed, v.Pod)
		}
		if got := answer(t, l, bid(w.shape, w.want, nil, w.claims...)); got.Room != offer.Room {
			t.Errorf("offered %s, then %s", summary(offer), summary(got))
		}
	})
}

func (w *world) answers(t *testing.T, l *fit.Ledger) string {
	return asJSON([]any{answer(t, l, ask(w.shape, w.want)), answer(t, l, w.bid()), answer(t, l, bid(shape("new", "cpu=1 memory=1Gi"), 50, nil)), l.Capacity()})
}

func TestHistoryDoesNotMatter(t *testing.T) {
	eachWorld(t, false, func(t *testing.T, w *world) {
		before := newWorld(w.Uint64(), false)
		l := before.ledger(t)
		w.answers(t, l)
		for _, i := range w.Perm(len(before.objects)) {
			if l.Delete(before.objects[i]); w.IntN(4) == 0 {
				w.answers(t, l)
			}
		}
		answer(t, l, round(0))
		if left := l.Remembered(); left != 0 {
			t.Errorf("%d entries are left of an empty cluster", left)
		}
		answer(t, l, round(0, w.claims...))
		for _, i := range slices.Concat(w.Perm(len(w.objects)), w.Perm(len(w.objects))) {
			if l.Set(w.objects[i]); w.IntN(4) == 0 {
				w.answers(t, l)
			}
		}
		want := w.answers(t, w.ledger(t))
		slices.Reverse(w.claims)
		answer(t, l, round(0, w.claims...))
		for range 2 { // nor does a question change anything
			if got := w.answers(t, l); got != want {
				t.Fatalf("got  %s\nwant %s", got, want)
			}
		}
	})
}

func TestAQuestionSurvivesJSON(t *testing.T) {
	eachWorld(t, false, func(t *testing.T, w *world) {
		sent, received := round(0, w.claims...), fit.Question{}
		sent.Bid, sent.Patience = w.bid().Bid, 0
		if err := json.Unmarshal([]byte(asJSON(sent)), &received); err != nil {
			t.Fatal(err)
		}
		// Without digests, nothing that was worked out for the original is used again.
		received.Bid.Shape.Digest = ""
		for _, c := range received.Claims {
			c.Shape.Digest = ""
		}
		want, got := answer(t, fit.FromObjects(w.objects...), sent), answer(t, fit.FromObjects(w.objects...), received)
		if asJSON(got) != asJSON(want) {
			t.Errorf("got  %s\nwant %s", asJSON(got), asJSON(want))
		}
	})
}
