package deliver

import (
	"net/http"
	"testing"

	"k8s.io/client-go/rest"
)

func TestAWatchThatLagsLendsNoHealthToNewContent(t *testing.T) {
	w := newWorld(t)
	old := deployment("web", "web:1", 2)
	w.deliver("app", progressing, w.feed(old))
	w.patch(old, `{"status":{"observedGeneration":1,"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2,
		"conditions":[{"type":"Available","status":"True"},{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}}`, "status")
	w.await("app", ready)

	// The next Member lists the healthy Deployment, and hears nothing after that.
	w.stop()
	w.config = rest.CopyConfig(w.config)
	w.config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.URL.Query().Has("watch") {
				<-request.Context().Done()
			}
			return next.RoundTrip(request)
		})
	})
	w.start()
	w.deliver("app", ready)

	// A change of replicas alone leaves the fingerprint as the watch has it, and an autoscaler excuses the count.
	for _, changed := range [][]string{
		{deployment("web", "web:1", 5)},
		{deployment("web", "web:1", 5), autoscaler("apps/v1", "Deployment", "web")},
		{deployment("web", "web:2", 2)},
	} {
		// The first pass writes. The second has nothing to write, and consults the watch.
		for range 2 {
			if status := w.deliver("app", "", w.feed(changed...)); len(status.Unready) == 0 {
				t.Errorf("%s was reported with the health of what came before: %+v", changed[0], status)
			}
		}
	}
}
