package lifecycle

import (
	"net/http"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

func TestJudge(t *testing.T) {
	child := []*object{{}}
	circle := []*object{{deleting: true, finalizers: []string{metav1.FinalizerDeleteDependents}}}
	for name, c := range map[string]struct {
		states     []ownerState
		finalizers []string
		dependents []*object
		policy     metav1.DeletionPropagation
		owners     int
	}{
		"no owners":               {},
		"one owner is enough":     {states: []ownerState{ownerGone, ownerStays, ownerWaits}, owners: 1},
		"all gone":                {states: []ownerState{ownerGone, ownerGone}, dependents: child, policy: "Background"},
		"foreground is passed on": {states: []ownerState{ownerWaits}, dependents: child, policy: "Foreground"},
		"but not to a leaf":       {states: []ownerState{ownerWaits}, policy: "Background"},
		"nor round a circle":      {states: []ownerState{ownerWaits}, dependents: circle, policy: "Background"},
		"its own wish to orphan":  {states: []ownerState{ownerWaits}, finalizers: []string{"orphan"}, dependents: child, policy: "Orphan"},
		"its own wish to wait":    {states: []ownerState{ownerGone}, finalizers: []string{"foregroundDeletion"}, policy: "Foreground"},
	} {
		got := judge(&object{owners: make([]metav1.OwnerReference, len(c.states)), finalizers: c.finalizers}, c.states, c.dependents)
		if got.policy != c.policy || len(got.owners) != c.owners {
			t.Errorf("%s: got policy %q and %d owners, want %q and %d", name, got.policy, len(got.owners), c.policy, c.owners)
		}
	}
}

func TestOnlyAMissingObjectIsAbsent(t *testing.T) {
	widgets := schema.GroupResource{Resource: "widgets"}
	for err, want := range map[error]bool{
		apierrors.NewNotFound(widgets, "a"): true,
		apierrors.NewGenericServerResponse(http.StatusNotFound, "GET", widgets, "a", "", 0, true):                false,
		apierrors.NewGenericServerResponse(http.StatusNotFound, "GET", schema.GroupResource{}, "", "", 0, false): false,
		apierrors.NewServiceUnavailable("later"):                                                                 false,
	} {
		if got := isAbsent(err, "a"); got != want {
			t.Errorf("%v: got %v", err, got)
		}
	}
}

func TestANewListRevealsDeletionsThatTheWatchMissed(t *testing.T) {
	var woken []types.UID
	g := newGraph(func(uid types.UID) { woken = append(woken, uid) })
	owners, others := &kind{name: "Owner"}, &kind{name: "Other"}
	stays := &object{kind: owners, uid: "stays"}
	g.replace(owners, []*object{stays, {kind: owners, uid: "goes"}})
	for _, owner := range []types.UID{"stays", "goes", "fleeting"} {
		g.set(&object{kind: others, uid: "of " + owner, owners: []metav1.OwnerReference{{Kind: "Owner", UID: owner}}})
	}
	woken = nil
	g.replace(owners, []*object{stays})
	slices.Sort(woken)
	if want := []types.UID{"of fleeting", "of goes"}; !slices.Equal(slices.Compact(woken), want) {
		t.Errorf("woke %v, want %v", woken, want)
	}
	g.replace(others, nil)
	if len(g.objects) != 1 || len(g.owned) != 0 {
		t.Errorf("still holds %v and %v", g.objects, g.owned)
	}
}
