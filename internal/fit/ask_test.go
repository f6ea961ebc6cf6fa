package fit_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/atoll-fleet/atoll/internal/fit"
)

func TestAsk(t *testing.T) {
	two, big := objects{node("n1", "cpu=4"), node("n2", "cpu=4")}, objects{node("n1", "cpu=64 memory=64Gi example.com/gpu=8")}
	and := func(base objects, more ...objects) objects { return slices.Concat(base, slices.Concat(more...)) }
	one := shape("new", "cpu=1")
	forClass := func(q *corev1.ResourceQuota) {
		q.Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
			{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{"gold"}}}}
	}
	scoped := func(scope corev1.ResourceQuotaScope) func(*corev1.ResourceQuota) {
		return func(q *corev1.ResourceQuota) { q.Spec.Scopes = []corev1.ResourceQuotaScope{scope} }
	}
	for name, c := range map[string]struct {
		objects objects
		claims  []fit.Claim
		shape   *fit.Shape
		room    int32
		why     string
	}{
		"no nodes": {shape: one, why: "no nodes"},
		"scattered room seats nothing": {
			objects: and(two, deployed("web", "cpu=3", "n1", "n2")), shape: shape("new", "cpu=2"),
			why: "0/2 nodes are available: 2 Insufficient cpu (the nearest is short by 1)"},
		"why concerns the next replica": {objects: two, shape: shape("new", "cpu=3"), room: 2, why: "short by 2"},
		"pod count":                     {objects: objects{node("n1", "cpu=8 pods=3"), pod("p", "n1", "")}, shape: one, room: 2, why: "Insufficient pods"},
		"taints and cordons": {
			objects: objects{node("n1", "cpu=1"), node("n2", "cpu=2", tainted), node("n3", "cpu=4", cordoned)}, shape: one, room: 1, why: "1 with untolerated taint dedicated"},
		"toleration":    {objects: objects{node("n1", "cpu=1"), node("n2", "cpu=2", tainted)}, shape: shape("new", "cpu=1", tolerant), room: 3},
		"node selector": {objects: two, shape: shape("new", "cpu=1", selecting(hostKey, "n2")), room: 4},
		"host port":     {objects: and(two, objects{pod("p", "n1", "", hostPort)}), shape: shape("new", "cpu=1", hostPort), room: 1, why: "host port"},
		"anti-affinity": {objects: two, shape: shape("new", "cpu=1", shuns("new")), room: 2, why: "anti-affinity"},
		"repelled":      {objects: and(two, objects{pod("p", "n1", "", shuns("new"))}), shape: one, room: 4},
		"repelled by a phantom": {
			objects: two, claims: []fit.Claim{claim("web", "", 1, 0, shaped(shape("web", "", shuns("new"))))}, shape: one, room: 4},
		"topology spread": {
			objects: objects{node("n1", "cpu=8", inZone("a")), node("n2", "cpu=1", inZone("b"))}, shape: shape("new", "cpu=1", spreads("new")), room: 3, why: "skew"},
		"lower pods are not preempted": {objects: and(two, objects{class("gold", false)}, deployed("web", "cpu=4", "n1", "n2")), shape: shape("new", "cpu=1", ofClass("gold"))},

		"terminating pods keep their room": {objects: and(two, objects{pod("p", "n1", "cpu=4", deletedAt(start))}), shape: one, room: 4},
		"finished pods have none":          {objects: and(two, objects{pod("p", "n1", "cpu=4", finished)}), shape: one, room: 8},
		"pending pods take room if they fit": {
			objects: and(two, objects{pod("fits", "", "cpu=3"), pod("huge", "", "cpu=5"), pod("gated", "", "cpu=1", gated)}), shape: one, room: 5},
		"nominated pods take room regardless": {
			objects: and(two, objects{pod("p", "n1", "cpu=2"), pod("q", "", "cpu=4", func(p *corev1.Pod) { p.Status.NominatedNodeName = "n1" })}), shape: one, room: 4},
		"phantoms go to the emptiest node": {objects: two, claims: []fit.Claim{claim("web", "cpu=1", 2, 0)}, shape: shape("new", "cpu=4")},
		"a pod is not counted twice": {
			objects: and(two, deployed("web", "cpu=1", "n1", ""), objects{pod("web-2", "", "cpu=1", ownedBy("Deployment", "web"), gated)}),
			claims:  []fit.Claim{claim("web", "cpu=1", 4, 0)}, shape: one, room: 4},
		"another workload's pods are not the claim's": {
			objects: and(two, deployed("web-shop", "cpu=1", "n1")), claims: []fit.Claim{claim("web", "cpu=1", 1, 0)}, shape: one, room: 6},
		"a custom kind's pods are found by label": {
			objects: and(two, objects{pod("p", "n1", "cpu=1", app("web"))}), claims: []fit.Claim{claim("web", "cpu=1", 2, 0, ofKind("Rollout"))}, shape: one, room: 6},
		"seats are held on a full node": {
			objects: and(two, objects{pod("p", "n1", "cpu=2")}), claims: []fit.Claim{claim("web", "cpu=4", 0, 0, seated("n1", "gone"))}, shape: one, room: 4},

		"LimitRange default": {objects: and(two, objects{limitRange(corev1.LimitRangeItem{DefaultRequest: list("cpu=2")})}), shape: shape("new", ""), room: 4},
		"LimitRange refusal": {objects: and(two, objects{limitRange(corev1.LimitRangeItem{Min: list("cpu=2")})}), shape: one, why: "LimitRange sizes"},
		"shipped LimitRange": {
			objects: and(two, objects{limitRange(corev1.LimitRangeItem{DefaultRequest: list("cpu=2")})}), room: 2,
			shape: shipping(shape("new", ""), fit.Shipped{LimitRanges: []corev1.LimitRange{*limitRange(corev1.LimitRangeItem{DefaultRequest: list("cpu=4")})}})},
		"unknown class":  {objects: two, shape: shape("new", "cpu=1", ofClass("gold")), why: `no PriorityClass "gold"`},
		"built-in class": {objects: two, shape: shape("new", "cpu=1", ofClass("system-node-critical")), room: 8},
		"shipped class": {
			objects: two, shape: shipping(shape("new", "cpu=1", ofClass("gold")), fit.Shipped{Classes: []schedulingv1.PriorityClass{*class("gold", false)}}), room: 8},

		"quota counts pods, phantoms and seats": {
			objects: and(big, objects{quota("requests.cpu=10"), pod("p", "n1", "cpu=1"), pod("q", "n1", "cpu=9", inNamespace("other"))}),
			claims:  []fit.Claim{claim("web", "cpu=2", 2, 0, seated("n1"))}, shape: one, room: 3,
			why: "ResourceQuota shop/team would be exceeded: of 10 requests.cpu, 10 is taken, and a replica needs 1"},
		"quota on limits":        {objects: and(big, objects{quota("limits.memory=5Gi")}), shape: shape("new", "memory=1Gi", limited("memory=2Gi")), room: 2},
		"quota on pods":          {objects: and(big, objects{quota("pods=3"), pod("p", "n1", "", finished)}), shape: one, room: 3},
		"quota on stored pods":   {objects: and(big, objects{quota("count/pods=3"), pod("p", "n1", "", finished)}), shape: one, room: 2},
		"quota on a device":      {objects: and(big, objects{quota("requests.example.com/gpu=3")}), shape: shape("new", "", limited("example.com/gpu=1")), room: 3},
		"quota on others' needs": {objects: and(two, objects{quota("requests.example.com/gpu=0 services=0 requests.storage=0")}), shape: one, room: 8},
		"quota on the unstated":  {objects: and(big, objects{quota("limits.cpu=10")}), shape: one, why: "every container must state it"},
		"quota of another scope": {objects: and(two, objects{quota("pods=0", scoped(corev1.ResourceQuotaScopeBestEffort))}), shape: one, room: 8},
		"quota counts its scope": {
			objects: and(two, objects{quota("pods=3", scoped(corev1.ResourceQuotaScopeNotBestEffort)), pod("p", "n1", ""), pod("q", "n1", "cpu=1")}), shape: one, room: 2},
		"quota of the default class": {objects: and(two, objects{quota("pods=1", forClass), class("gold", true), pod("p", "n1", "")}), shape: one, room: 1},
		"quota of another class":     {objects: and(two, objects{quota("pods=1", forClass), class("gold", false)}), shape: one, room: 8},
		"shipped quota": {
			objects: and(two, objects{quota("pods=1")}), shape: shipping(shape("new", "cpu=1"), fit.Shipped{Quotas: []corev1.ResourceQuota{*quota("pods=5")}}), room: 5},
	} {
		t.Run(name, func(t *testing.T) {
			got := answer(t, fit.FromObjects(c.objects...), ask(c.shape, 50, c.claims...))
			if got.Room != c.room || got.Why == "" || !strings.Contains(got.Why, c.why) {
				t.Errorf("room %d because %q, want %d because %q", got.Room, got.Why, c.room, c.why)
			}
		})
	}
}

func TestRoomFollowsClaimsAndObjects(t *testing.T) {
	l, one := fit.FromObjects(node("n1", "cpu=4"), node("n2", "cpu=4")), shape("new", "cpu=1")
	expect := func(when string, room int32, claims ...fit.Claim) {
		t.Helper()
		if got := answer(t, l, ask(one, 1, claims...)).Room; got != room {
			t.Fatalf("%s: room for %d, want %d", when, got, room)
		}
	}
	expect("promised", 4, claim("web", "cpu=2", 2, 0))
	expect("promised to another too", 3, claim("api", "cpu=1", 1, 0))
	pods := deployed("web", "cpu=2", "n1", "n1")
	for _, p := range pods {
		l.Set(p)
		expect("a pod is bound", 3)
	}
	l.Delete(pods[0])
	expect("a pod is to be replaced", 3)
	answer(t, l, round(0))
	expect("claims are forgotten", 6)
	l.Delete(node("n2", ""))
	expect("a node is gone", 2)
	l.Set(quota("cpu=3"))
	expect("under a quota", 1)
	l.Delete(quota(""))
	l.Set(node("n1", "cpu=5"))
	expect("a node has grown", 3)
}

func TestAGatedPodHoldsRoomOnlyUnderAClaim(t *testing.T) {
	l := fit.FromObjects(node("n1", "cpu=4"), pod("web-0", "", "cpu=1", ownedBy("Deployment", "web"), gated))
	for i, claims := range [][]fit.Claim{nil, {claim("web", "cpu=1", 1, 0)}, nil} {
		answer(t, l, round(0, claims...))
		if got, want := answer(t, l, ask(shape("new", "cpu=1"), 1)).Room, int32(4-len(claims)); got != want {
			t.Errorf("round %d: room for %d, want %d", i, got, want)
		}
	}
}

func TestARoundKeepsAPackingThatWasPromised(t *testing.T) {
	l := fit.FromObjects(node("n1", "cpu=2"), node("n2", "cpu=2"))
	picky, easy := claim("picky", "", 1, 0, shaped(shape("picky", "cpu=2", selecting(hostKey, "n1")))), claim("easy", "cpu=2", 1, 0)
	answer(t, l, fit.Question{Claims: []fit.Claim{picky}})
	answer(t, l, fit.Question{Claims: []fit.Claim{easy}})
	answer(t, l, round(0, easy, picky))
	if got := answer(t, l, ask(shape("new", "cpu=2"), 1)); got.Room != 0 {
		t.Errorf("room for %d in a cluster that is all promised", got.Room)
	}
}

func TestAMalformedQuestionLeavesNoClaim(t *testing.T) {
	l, one := fit.FromObjects(node("n1", "cpu=4")), shape("new", "cpu=1")
	both := ask(one, 1, claim("web", "cpu=4", 1, 0))
	both.Bid = bid(one, 1, nil).Bid
	for _, q := range []fit.Question{both, ask(nil, 1, both.Claims...), bid(nil, 1, nil, both.Claims...)} {
		if _, err := l.Answer(t.Context(), q); err == nil {
			t.Errorf("no error for %s", asJSON(q))
		}
	}
	if got := answer(t, l, ask(one, 1)).Room; got != 4 {
		t.Errorf("room for %d, want 4", got)
	}
}

func TestCapacity(t *testing.T) {
	isReady := func(status corev1.ConditionStatus) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
		}
	}
	l := fit.FromObjects(
		node("n1", "cpu=4 memory=8Gi example.com/gpu=2 ephemeral-storage=1Gi", isReady(corev1.ConditionTrue)), node("n2", "cpu=2 memory=1Gi", isReady(corev1.ConditionTrue)),
		node("n3", "cpu=64", isReady(corev1.ConditionTrue), cordoned), node("n4", "cpu=64", isReady(corev1.ConditionUnknown)),
		pod("p", "n1", "cpu=3 example.com/gpu=1", limited("cpu=8 example.com/gpu=1")), pod("done", "n1", "cpu=1", finished), pod("pending", "", "cpu=1"), pod("q", "n3", "cpu=1"))
	answer(t, l, round(0, claim("web", "cpu=1", 1, 0)))
	want := fit.Capacity{
		Nodes: 4, ReadyNodes: 3,
		Allocatable: list("cpu=6 memory=9Gi pods=220 example.com/gpu=2"), Requested: list("cpu=3 memory=0 pods=1 example.com/gpu=1"),
		Limits: list("cpu=8 memory=0 example.com/gpu=1"), LargestFree: list("cpu=2 memory=8Gi pods=110 example.com/gpu=1"),
	}
	if got := l.Capacity(); asJSON(got) != asJSON(want) {
		t.Errorf("got  %s\nwant %s", asJSON(got), asJSON(want))
	}
}
