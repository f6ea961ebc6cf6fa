package fit_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/atoll-fleet/atoll/internal/fit"
)

// summary reads "ROOM on SEATS for VICTIMS". A victim that is no pod yet is its workload's name and a question mark.
func summary(a fit.Answer) string {
	var victims []string
	for _, v := range a.Victims {
		victims = append(victims, cmp.Or(v.Pod, v.Key.Workload.Name+"?"))
	}
	slices.Sort(victims)
	return fmt.Sprintf("%d on %v for %v", a.Room, slices.Sorted(slices.Values(a.Seats)), victims)
}

func TestBid(t *testing.T) {
	const nothing = "0 on [] for []"
	type claims = []fit.Claim
	and := slices.Concat[objects]
	n1, two := objects{node("n1", "cpu=4")}, objects{node("n1", "cpu=4"), node("n2", "cpu=4")}
	full, web := and(n1, deployed("web", "cpu=1", "n1", "n1", "n1", "n1")), claim("web", "cpu=1", 4, 10)
	one, four, ofWeb := shape("new", "cpu=1"), shape("new", "cpu=4"), ownedBy("Deployment", "web")
	for name, c := range map[string]struct {
		objects objects
		claims  claims
		shape   *fit.Shape
		want    int32
		answer  string
	}{
		"free room needs no victim": {and(two, full), claims{web}, one, 2, "4 on [n2 n2] for []"},
		"no more than needed":       {full, claims{web}, one, 2, "2 on [n1 n1] for [web-0 web-1]"},
		"as much as there is":       {full, claims{web}, shape("new", "cpu=3"), 2, "1 on [n1] for [web-0 web-1 web-2]"},
		"no gain, no victims":       {full, claims{web}, shape("new", "cpu=5"), 1, nothing},
		"above the ceiling":         {full, claims{claim("web", "cpu=1", 4, 101)}, one, 1, nothing},
		"unclaimed":                 {full, nil, one, 1, nothing},
		"not preemptible":           {full, claims{claim("web", "cpu=1", 4, 10, func(c *fit.Claim) { c.Preemptible = false })}, one, 1, nothing},
		"custom kind":               {full, claims{claim("web", "cpu=1", 4, 10, ofKind("Rollout"))}, one, 1, nothing},
		"own Subscription":          {full, claims{claim("web", "cpu=1", 4, 10, func(c *fit.Claim) { c.Key.Subscription.Name = "new" })}, one, 1, nothing},
		"victims free one node": {
			and(two, deployed("web", "cpu=1", "n1", "n1", "n1", "n2", "n2")), claims{claim("web", "cpu=1", 5, 10)}, four, 1, "1 on [n2] for [web-3 web-4]"},
		"lowest priority before fewest": {
			and(two, deployed("api", "cpu=4", "n1"), deployed("web", "cpu=2", "n2", "n2")),
			claims{claim("api", "cpu=4", 1, 20), claim("web", "cpu=2", 2, 10)}, four, 1, "1 on [n2] for [web-0 web-1]"},
		"a lower victim that does not help is spared": {
			and(n1, deployed("api", "cpu=3", "n1"), deployed("web", "cpu=1", "n1")),
			claims{claim("api", "cpu=3", 1, 20), claim("web", "cpu=1", 1, 10)}, shape("new", "cpu=2"), 1, "1 on [n1] for [api-0]"},
		"one large victim before many small": {
			and(two, full, deployed("zoo", "cpu=4", "n2")), claims{web, claim("zoo", "cpu=4", 1, 10)}, one, 3, "4 on [n2 n2 n2] for [zoo-0]"},
		"the smallest that is enough": {
			and(n1, deployed("api", "cpu=3", "n1"), deployed("web", "cpu=1", "n1")),
			claims{claim("api", "cpu=3", 1, 10), claim("web", "cpu=1", 1, 10)}, one, 1, "1 on [n1] for [web-0]"},
		"a port's holder": {
			and(n1, deployed("api", "cpu=1", "n1"), objects{pod("web-0", "n1", "", ofWeb, hostPort)}),
			claims{claim("api", "cpu=1", 1, 1), claim("web", "", 1, 10)}, shape("new", "cpu=1", hostPort), 1, "1 on [n1] for [web-0]"},
		"one on each node for anti-affinity": {
			and(two, deployed("web", "cpu=2", "n1", "n1", "n2", "n2")), claims{claim("web", "cpu=2", 4, 10)},
			shape("new", "cpu=1", shuns("new")), 3, "2 on [n1 n2] for [web-0 web-2]"},

		"unready and unbound pods go first": {
			and(n1, objects{node("n2", "cpu=1"), pod("web-0", "n1", "cpu=4", ofWeb), pod("web-1", "n2", "cpu=1", ofWeb, unready), pod("web-2", "", "cpu=4", ofWeb)}),
			claims{claim("web", "cpu=4", 4, 10)}, four, 1, "1 on [n1] for [web-0 web-1 web-2 web?]"},
		"a surge pod is no replica": {and(n1, deployed("web", "cpu=4", "n1", "")), claims{claim("web", "cpu=4", 1, 10)}, four, 1, "1 on [n1] for [web-0]"},
		"the highest ordinals": {
			and(two, replicas("StatefulSet", "db", "cpu=2", "n1", "n2", "n2", "n1")), claims{claim("db", "cpu=2", 4, 10, stateful)}, four, 1, "1 on [n2] for [db-1 db-2 db-3]"},
		"the last phantoms": {two, claims{claim("web", "cpu=2", 4, 10)}, four, 1, "1 on [n2] for [web? web? web?]"},

		"a terminating pod is free": {and(n1, objects{pod("p", "n1", "cpu=4", deletedAt(start))}), nil, four, 1, "1 on [n1] for []"},
		"unless it is overdue":      {and(n1, objects{pod("p", "n1", "cpu=4", deletedAt(start.Add(-2*time.Minute)))}), nil, four, 1, nothing},
		"or another waits for it":   {and(n1, objects{pod("p", "n1", "cpu=4", deletedAt(start)), pod("q", "", "cpu=4")}), nil, four, 1, nothing},
		"a doomed pod is free":      {full, claims{claim("web", "cpu=1", 3, 101, doomed("web-1", "web-2"))}, one, 2, "1 on [n1] for []"},
		"unless it is a nominee's":  {full, claims{claim("web", "cpu=1", 3, 101, doomed("web-1")), claim("api", "cpu=1", 0, 10, seated("n1"))}, one, 1, nothing},

		"quota is freed in the namespace": {
			and(two, full, objects{quota("cpu=4"), pod("api-0", "n2", "cpu=1", ownedBy("Deployment", "api"), inNamespace("other"))}),
			claims{web, claim("api", "", 1, 1, shaped(shape("api", "cpu=1", inNamespace("other"))))}, one, 1, "1 on [n2] for [web-0]"},
		"one victim frees both quota and a node": {
			and(two, deployed("web", "cpu=4", "n2"), objects{node("n3", "cpu=4", tainted), quota("cpu=8"), pod("api-0", "n1", "cpu=4", ownedBy("Deployment", "api"), inNamespace("other"))},
				deployed("cache", "cpu=4", "n3")),
			claims{claim("web", "cpu=4", 1, 10), claim("cache", "cpu=4", 1, 10), claim("api", "", 1, 10, shaped(shape("api", "cpu=4", inNamespace("other"))))},
			four, 1, "1 on [n2] for [web-0]"},
		"a quota that victims cannot free": {and(full, objects{quota("pods=0")}), claims{web}, one, 1, nothing},

		"minAvailable":          {and(full, objects{budget("web", "min=3")}), claims{web}, one, 4, "1 on [n1] for [web-0]"},
		"a percentage":          {and(full, objects{budget("web", "max=26%")}), claims{web}, one, 4, "2 on [n1 n1] for [web-0 web-1]"},
		"another's budget":      {and(full, objects{budget("api", "max=0")}), claims{web}, one, 1, "1 on [n1] for [web-0]"},
		"a budget for phantoms": {and(n1, objects{budget("web", "min=3")}), claims{web}, one, 4, "1 on [n1] for [web?]"},
		"an unready pod has used the budget": {
			and(full, objects{budget("web", "max=1"), pod("web-3", "n1", "cpu=1", ofWeb, unready)}), claims{web}, one, 4, "1 on [n1] for [web-3]"},
		"doomed pods have used it": {and(full, objects{budget("web", "max=1")}), claims{claim("web", "cpu=1", 3, 10, doomed("web-3"))}, one, 4, "1 on [n1] for []"},
		"lost replicas have used it": {
			and(full, objects{budget("web", "min=50%")}), claims{claim("web", "cpu=1", 4, 10, func(c *fit.Claim) { c.Lost = 2 })}, one, 4, "1 on [n1] for [web-0]"},
		"a budget turns to a higher priority": {
			and(two, full, deployed("api", "cpu=4", "n2"), objects{budget("web", "max=0")}), claims{web, claim("api", "cpu=4", 1, 20)}, one, 1, "4 on [n2] for [api-0]"},
	} {
		t.Run(name, func(t *testing.T) {
			l := fit.FromObjects(c.objects...)
			answer(t, l, round(0, c.claims...))
			if got := summary(answer(t, l, bid(c.shape, c.want, new(int32(100))))); got != c.answer {
				t.Errorf("got %s, want %s", got, c.answer)
			}
			if got := answer(t, l, bid(c.shape, c.want, nil)); len(got.Victims) > 0 {
				t.Errorf("without a ceiling: %s", summary(got))
			}
		})
	}
}

func TestABidFollowsAClaimsPriority(t *testing.T) {
	l := fit.FromObjects(append(deployed("web", "cpu=1", "n1"), node("n1", "cpu=2"))...)
	for _, step := range []struct{ priority, room int32 }{{20, 0}, {10, 1}, {11, 0}} {
		got := answer(t, l, bid(shape("new", "cpu=2"), 1, new(int32(10)), claim("web", "cpu=1", 2, step.priority)))
		if got.Room != step.room {
			t.Errorf("%+v: %s", step, summary(got))
		}
	}
}

func TestStuck(t *testing.T) {
	const now, later = time.Duration(0), patience
	ofWeb, ofDB := ownedBy("Deployment", "web"), ownedBy("StatefulSet", "db")
	running, pending := pod("web-0", "n1", "cpu=1", ofWeb), pod("web-1", "", "cpu=1", ofWeb, unschedulable)
	for name, c := range map[string]struct {
		objects  objects
		claim    fit.Claim
		replicas int32
		why      string
	}{
		"an unschedulable pod":         {objects{running, pending}, claim("web", "cpu=1", 2, 0), 1, "no volume"},
		"a surge pod":                  {objects{running, pending}, claim("web", "cpu=1", 1, 0), 0, ""},
		"a pod that is only pending":   {objects{pod("web-0", "", "cpu=1", ofWeb)}, claim("web", "cpu=1", 1, 0), 0, ""},
		"phantoms without a node":      {nil, claim("web", "cpu=3", 3, 0), 2, "Insufficient cpu"},
		"phantoms beyond a quota":      {objects{quota("pods=1")}, claim("web", "cpu=1", 3, 0), 2, "ResourceQuota"},
		"phantoms that are refused":    {nil, claim("web", "", 2, 0, shaped(shape("web", "", ofClass("gold")))), 2, "PriorityClass"},
		"a pod that is being replaced": {objects{pod("db-0", "n1", "cpu=4", ofDB, deletedAt(start))}, claim("db", "cpu=4", 1, 0, stateful), 0, ""},
		"ordinals behind a stuck one": {
			objects{pod("db-0", "n1", "cpu=1", ofDB), pod("db-1", "", "cpu=1", ofDB, unschedulable)}, claim("db", "cpu=1", 4, 0, stateful), 3, "no volume"},
		"ordinals that wait their turn": {objects{pod("db-0", "n1", "cpu=1", ofDB, unready)}, claim("db", "cpu=1", 4, 0, stateful), 0, ""},
		"an ordinal below a running one": {
			objects{pod("db-0", "", "cpu=1", ofDB, unschedulable), pod("db-1", "n1", "cpu=1", ofDB)}, claim("db", "cpu=1", 2, 0, stateful), 0, ""},
		"ordinals that start above zero": {
			objects{pod("db-5", "n1", "cpu=1", ofDB), pod("db-6", "", "cpu=1", ofDB, unschedulable)}, claim("db", "cpu=1", 2, 0, stateful), 1, "no volume"},
	} {
		t.Run(name, func(t *testing.T) {
			l := fit.FromObjects(append(c.objects, node("n1", "cpu=4"))...)
			for _, after := range []time.Duration{now, later - 1} {
				if early := answer(t, l, round(after, c.claim)).Stuck; early != nil {
					t.Fatalf("after %s: %v", after, early)
				}
				for _, object := range c.objects {
					l.Set(object) // an update does not restart the clock
				}
			}
			var got fit.Stuck
			if stuck := answer(t, l, round(later, c.claim)).Stuck; len(stuck) > 0 {
				got = stuck[0]
			}
			if got.Replicas != c.replicas || !strings.Contains(got.Why, c.why) {
				t.Errorf("got %+v, want %d because %q", got, c.replicas, c.why)
			}
		})
	}
}

func TestEachHomelessReplicaHasItsOwnClock(t *testing.T) {
	l := fit.FromObjects(node("n1", "cpu=1"))
	for _, step := range []struct{ second, replicas, stuck int32 }{{0, 2, 0}, {20, 4, 0}, {30, 4, 1}, {40, 3, 1}, {50, 3, 2}, {60, 1, 0}, {70, 2, 0}} {
		var got int32
		for _, stuck := range answer(t, l, round(time.Duration(step.second)*time.Second, claim("web", "cpu=1", step.replicas, 0))).Stuck {
			got += stuck.Replicas
		}
		if got != step.stuck {
			t.Errorf("%+v: %d are stuck", step, got)
		}
	}
}
