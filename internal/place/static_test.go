package place

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func parseRules(name, spec string) (*Rules, error) {
	sub := &appsapi.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)}}
	if err := yaml.UnmarshalStrict([]byte("{schedulingStrategy: Dividing, "+spec+"}"), &sub.Spec); err != nil {
		panic(err)
	}
	return NewRules(sub)
}

func rulesOf(name, spec string) *Rules {
	rules, err := parseRules(name, spec)
	if err != nil {
		panic(err)
	}
	return rules
}

// named makes candidates whose zone is the first letter of their name.
func named(names ...string) (candidates []Candidate) {
	for _, name := range names {
		candidates = append(candidates, Candidate{Name: name, Labels: map[string]string{"zone": name[:1], "name": name}})
	}
	return candidates
}

func zone(name, more string) string {
	return fmt.Sprintf("{clusterAffinity: {matchLabels: {zone: %s}}, %s}", name, more)
}

func subscribers(each ...string) string { return "subscribers: [" + strings.Join(each, ", ") + "]" }

const allClusters = "subscribers: [{clusterAffinity: {}}]"

func TestStaticShares(t *testing.T) {
	grouped := "schedulingBySubGroup: true, "
	for name, tc := range map[string]struct {
		spec     string
		edit     func([]Candidate)
		replicas int32
		want     []int32
		unplaced int32
	}{
		"equal without weights":      {spec: allClusters, replicas: 9, want: []int32{3, 3, 3}},
		"each cluster has a weight":  {spec: subscribers(zone("a", "weight: 1"), zone("b", "weight: 2")), replicas: 8, want: []int32{2, 2, 4}},
		"a group has a weight":       {spec: grouped + subscribers(zone("a", "weight: 1"), zone("b", "weight: 2")), replicas: 12, want: []int32{2, 2, 8}},
		"no weight is no replicas":   {spec: subscribers(zone("a", ""), zone("b", "weight: 2")), replicas: 5, want: []int32{0, 0, 5}},
		"the first subscriber rules": {spec: subscribers(zone("b", "weight: 4"), "{clusterAffinity: {}, weight: 1}"), replicas: 6, want: []int32{1, 1, 4}},
		"all weights zero":           {spec: subscribers("{clusterAffinity: {}, weight: 0}"), replicas: 4, want: []int32{0, 0, 0}, unplaced: 4},
		"the largest counts":         {spec: subscribers(zone("a", "weight: 0"), zone("b", "weight: 2147483647")), replicas: math.MaxInt32, want: []int32{0, 0, math.MaxInt32}},
		"a cordon stops growth":      {spec: allClusters, edit: func(c []Candidate) { c[0].Closed = "cordoned" }, replicas: 9, want: []int32{1, 4, 4}},
		"a lost cluster gets none":   {spec: allClusters, edit: func(c []Candidate) { c[2].Lost = true }, replicas: 6, want: []int32{3, 3, 0}},
		"nor one that is back":       {spec: allClusters, edit: func(c []Candidate) { c[2].Returned = true }, replicas: 6, want: []int32{3, 3, 0}},
		"unless it is the last": {spec: allClusters, replicas: 6, want: []int32{0, 0, 6},
			edit: func(c []Candidate) { c[0].Lost, c[1].Lost, c[2].Returned = true, true, true }},
	} {
		t.Run(name, func(t *testing.T) {
			rules, candidates := rulesOf("s", tc.spec), named("a1", "a2", "b1")
			if tc.edit != nil {
				tc.edit(candidates)
			}
			kept, _ := rules.Keep(candidates)
			if got, unplaced := rules.Divide(tc.replicas, kept, []int32{1, 1, 1}); !slices.Equal(got, tc.want) || unplaced != tc.unplaced {
				t.Errorf("got %v and %d unplaced, want %v and %d", got, unplaced, tc.want, tc.unplaced)
			}
		})
	}
}

func TestApportioningEqualsOneSeatAtATime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		parties := make([]party, 1+random.IntN(8))
		for i := range parties {
			parties[i] = party{weight: random.Int32N(6) << random.IntN(3) * 7, seats: random.Int32N(20), limit: 20 + random.Int32N(200), tie: random.Uint64N(3), index: i}
		}
		stepwise := slices.Clone(parties)
		var left int32
		for more := int32(1); more < 400; more++ {
			left += apportion(stepwise, 1)
			atOnce := slices.Clone(parties)
			if got := apportion(atOnce, more); got != left || !slices.Equal(atOnce, stepwise) {
				t.Fatalf("%d more for %v: got %v and %d left, want %v and %d", more, parties, atOnce, got, stepwise, left)
			}
		}
	}
}

func TestStaticSharesAddUpAndNeverFallWithTheTotal(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for n := range 200 {
		weight := func() string {
			return fmt.Sprintf("weight: %d, subGroupStrategy: {minClusters: %d}", 1+random.IntN(9), random.IntN(3))
		}
		rules := rulesOf(fmt.Sprint(n), fmt.Sprintf("schedulingBySubGroup: %t, %s", n%2 == 0, subscribers(zone("a", weight()), zone("b", weight()), zone("c", weight()))))
		kept, _ := rules.Keep(named("a1", "a2", "a3", "b1", "b2", "c1"))
		before := make([]int32, len(kept))
		for total := range int32(80) {
			shares, unplaced := rules.Divide(total, kept, nil)
			for i := range shares {
				if shares[i] < before[i] || sum(shares) != total || unplaced != 0 {
					t.Fatalf("case %d: %d replicas give %v after %v", n, total, shares, before)
				}
			}
			before = shares
		}
	}
}

func TestSmallApplicationsDoNotPileUp(t *testing.T) {
	counts := make([]int32, 4)
	for n := range 400 {
		rules := rulesOf(fmt.Sprint("app-", n), allClusters)
		kept, _ := rules.Keep(named("c-1", "c-2", "c-3", "c-4"))
		shares, _ := rules.Divide(1, kept, nil)
		counts[slices.Index(shares, 1)]++
	}
	if slices.Min(counts) < 70 {
		t.Errorf("400 single replicas went %v", counts)
	}
	// Shares follow from it, so another hash would move replicas at an upgrade.
	if got := rulesOf("web", allClusters).tie("cluster-01"); got != 3255502487692118621 {
		t.Errorf("the tie-break is now %d", got)
	}
}

func TestSubgroupsKeepAStableChoice(t *testing.T) {
	rules := rulesOf("s", "schedulingBySubGroup: true, "+subscribers(zone("a", "subGroupStrategy: {minClusters: 2}"), zone("b", "subGroupStrategy: {minClusters: 5}")))
	names := func(candidates []Candidate) (names []string) {
		kept, passed := rules.Keep(candidates)
		if len(kept)+len(passed) != len(candidates) {
			t.Fatalf("kept %v and passed %v", kept, passed)
		}
		for _, c := range kept {
			names = append(names, c.Name)
		}
		return names
	}
	first := names(named("a1", "a2", "a3", "b1"))
	if len(first) != 3 || first[2] != "b1" {
		t.Fatalf("kept %v, want two of zone a and b1", first)
	}
	grown := named("a1", "a2", "a3", "a4", "a5", "a6", "a7", "a8", "a9", "b1")
	for i := range grown {
		grown[i].Placed = slices.Contains(first, grown[i].Name)
	}
	if got := names(grown); !slices.Equal(got, first) {
		t.Errorf("clusters that joined changed %v to %v", first, got)
	}
	grown[slices.IndexFunc(grown, func(c Candidate) bool { return c.Placed })].Lost = true
	if got := names(grown); len(got) != 3 || slices.Contains(got, first[0]) || !slices.Contains(got, first[1]) {
		t.Errorf("losing %s changed %v to %v", first[0], first, got)
	}
}

func dynamic(options string) string {
	return allClusters + ", dividingScheduling: {type: Dynamic, dynamicDividing: {" + options + "}}"
}

func TestBadRulesNameTheField(t *testing.T) {
	spread := func(fields string) string {
		return dynamic("maxClusters: 2, topologySpreadConstraints: [{" + fields + "}]")
	}
	for spec, want := range map[string]string{
		subscribers(zone("a", "weight: -1")):                          "spec.subscribers[0].weight is -1",
		subscribers(zone("a", "subGroupStrategy: {minClusters: -1}")): "subGroupStrategy.minClusters is -1",
		dynamic("minClusters: 3, maxClusters: 2"):                     "dynamicDividing.minClusters (3) is above maxClusters (2)",
		dynamic("maxClusters: 0"):                                     "maxClusters is 0",
		dynamic("minClusters: -1"):                                    "minClusters is -1",
		dynamic("preferredClusters: [{weight: -5, preference: {}}]"):  "preferredClusters[0].weight is -5",
		dynamic("preferredClusters: [{weight: 5, preference: {matchExpressions: [{key: a, operator: Near}]}}]"): "preferredClusters[0].matchExpressions[0].operator",
		spread("maxSkew: 1"):        "topologyKey is empty",
		spread("topologyKey: zone"): "maxSkew is 0",
		spread("topologyKey: zone, maxSkew: 1, whenUnsatisfiable: Maybe"):                        `whenUnsatisfiable is "Maybe"`,
		spread("topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, minDomains: 3"): "minDomains (3) is above maxClusters (2)",
	} {
		if _, err := parseRules("s", spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestDynamicShares(t *testing.T) {
	preferB := "preferredClusters: [{weight: 10, preference: {matchExpressions: [{key: zone, operator: In, values: [b]}]}}]"
	byZone := func(when corev1.UnsatisfiableConstraintAction) string {
		return fmt.Sprintf("topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: %s}]", when)
	}
	for name, tc := range map[string]struct {
		options           string
		replicas          int32
		start, room, want []int32
	}{
		"in proportion to room":       {"", 6, nil, []int32{10, 20, 30}, []int32{1, 2, 3}},
		"no more than room":           {"", 9, nil, []int32{1, 0, 3}, []int32{1, 0, 3}},
		"growth evens out":            {"", 8, []int32{4, 0, 0}, []int32{6, 10, 10}, []int32{4, 2, 2}},
		"the fewest clusters":         {"strategy: Binpack", 12, nil, []int32{5, 9, 4}, []int32{3, 9, 0}},
		"those in use first":          {"strategy: Binpack", 5, []int32{2, 0, 0}, []int32{3, 9, 4}, []int32{5, 0, 0}},
		"packed but for the minimum":  {"strategy: Binpack, minClusters: 2", 5, nil, []int32{5, 9, 4}, []int32{1, 4, 0}},
		"one held back per cluster":   {"minClusters: 3", 6, nil, []int32{9, 0, 0}, []int32{4, 0, 0}},
		"fewer replicas than minimum": {"minClusters: 3", 2, nil, []int32{90, 2, 1}, []int32{1, 1, 0}},
		"the maximum":                 {"maxClusters: 2", 10, nil, []int32{10, 20, 30}, []int32{0, 4, 6}},
		"the preferred first":         {preferB, 8, nil, []int32{30, 10, 4}, []int32{3, 1, 4}},
		"but not if it is too small":  {preferB + ", maxClusters: 1", 8, nil, []int32{30, 10, 4}, []int32{8, 0, 0}},
		"even over zones":             {byZone(corev1.DoNotSchedule), 8, nil, []int32{30, 10, 9}, []int32{3, 1, 4}},
		"a full zone holds back":      {byZone(corev1.DoNotSchedule), 8, nil, []int32{30, 0, 1}, []int32{2, 0, 1}},
		"unless that is only a wish":  {byZone(corev1.ScheduleAnyway), 8, nil, []int32{30, 0, 1}, []int32{7, 0, 1}},
		"packed within zones":         {"strategy: Binpack, " + byZone(corev1.DoNotSchedule), 8, nil, []int32{10, 30, 9}, []int32{0, 4, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			c := &claimant{Demand: &Demand{Rules: rulesOf("s", dynamic(tc.options)), Candidates: named("a1", "a2", "b1")}}
			w := &placing{Wanted: &Wanted{Workload: Workload{Replicas: tc.replicas}}, owner: c}
			if got := w.division(append(tc.start, 0, 0, 0)[:3], tc.room).fill(); !slices.Equal(got, tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}
