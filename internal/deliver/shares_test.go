package deliver

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

const countField = "spec.replicas"

// share gives the Description one share, of the object that text describes.
func (w *world) share(text, path string, replicas int32, victims ...string) edit {
	ref, err := fleet.RefOf(w.parse(text).Object)
	w.check(err)
	return func(spec *appsapi.DescriptionSpec) {
		spec.Shares = []appsapi.Share{{ObjectRef: ref, Path: path, Replicas: replicas, Victims: victims}}
	}
}

func whole(spec *appsapi.DescriptionSpec) { spec.Shares = nil }

func (w *world) wantReadyShare(status appsapi.DescriptionStatus, want int32) {
	w.t.Helper()
	if len(status.Shares) != 1 || status.Shares[0].ReadyReplicas != want {
		w.t.Fatalf("status.shares is %+v, want %d ready", status.Shares, want)
	}
}

func TestTheFullCountIsNeverSent(t *testing.T) {
	w := newWorld(t)
	w.setInterceptor(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if body, err := request.GetBody(); err == nil {
			if text, _ := io.ReadAll(body); bytes.Contains(text, []byte(`"replicas":77`)) {
				t.Errorf("%s %s sent %s", request.Method, request.URL.Path, text)
			}
		}
		return send()
	})
	web := annotated(deployment("web", "web:1", 77), appsapi.AnnotationRecreate, "true")
	uid := w.create(web)
	w.deliver("app", progressing, w.feed(web), w.share(web, "/spec/replicas", 3), func(spec *appsapi.DescriptionSpec) {
		spec.Adopt, spec.IgnoreFields = true, []string{"/spec/replicas"}
	})
	w.want(web, uidField, uid)
	w.want(web, countField, 3)

	w.patch(web, `{"spec":{"replicas":77}}`, "scale")
	w.wantSoon(web, countField, 3)
	w.delete(web)
	w.wantSoon(web, countField, 3)
	w.deliver("app", progressing, w.feed(with(web, "app: web", "app: other")))
	w.want(web, "spec.selector", "map[matchLabels:map[app:other]]")
	w.want(web, countField, 3)
	w.deliver("app", progressing, w.share(web, "/spec/replicas", 0), func(spec *appsapi.DescriptionSpec) { spec.IgnoreFields = []string{"/spec"} })
	w.want(web, countField, 0)
	w.wantSettled("app")
}

func TestAChangeOfSharesAppliesOnlyThatWorkload(t *testing.T) {
	w := newWorld(t)
	web := deployment("web", "web:1", 9)
	w.deliver("app", progressing, w.feed(web, deployment("other", "web:1", 1), configMap("settings", "a")))
	for _, step := range []struct {
		change edit
		want   int
	}{{w.share(web, "/spec/replicas", 4), 4}, {w.share(web, "/spec/replicas", 2), 2}, {whole, 9}, {w.share(web, "/spec/replicas", 0), 0}} {
		w.takeWrites()
		w.deliver("app", progressing, step.change)
		w.want(web, countField, step.want)
		w.wantWrites("PUT inventory", "PATCH deployments/web", "PUT inventory")
	}
}

func TestReadyReplicasOfAShare(t *testing.T) {
	w := newWorld(t)
	web := deployment("web", "web:1", 9)
	w.wantReadyShare(w.deliver("app", progressing, w.feed(web), w.share(web, "/spec/replicas", 4)), 0)
	w.patch(web, `{"status":{"replicas":4,"readyReplicas":3}}`, "status")
	w.wantReadyShare(w.await("app", progressing, `"readyReplicas":3`), 3)
	w.wantReadyShare(w.deliver("app", progressing, w.share(web, "/spec/replicas", 2)), 2)
	w.wantReadyShare(w.deliver("app", appsapi.ReasonSuspended, func(spec *appsapi.DescriptionSpec) { spec.Suspend = true }), 0)

	w.wantReadyShare(w.deliver("custom", ready, w.feed(definition("Namespaced"), widget), w.share(widget, "/spec/shards", 5)), 5)
	w.want(widget, "spec.shards", 5)
	w.set("custom", w.share(widget, "/spec/replicas", 2))
	w.await("custom", appsapi.ReasonDeliveryFailed, plan.ReasonIndivisible)
	w.want(widget, "spec.shards", 5)
}

func TestADividedWorkloadYieldsToAnAutoscaler(t *testing.T) {
	w := newWorld(t)
	web, scaler := deployment("web", "web:1", 9), autoscaler("apps/v1", "Deployment", "web")
	w.deliver("app", progressing, w.feed(web), w.share(web, "/spec/replicas", 3))
	w.create(scaler)
	w.await("app", appsapi.ReasonDeliveryFailed, plan.ReasonAutoscaled, "delete the autoscaler")
	w.patch(web, `{"spec":{"replicas":7}}`, "scale")
	w.await("app", appsapi.ReasonDeliveryFailed, `"replicas":7`)
	w.wantSettled("app")
	w.delete(scaler)
	w.await("app", progressing)
	w.want(web, countField, 3)
}

func TestADividedWorkloadIsNotShared(t *testing.T) {
	for name, divided := range map[string][]string{"the owner's": {"first"}, "the other's": {"second"}, "both": {"first", "second"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			web := deployment("web", "web:1", 3)
			for _, subscription := range []string{"first", "second"} {
				edits := []edit{w.feed(web)}
				if slices.Contains(divided, subscription) {
					edits = append(edits, w.share(web, "/spec/replicas", 3))
				}
				w.deliver(subscription, "", edits...)
			}
			w.patch(web, `{"status":{"replicas":3,"readyReplicas":3}}`, "status")
			w.await("first", progressing, `"readyReplicas":3`)
			for _, share := range w.await("second", appsapi.ReasonDeliveryFailed, "cannot be shared", `"readyReplicas":3`).Shares {
				if share.ReadyReplicas != 0 {
					t.Errorf("another Subscription's replicas count towards a share: %+v", share)
				}
			}
		})
	}
}

func TestVictimsAreMarkedBeforeTheCountFalls(t *testing.T) {
	const costField, formerField = "metadata.annotations." + corev1.PodDeletionCost, "metadata.annotations." + plan.AnnotationFormerCost
	w := newWorld(t)
	web := deployment("web", "web:1", 9)
	w.deliver("app", progressing, w.feed(web), w.share(web, "/spec/replicas", 4))
	owned := func(text, kind, name, uid string) string {
		return strings.Replace(text, "metadata: {", fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, uid: %q, controller: true}], ", kind, name, uid), 1)
	}
	set := func(name string) string { return with(deployment(name, "web:1", 4), "Deployment", "ReplicaSet") }
	ours := w.create(owned(set("web-1"), "Deployment", "web", w.field(web, uidField)))
	theirs := w.create(set("stranger"))
	pod := func(name string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: NS}, spec: {containers: [{name: web, image: web}]}}`, name)
	}
	w.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: NS}}`)
	w.create(owned(pod("plain"), "ReplicaSet", "web-1", string(ours)))
	w.create(owned(annotated(pod("costly"), corev1.PodDeletionCost, "7"), "ReplicaSet", "web-1", string(ours)))
	w.create(owned(pod("foreign"), "ReplicaSet", "stranger", string(theirs)))

	w.takeWrites()
	w.set("app", w.share(web, "/spec/replicas", 2, "plain", "gone", "foreign", "costly"))
	w.wantSoon(web, countField, 2)
	w.await("app", progressing, `"replicas":2`)
	w.wantWrites("PUT inventory", "PUT inventory", "PATCH pods/plain", "PATCH pods/costly", "PATCH deployments/web", "PUT inventory")
	w.want(pod("plain"), costField, plan.LowestCost)
	w.want(pod("costly"), costField, plan.LowestCost)
	w.wantSettled("app")

	w.deliver("app", progressing, w.share(web, "/spec/replicas", 2, "plain"))
	w.want(pod("plain"), costField, plan.LowestCost)
	w.want(pod("costly"), costField, 7)
	w.want(pod("costly"), formerField, nil)
	w.deliver("app", appsapi.ReasonRemoved, remove, func(spec *appsapi.DescriptionSpec) { spec.PreserveOnDeletion = true })
	w.want(pod("plain"), "metadata.annotations", nil)
}
