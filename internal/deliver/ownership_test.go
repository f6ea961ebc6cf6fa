package deliver

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func adopt(spec *appsapi.DescriptionSpec) { spec.Adopt = true }

func TestStrangersObjects(t *testing.T) {
	w := newWorld(t)
	theirs, ours := configMap("a", "theirs"), configMap("a", "ours")
	uid := w.create(theirs)
	w.set("app", w.feed(ours))
	w.await("app", failed, plan.ReasonNotOwned)
	w.wantSettled("app")
	w.deliver("app", removed, remove)
	w.want(theirs, "data.key", "theirs")

	w.deliver("adopter", ready, w.feed(ours), adopt)
	w.want(ours, "data.key", "ours")
	w.want(ours, uidField, uid)
	w.deliver("adopter", removed, remove)
	w.want(ours, uidField, "absent")
}

func TestStrangerWinsARace(t *testing.T) {
	theirs, ours := configMap("a", "theirs"), configMap("a", "ours")
	t.Run("with the creation", func(t *testing.T) {
		w := newWorld(t)
		w.before(http.MethodPatch, "a", func() { w.create(theirs) })
		w.set("app", w.feed(ours))
		w.await("app", failed, plan.ReasonNotOwned)
		w.want(theirs, "data.key", "theirs")
	})
	t.Run("with the deletion", func(t *testing.T) {
		w := newWorld(t)
		w.deliver("app", ready, w.feed(ours))
		w.before(http.MethodDelete, "a", func() {
			w.delete(ours)
			w.create(annotated(theirs, plan.AnnotationOwner, "NS/app"))
		})
		w.deliver("app", removed, remove)
		w.want(theirs, "data.key", "theirs")
	})
	t.Run("to keep the object", func(t *testing.T) {
		w := newWorld(t)
		w.deliver("app", ready, w.feed(ours))
		w.before(http.MethodDelete, "a", func() { w.patch(ours, `{"metadata":{"annotations":{"apps.clusternet.io/prune":"false"}}}`) })
		w.deliver("app", removed, remove)
		w.want(ours, "data.key", "ours")
	})
}

func TestExistingNamespaceIsOnlyUsed(t *testing.T) {
	w := newWorld(t)
	w.set("app", w.feed(annotated(namespace("NS"), appsapi.AnnotationPrune, "true")), adopt)
	w.await("app", ready, "without its template's labels")
	w.wantSettled("app")
	w.deliver("app", removed, remove)
	w.want(namespace("NS"), ownerField, nil)
	w.want(namespace("NS"), "status.phase", "Active")
}

func TestSharing(t *testing.T) {
	w := newWorld(t)
	first, second := configMap("a", "first"), configMap("a", "second")
	w.deliver("one", ready, w.feed(first))
	w.deliver("two", ready, w.feed(first))
	w.deliver("three", ready, w.feed(first))
	uid := w.field(first, uidField)
	w.deliver("three", removed, remove)
	w.want(first, uidField, uid)

	w.set("two", w.feed(second), adopt)
	w.await("two", failed, plan.ReasonClash, w.subscription("one").String())
	w.wantSettled("two", "one")
	w.delete(first)
	w.await("one", ready, "lastDrift")
	w.want(first, "data.key", "first")
	uid = w.field(first, uidField)

	w.deliver("one", removed, remove)
	w.await("two", ready)
	w.want(first, "data.key", "second")
	w.want(first, uidField, uid)
	w.deliver("two", removed, remove)
	w.want(first, uidField, "absent")
}

func TestSharersComeAndGoTogether(t *testing.T) {
	w := newWorld(t)
	names := []string{"a", "b", "c", "d"}
	var objects []string
	for i := range 10 {
		objects = append(objects, configMap(fmt.Sprint("shared-", i), "1"))
	}
	for _, step := range []struct {
		change edit
		reason string
	}{{w.feed(objects...), ready}, {remove, removed}} {
		for _, name := range names {
			w.set(name, step.change)
		}
		for _, name := range names {
			w.await(name, step.reason)
		}
		w.wantSettled(names...)
	}
	for _, object := range objects {
		w.want(object, uidField, "absent")
	}
}

func TestSuspendedSharerKeepsTheObject(t *testing.T) {
	w := newWorld(t)
	config := configMap("a", "1")
	w.deliver("one", ready, w.feed(config))
	w.deliver("two", appsapi.ReasonSuspended, w.feed(config), func(spec *appsapi.DescriptionSpec) { spec.Suspend = true })
	w.deliver("one", removed, remove)
	w.want(config, ownerField, w.subscription("two"))
	w.deliver("two", removed, remove, func(spec *appsapi.DescriptionSpec) { spec.Suspend = false })
	w.want(config, uidField, "absent")
}

func TestMoveKeepsTheUID(t *testing.T) {
	w := newWorld(t)
	config := configMap("a", "1")
	w.deliver("old", ready, w.feed(config))
	uid := w.field(config, uidField)
	w.set("old", remove, func(spec *appsapi.DescriptionSpec) {
		spec.Retain = []appsapi.ObjectRef{{Kind: "ConfigMap", Namespace: w.namespace, Name: "a"}}
	})
	w.await("old", appsapi.ReasonRemoving, "next owner")
	w.deliver("new", ready, w.feed(configMap("a", "2")))
	w.deliver("old", removed, func(spec *appsapi.DescriptionSpec) { spec.Retain = nil })
	w.want(config, uidField, uid)
	w.want(config, "data.key", 2)
}

func TestVanishedDescription(t *testing.T) {
	w := newWorld(t)
	a, b, c := configMap("a", "1"), configMap("b", "1"), configMap("c", "1")
	w.deliver("app", ready, w.feed(a, b, c))
	w.deliver("other", failed, w.feed(configMap("c", "2")))
	w.vanish("app")
	w.await("other", ready)
	w.want(b, "data.key", 1)
	uid := w.field(a, uidField)

	w.deliver("app", ready, w.feed(a))
	w.want(a, uidField, uid)
	w.want(b, uidField, "absent")
	w.want(c, "data.key", 2)
}

func TestKeptObjects(t *testing.T) {
	w := newWorld(t)
	byTemplate, byHand := annotated(configMap("by-template", "1"), appsapi.AnnotationPrune, "false"), configMap("by-hand", "1")
	all := w.feed(namespace("NS-own"), claim, byTemplate, byHand, configMap("ordinary", "1"))
	w.deliver("app", progressing, all)
	w.patch(byHand, `{"metadata":{"annotations":{"apps.clusternet.io/prune":"false"}}}`)
	uid := w.field(claim, uidField)
	want := []appsapi.ObjectRef{
		{Kind: "ConfigMap", Namespace: w.namespace, Name: "by-hand"}, {Kind: "ConfigMap", Namespace: w.namespace, Name: "by-template"},
		{Kind: "Namespace", Name: w.namespace + "-own"}, {Kind: "PersistentVolumeClaim", Namespace: w.namespace, Name: "data"},
	}
	if diff := cmp.Diff(want, w.deliver("app", ready, w.feed()).Kept); diff != "" {
		t.Errorf("kept (-want +got):\n%s", diff)
	}
	w.wantSettled("app")
	w.delete(byHand)
	w.await("app", ready, `"keptObjects":3`)

	if status := w.deliver("app", progressing, all); status.KeptObjects != 0 {
		t.Errorf("still kept when fed again: %v", status.Kept)
	}
	w.set("app", remove, func(spec *appsapi.DescriptionSpec) { spec.PreserveOnDeletion = true })
	w.await("app", removed, `"keptObjects":5`)
	w.deliver("successor", progressing, all)
	w.want(claim, uidField, uid)
	w.want(claim, ownerField, w.subscription("successor"))
}

func TestNamespaceIsDeletedOnlyWhenNothingNeedsIt(t *testing.T) {
	own := annotated(namespace("NS-own"), appsapi.AnnotationPrune, "true")
	inside := func(object string) string { return with(object, "NS", "NS-own") }
	for name, test := range map[string]struct {
		occupy func(*world)
		phase  string
	}{
		"empty":                {func(*world) {}, "Terminating"},
		"another Subscription": {func(w *world) { w.deliver("tenant", ready, w.feed(inside(configMap("a", "1")))) }, "Active"},
		"a kept claim":         {func(w *world) { w.deliver("app", progressing, w.feed(own, inside(claim))) }, "Active"},
		"a claim that a removed Subscription left": {func(w *world) {
			w.deliver("tenant", progressing, w.feed(inside(claim)))
			w.deliver("tenant", removed, remove)
		}, "Active"},
		"a Subscription whose Description vanished": {func(w *world) {
			w.deliver("tenant", ready, w.feed(inside(configMap("a", "1"))))
			w.vanish("tenant")
		}, "Active"},
		"a removed Subscription that left nothing": {func(w *world) {
			w.deliver("tenant", ready, w.feed(inside(configMap("a", "1"))))
			w.deliver("tenant", removed, remove)
		}, "Terminating"},
		"the hub": {func(w *world) {
			kube.InstallCRDs(w.t, kube.Server(w.t, "member"))
			w.create(inside(`{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: a, namespace: NS}, spec: {syncMode: Push}}`))
		}, "Active"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deliver("app", ready, w.feed(own))
			test.occupy(w)
			w.set("app", remove)
			if test.phase == "Active" {
				w.await("app", "")
				w.want(own, "status.phase", test.phase)
				w.await("app", removed, "kept Namespace")
			} else {
				w.await("app", appsapi.ReasonRemoving, "finalizer kubernetes")
			}
			w.want(own, "status.phase", test.phase)
		})
	}
}

func TestWorkloadOutlastsItsRejectedReplacement(t *testing.T) {
	w := newWorld(t)
	old := deployment("old", "web:1", 1)
	w.deliver("app", progressing, w.feed(old))
	w.set("app", w.feed(deployment("new", "", 1)))
	w.await("app", failed, "which may replace it")
	w.want(old, "spec.replicas", 1)
	w.deliver("app", progressing, w.feed(deployment("new", "web:2", 1)))
	w.want(old, uidField, "absent")
}
