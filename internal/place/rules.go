package place

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// Rules are a Subscription's parsed rules of placement. They never change, so goroutines can share them.
type Rules struct {
	*Selector
	// Dividing is empty for Replication.
	Dividing appsapi.DividingType
	// Digest covers the rules of dividing and the last request to rebalance.
	Digest string

	seed     uint64
	grouped  bool
	keep     []int
	weights  []int32
	failover *time.Duration

	binpack                  bool
	minClusters, maxClusters int
	preferences              *nodeaffinity.PreferredSchedulingTerms
	topology                 []corev1.TopologySpreadConstraint
}

// NewRules parses a Subscription. An error names the field and the remedy.
func NewRules(sub *appsapi.Subscription) (*Rules, error) {
	spec := &sub.Spec
	selector, err := NewSelector(spec)
	if err != nil {
		return nil, err
	}
	r := &Rules{Selector: selector, Dividing: fleet.DividingOf(spec), seed: stableHash(hashStart, fleet.RefTo(sub).String()+"\x00"), grouped: spec.SchedulingBySubGroup}
	if err := r.readSubscribers(spec.Subscribers); err != nil {
		return nil, err
	}
	if r.Dividing == "" {
		return r, nil
	}
	if spec.Failover != nil {
		r.failover = &spec.Failover.After.Duration
	}
	var digested any = r.weights
	if r.Dividing == appsapi.DynamicDividing {
		dynamic := ptr.Deref(spec.DividingScheduling.DynamicDividing, appsapi.DynamicDividingSpec{})
		dynamic.Strategy = cmp.Or(dynamic.Strategy, appsapi.Spread)
		if err := r.readDynamic(dynamic); err != nil {
			return nil, fmt.Errorf("spec.dividingScheduling.dynamicDividing.%w", err)
		}
		digested = dynamic
	}
	encoded, err := json.Marshal(digested)
	r.Digest = fleet.Hash(string(encoded)) + "/"
	if request := sub.Annotations[appsapi.AnnotationRebalance]; request != "" {
		r.Digest += fleet.Hash(request)
	}
	return r, err
}

// Outdates tells whether replicas that were divided under an earlier Digest are to be divided afresh.
// A request to rebalance that was dropped, say by a tool that replaces the Subscription, asks for nothing.
func (r *Rules) Outdates(digest string) bool { return !strings.HasPrefix(digest, r.Digest) }

// onlyRebalances tells whether an earlier Digest is of the same rules.
func (r *Rules) onlyRebalances(digest string) bool {
	rules, _, _ := strings.Cut(digest, "/")
	return strings.HasPrefix(r.Digest, rules+"/")
}

func (r *Rules) readSubscribers(subscribers []appsapi.Subscriber) error {
	weighted := false
	for i, subscriber := range subscribers {
		weight, keep := ptr.Deref(subscriber.Weight, 0), ptr.Deref(subscriber.SubGroupStrategy, appsapi.SubGroupStrategy{}).MinClusters
		if weight < 0 {
			return fmt.Errorf("spec.subscribers[%d].weight is %d; give 0 or more", i, weight)
		}
		if keep < 0 {
			return fmt.Errorf("spec.subscribers[%d].subGroupStrategy.minClusters is %d; give 1 or more, or leave it out to keep all", i, keep)
		}
		r.weights, r.keep, weighted = append(r.weights, weight), append(r.keep, int(keep)), weighted || subscriber.Weight != nil
	}
	for i := range r.weights {
		if !weighted {
			r.weights[i] = 1
		}
	}
	return nil
}

func (r *Rules) readDynamic(spec appsapi.DynamicDividingSpec) (err error) {
	r.binpack, r.topology = spec.Strategy == appsapi.Binpack, spec.TopologySpreadConstraints
	r.minClusters, r.maxClusters = int(ptr.Deref(spec.MinClusters, 0)), int(ptr.Deref(spec.MaxClusters, 0))
	switch {
	case r.minClusters < 0:
		return fmt.Errorf("minClusters is %d; give 0 or more", r.minClusters)
	case spec.MaxClusters != nil && r.maxClusters < 1:
		return fmt.Errorf("maxClusters is %d; give 1 or more, or leave it out for no limit", r.maxClusters)
	case spec.MaxClusters != nil && r.minClusters > r.maxClusters:
		return fmt.Errorf("minClusters (%d) is above maxClusters (%d); change one of them", r.minClusters, r.maxClusters)
	}
	for i, term := range spec.PreferredClusters {
		if term.Weight < 1 || term.Weight > 100 {
			return fmt.Errorf("preferredClusters[%d].weight is %d; give 1 to 100", i, term.Weight)
		}
	}
	if len(spec.PreferredClusters) > 0 {
		if r.preferences, err = nodeaffinity.NewPreferredSchedulingTerms(spec.PreferredClusters); err != nil {
			return fmt.Errorf("preferredClusters%w", err)
		}
	}
	for i, constraint := range r.topology {
		if err := r.checkTopology(constraint); err != nil {
			return fmt.Errorf("topologySpreadConstraints[%d].%w", i, err)
		}
	}
	return nil
}

func (r *Rules) checkTopology(c corev1.TopologySpreadConstraint) error {
	switch domains := int(ptr.Deref(c.MinDomains, 1)); {
	case c.TopologyKey == "":
		return errors.New("topologyKey is empty; name a label of the clusters")
	case c.MaxSkew < 1:
		return fmt.Errorf("maxSkew is %d; give 1 or more", c.MaxSkew)
	case c.WhenUnsatisfiable != corev1.DoNotSchedule && c.WhenUnsatisfiable != corev1.ScheduleAnyway:
		return fmt.Errorf("whenUnsatisfiable is %q; give DoNotSchedule or ScheduleAnyway", c.WhenUnsatisfiable)
	case domains < 1:
		return fmt.Errorf("minDomains is %d; give 1 or more", domains)
	case r.maxClusters > 0 && domains > r.maxClusters:
		return fmt.Errorf("minDomains (%d) is above maxClusters (%d); change one of them", domains, r.maxClusters)
	}
	return nil
}

// tier ranks a cluster by preference. Lower tiers get only what the higher ones have no room for.
func (r *Rules) tier(c *Candidate) int64 {
	var score int64
	if r.preferences != nil {
		score = r.preferences.Score(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: c.Name, Labels: c.Labels}})
	}
	if c.Shunned {
		score -= 1 << 32
	}
	return score
}

// tie orders clusters that are otherwise equal, differently for each Subscription. Shares depend on it, so it must never change.
func (r *Rules) tie(cluster string) uint64 {
	h := stableHash(r.seed, cluster)
	// FNV alone hardly stirs the high bits for names that differ in their last letter.
	h = (h ^ h>>32) * 0x9e3779b97f4a7c15
	h = (h ^ h>>29) * 0xbf58476d1ce4e5b9
	return h ^ h>>32
}

const hashStart = 14695981039346656037

// stableHash goes on with an FNV-1a hash.
func stableHash(h uint64, text string) uint64 {
	for i := range len(text) {
		h = (h ^ uint64(text[i])) * 1099511628211
	}
	return h
}
