package release

import (
	"fmt"
	"testing"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

func (w *world) history(t *testing.T, cluster string) History {
	t.Helper()
	history, err := ReadHistory(w.description(cluster), first(w.decide()).Unpack)
	if err != nil {
		t.Fatal(err)
	}
	return history
}

func (w *world) editHolds(t *testing.T, edit func(*Holds)) {
	t.Helper()
	holds, err := ReadHolds(w.sub)
	if err == nil {
		edit(&holds)
		err = holds.Write(w.sub)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) undo(t *testing.T, cluster string) {
	t.Helper()
	change := w.history(t, cluster).Undo()
	w.editHolds(t, func(h *Holds) { h.Set(cluster, &Hold{Revision: change.Revision, Change: change.Number}) })
}

func TestUndoingGoesBackOneChangeAtATimeAndHolds(t *testing.T) {
	w := newWorld("a", "b")
	w.templates["conf"] = "v2"
	w.settle()
	w.set(local("a", "sale"), appsapi.ApplyLater, "sale")
	w.sync("a")
	w.settle()
	w.sync() // it changes nothing, and so is nothing to undo
	w.settle()

	w.undo(t, "a")
	w.expectWrites(t, "move a")
	w.expectRunning(t, "v2 v2")
	w.expectReason(t, appsapi.ReasonHeld)
	w.undo(t, "a")
	w.templates["conf"] = "v3"
	w.expectRunning(t, "base v3")
	if change := w.history(t, "a").Undo(); change != nil {
		t.Errorf("undoing the first change gives %+v", change)
	}
	w.resume()
	w.expectRunning(t, "sale v3")
	w.expectReason(t, appsapi.ReasonReady)
}

func TestRollingAllBackNeedsNoTemplateAndKeepsLocalizations(t *testing.T) {
	w := newWorld("a", "b")
	w.templates["conf"] = "v2"
	w.set(local("a", "own"), appsapi.ApplyNow, "own")
	w.expectRunning(t, "own v2")
	clear(w.templates)
	clear(w.overrides)
	w.editHolds(t, func(h *Holds) { h.All = &Hold{Revision: 1} })
	w.expectWrites(t, "move a", "move b")
	w.expectRunning(t, "own base")

	w.templates["conf"] = "v3"
	w.join("c")
	w.editHolds(t, func(h *Holds) { h.Set("b", nil) })
	w.expectRunning(t, "own v3 base")
}

func TestAnObjectThatReturnsHasItsLocalizationAgain(t *testing.T) {
	w := newWorld("a")
	w.set(local("a", "own"), appsapi.ApplyNow, "own")
	w.settle()
	w.templates, w.running["a"] = map[string]string{"other": "x"}, "pruned"
	clear(w.overrides)
	w.expectRunning(t, "pruned")
	w.editHolds(t, func(h *Holds) { h.All = &Hold{Revision: 1} })
	w.expectRunning(t, "own")
}

func TestAMangledHoldReleasesNothing(t *testing.T) {
	w := newWorld("a")
	w.sub.Annotations[appsapi.AnnotationHold], w.templates["conf"] = "{", "v2"
	w.expectWrites(t)
	w.expectReason(t, appsapi.ReasonInvalid)
}

func TestHistoryKeepsTenChanges(t *testing.T) {
	w := newWorld("a")
	for i := range 14 {
		w.templates["conf"] = fmt.Sprint(i)
		w.settle()
	}
	if h := w.history(t, "a"); len(h) != 10 || h[0].Number != 6 || h[9].Revision != 15 || h[9].Cause != "a template changed" {
		t.Errorf("history = %+v", h)
	}
}
