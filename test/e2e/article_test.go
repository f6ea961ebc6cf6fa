package e2e

import (
	"path/filepath"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestPublishedLocalizationsWorkUnchanged(t *testing.T) {
	examples := testenv.Shared(t, "articles/examples")
	nginx := testenv.Shared(t, "clusternet/examples/replication-scheduling/nginx-deployment.yaml")
	f := rig.Shared(t)
	member := f.Rejoin(t, f.Members[2], func(c *rig.Cluster) { c.Namespace = "clusternet-5l82l" })
	a := appIn(t, "foo")
	a.atoll("subscribe", "nginx", "-f", nginx)
	a.await("nginx")
	live := a.in(member, "Deployment/my-nginx")

	for _, labelFile := range []string{"label-json.yaml", "label-yaml.yaml"} {
		var files []string
		for _, name := range []string{labelFile, "image-replicas.yaml", "sidecar.yaml"} {
			files = append(files, "-f", filepath.Join(examples, name))
		}
		a.atoll(append([]string{"apply"}, files...)...)
		a.sub("nginx").says(stateOf(member, "pending"), "demo-label", "demo-image-replicas", "demo-sidecar")
		live.has(images, "nginx:1.14.2")

		a.atoll("sync", "nginx")
		a.await("nginx")
		live.has(label("deployed-in-cluster"), "clusternet-5l82l")
		live.has(label("clusternet-app"), "multi-cluster-nginx")
		live.has("{.metadata.annotations.foo}", "bar")
		live.has(replicas, "3")
		live.has(images, "nginx:1.14.0-alpine redis:6.2.5")
		a.in(a.one, "Deployment/my-nginx").has(images+label("deployed-in-cluster"), "nginx:1.14.2")

		a.atoll(append([]string{"delete"}, files...)...)
		a.atoll("sync", "nginx")
		a.await("nginx")
		live.has(images+label("deployed-in-cluster")+"{.metadata.annotations.foo}", "nginx:1.14.2")
	}

	// One of those patches replaced all annotations, which must not have cost Atoll its ownership.
	a.unsubscribe("nginx")
	live.isAbsent()
}
