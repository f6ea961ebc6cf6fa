package release

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func removals(names ...string) []string {
	var writes []string
	for _, action := range []string{"remove ", "forget "} {
		for _, name := range names {
			writes = append(writes, action+name)
		}
	}
	return writes
}

func (w *world) letTimePass() {
	_, plan := w.decide()
	w.settled = plan.Removal.Settling
}

func TestBlocksMoveAndRemoveNothing(t *testing.T) {
	for reason, block := range map[string]func(*world){
		appsapi.ReasonApplyUnfinished: func(w *world) { w.sub.Annotations[appsapi.AnnotationApplyingPrefix+"x"] = "{}" },
		appsapi.ReasonFeedNotFound:    func(w *world) { clear(w.templates) },
		appsapi.ReasonUnsupported:     func(w *world) { w.editSpec(func(s *appsapi.SubscriptionSpec) { s.SchedulerName = "other" }) },
		appsapi.ReasonInvalid: func(w *world) {
			w.editSpec(func(s *appsapi.SubscriptionSpec) {
				s.Subscribers[0].ClusterAffinity.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Typo"}}
			})
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := newWorld("a", "b")
			block(w)
			w.set(local("a", "l"), now, "x")
			w.deselect("b")
			w.join("c")
			w.expectWrites(t)
			w.expectReason(t, reason)

			w.editSpec(func(s *appsapi.SubscriptionSpec) { s.Suspend = true })
			w.expectWrites(t, "amend a", "amend b")
			if !w.description("a").Spec.Suspend {
				t.Error("suspending did not get through the block")
			}
		})
	}
}

func TestDeletion(t *testing.T) {
	w := newWorld("a", "b", "c", "d", "e")
	clear(w.templates)
	w.cluster("e").NotReady = "down"
	w.sub.DeletionTimestamp = &metav1.Time{Time: w.now}
	w.editSpec(func(s *appsapi.SubscriptionSpec) { s.Suspend = true })
	w.expectWrites(t, "amend a", "amend b", "amend c", "amend d", "amend e")

	// Neither a missing feed nor the size of the removal stands in the way.
	w.editSpec(func(s *appsapi.SubscriptionSpec) { s.Suspend = false })
	w.expectWrites(t, removals("a", "b", "c", "d", "e")[:9]...)
	if ready := w.expectReason(t, appsapi.ReasonRemoving); !strings.Contains(ready.Message, "atoll leave e --force") {
		t.Errorf("the message does not say whom it awaits, and how to stop: %q", ready.Message)
	}

	w.clusters = w.clusters[:4]
	w.expectWrites(t, "forget e")
}

func TestTaints(t *testing.T) {
	w := newWorld("a", "b")
	w.join("c")
	w.cluster("a").Taints = []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoSchedule}}
	w.cluster("c").Taints = w.cluster("a").Taints
	w.expectWrites(t)
	w.cluster("b").Taints = []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoExecute}}
	w.expectWrites(t, removals("b")...)
}

func TestAClusterSelectedAgainKeepsItsDescription(t *testing.T) {
	w := newWorld("a")
	w.cluster("a").NotReady = "down"
	w.deselect("a")
	w.expectWrites(t, "remove a")
	w.cluster("a").Labels["app"] = "on"
	w.expectWrites(t, "move a")
	if w.description("a").Spec.Remove {
		t.Error("the mark for removal stayed")
	}
}

func TestWhichRemovalsNeedApproval(t *testing.T) {
	all := strings.Split("abcdefgh", "")
	for name, tc := range map[string]struct {
		placed, deselected int
		waits              bool
	}{
		"three of three": {3, 3, false},
		"three of four":  {4, 3, false},
		"four of four":   {4, 4, true},
		"four of seven":  {7, 4, true},
		"four of eight":  {8, 4, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(all[:tc.placed]...)
			w.deselect(all[:tc.deselected]...)
			w.letTimePass()
			if tc.waits {
				w.expectWrites(t)
				w.expectReason(t, appsapi.ReasonAwaitingApproval)
				w.sub.Annotations[appsapi.AnnotationApprovedRemoval] = w.sub.Status.AwaitingRemoval.Token
			}
			w.expectWrites(t, removals(all[:tc.deselected]...)...)
		})
	}
}

func TestALargeRemovalCannotSlipThrough(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	t.Run("one label at a time", func(t *testing.T) {
		w := newWorld(names...)
		for _, name := range names {
			w.deselect(name)
			w.expectWrites(t)
		}
		w.expectReason(t, appsapi.ReasonAwaitingApproval)
	})
	t.Run("behind newly selected clusters", func(t *testing.T) {
		w := newWorld(names...)
		w.deselect(names...)
		for _, name := range []string{"e", "f", "g", "h"} {
			w.join(name)
		}
		if writes := w.pass(); len(writes) > 0 {
			t.Fatalf("wrote %q before the status recorded the removal", writes)
		}
		w.expectWrites(t, "move e", "move f", "move g", "move h")
		w.letTimePass()
		w.expectWrites(t)
	})
	t.Run("on an old approval", func(t *testing.T) {
		w := newWorld(names...)
		w.deselect(names...)
		w.settle()
		w.sub.Annotations[appsapi.AnnotationApprovedRemoval] = w.sub.Status.AwaitingRemoval.Token
		w.expectWrites(t, removals(names...)...)
		for _, name := range names {
			w.cluster(name).Labels["app"] = "on"
		}
		w.settle()
		w.deselect(names...)
		w.letTimePass()
		w.expectWrites(t)
	})
	t.Run("on the approval of a removal that was called off", func(t *testing.T) {
		w := newWorld(names...)
		w.deselect(names...)
		w.settle()
		w.sub.Annotations[appsapi.AnnotationApprovedRemoval] = w.sub.Status.AwaitingRemoval.Token
		if writes := w.pass(); len(writes) != len(names) { // one pass, so that the Descriptions stay
			t.Fatalf("wrote %q, want a removal from each cluster", writes)
		}
		for _, name := range names {
			w.cluster(name).Labels["app"] = "on"
		}
		w.expectWrites(t, "move a", "move b", "move c", "move d")
		w.deselect(names...)
		w.letTimePass()
		w.expectWrites(t)
	})
	t.Run("unless the guard is off", func(t *testing.T) {
		w := newWorld(names...)
		w.sub.Spec.ConfirmRemovals = new(false)
		w.deselect(names...)
		w.expectWrites(t, removals(names...)...)
	})
}

func TestAnObjectIsRetainedUntilItsHeirHasIt(t *testing.T) {
	conf := appsapi.Feed{APIVersion: "v1", Kind: "ConfigMap", Name: "conf"}
	for name, tc := range map[string]struct {
		drop          func(*world)
		first, second []string
	}{
		"its feed is dropped": {
			func(w *world) { w.editSpec(func(s *appsapi.SubscriptionSpec) { s.Feeds = nil }) }, []string{"move a"}, []string{"amend a"},
		},
		"its Subscription is deleted": {
			func(w *world) { w.sub.DeletionTimestamp = &metav1.Time{Time: w.now} }, []string{"remove a"}, []string{"amend a", "forget a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld("a")
			w.templates["unwanted"] = "x"
			w.settle()
			w.others = append(w.others, subscription("heir", conf))
			tc.drop(w)
			w.expectWrites(t, tc.first...)
			if got, want := w.description("a").Spec.Retain, []appsapi.ObjectRef{{Kind: "ConfigMap", Namespace: "team", Name: "conf"}}; !slices.Equal(got, want) {
				t.Fatalf("retain = %v, want %v", got, want)
			}
			w.handed = true
			w.expectWrites(t, tc.second...)
		})
	}
	t.Run("not for an heir that goes elsewhere", func(t *testing.T) {
		w := newWorld("a")
		w.others = append(w.others, subscription("heir", conf))
		w.deselect("a")
		w.expectWrites(t, removals("a")...)
	})
}

func TestExpiredRevisionsSpareTheLastTenAndThoseInUse(t *testing.T) {
	w := newWorld("a", "b")
	for i := range 12 {
		w.set(global("pending-for-a"), appsapi.ApplyLater, fmt.Sprint(i))
		w.sync("b")
		w.settle()
	}
	in, _ := w.decide()
	var numbers []int64
	for _, revision := range in.ExpiredRevisions() {
		numbers = append(numbers, revision.Spec.Number)
	}
	if want := []int64{2, 3}; !slices.Equal(numbers, want) {
		t.Errorf("expired = %v, want %v", numbers, want)
	}
}

func TestAClusterThatCannotMoveGetsOnlyTheCautiousPartOfAPolicy(t *testing.T) {
	cautious := appsapi.DeliveryPolicy{IgnoreFields: []string{"/data/mode"}, PreserveOnDeletion: true}
	bold := appsapi.DeliveryPolicy{Adopt: true}
	for name, stop := range map[string]func(*world){
		"a missing feed":     func(w *world) { clear(w.templates) },
		"a failed rendering": func(w *world) { w.set(local("a", "bad"), later, "broken") },
		"awaited approval":   func(w *world) { w.deselect("a", "b", "c", "d") },
	} {
		t.Run(name, func(t *testing.T) {
			for _, change := range [][2]appsapi.DeliveryPolicy{{cautious, bold}, {bold, cautious}} {
				w := newWorld("a", "b", "c", "d")
				for i, policy := range change {
					if i > 0 {
						stop(w)
					}
					w.editSpec(func(s *appsapi.SubscriptionSpec) {
						s.Adopt, s.IgnoreFields, s.PreserveOnDeletion = policy.Adopt, policy.IgnoreFields, policy.PreserveOnDeletion
					})
					w.settle()
				}
				if diff := cmp.Diff(cautious, w.description("a").Spec.DeliveryPolicy); diff != "" {
					t.Errorf("from %+v to %+v (-want +got):\n%s", change[0], change[1], diff)
				}
			}
		})
	}
}
