package bench

import (
	"flag"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/scheme"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

var subscriptions = flag.Int("subscriptions", 400, "the number that BenchmarkPlacementRate creates; the sandbox has room for 900")

// BenchmarkPlacementRate creates Dynamic Subscriptions on a fresh 'atoll up --sandbox 3', eight at a time, each for a
// Deployment of one replica in one of 50 shapes. It counts from the first creation until watches have seen a share for
// every one: in its Placement, and in a Description. The hub's API, its etcd, delivery and the simulated members all
// run in that one process meanwhile. created/s is how fast the API took the Subscriptions, which bounds the others.
//
// Run it with: go test ./test/bench -run '^$' -bench PlacementRate -benchtime 3x
func BenchmarkPlacementRate(b *testing.B) {
	rig.Binary(b)
	spent := map[string]time.Duration{}
	for b.Loop() {
		dir := filepath.Join(b.TempDir(), "data")
		up := rig.Command{Args: []string{"up", "--data-dir", dir, "--sandbox", "3"}}.Start(b)
		b.Cleanup(up.Kill)
		hub := prepareForPlacing(b, filepath.Join(dir, "kubeconfig"))
		placed, described := whenAllHaveShares(b, hub, &appsapi.PlacementList{}), whenAllHaveShares(b, hub, &appsapi.DescriptionList{})

		start := time.Now()
		var creating errgroup.Group
		creating.SetLimit(8)
		for i := range *subscriptions {
			creating.Go(func() error { return hub.Create(b.Context(), dynamicSubscription(strconv.Itoa(i))) })
		}
		if err := creating.Wait(); err != nil {
			b.Fatal(err)
		}
		spent["created/s"] += time.Since(start)
		for unit, done := range map[string]<-chan time.Time{"placed/s": placed, "described/s": described} {
			select {
			case end := <-done:
				spent[unit] += end.Sub(start)
			case <-time.After(testenv.Deadline):
				b.Fatalf("not all were %s:\n%s", strings.TrimSuffix(unit, "/s"), up.LogTail())
			}
		}
		up.Kill()
	}
	for unit, total := range spent {
		b.ReportMetric(float64(b.N**subscriptions)/total.Seconds(), unit)
	}
	b.ReportMetric(0, "ns/op") // includes the start of the hub
}

// prepareForPlacing stores the templates, and has one Subscription placed so that the hub has read its members.
func prepareForPlacing(b *testing.B, kubeconfig string) client.WithWatch {
	b.Helper()
	var config *rest.Config
	testenv.Eventually(b, func() (err error) {
		config, err = clientcmd.BuildConfigFromFlags("", kubeconfig)
		return err
	})
	config.QPS = -1
	hub, err := client.NewWithWatch(config, client.Options{Scheme: scheme.Hub()})
	if err != nil {
		b.Fatal(err)
	}
	templates := smallDeployment("first", 1)
	for i := range *subscriptions {
		templates += smallDeployment(strconv.Itoa(i), 1+i%50)
	}
	rig.Command{Args: []string{"apply", "-f", "-"}, Stdin: templates, Kubeconfig: kubeconfig}.Run(b)
	if err := hub.Create(b.Context(), dynamicSubscription("first")); err != nil {
		b.Fatal(err)
	}
	rig.Command{Args: []string{"status", "app-first", "--wait"}, Kubeconfig: kubeconfig}.Run(b)
	return hub
}

func smallDeployment(suffix string, milliCPU int) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-%s, namespace: default}
spec:
  replicas: 1
  selector: {matchLabels: {app: app-%[1]s}}
  template:
    metadata: {labels: {app: app-%[1]s}}
    spec: {containers: [{name: main, image: "nginx:1.27", resources: {requests: {cpu: %dm}}}]}
`, suffix, milliCPU)
}

func dynamicSubscription(suffix string) *appsapi.Subscription {
	return &appsapi.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "app-" + suffix}, Spec: appsapi.SubscriptionSpec{
		Feeds:              []appsapi.Feed{{APIVersion: "apps/v1", Kind: "Deployment", Namespace: metav1.NamespaceDefault, Name: "app-" + suffix}},
		Subscribers:        []appsapi.Subscriber{{ClusterAffinity: &metav1.LabelSelector{}}},
		SchedulingStrategy: appsapi.Dividing,
		DividingScheduling: &appsapi.DividingScheduling{Type: appsapi.DynamicDividing},
	}}
}

// whenAllHaveShares reports when every Subscription, and the first one, has had its replica in an object of the list's kind.
func whenAllHaveShares(b *testing.B, hub client.WithWatch, list client.ObjectList) <-chan time.Time {
	b.Helper()
	watcher, err := hub.Watch(b.Context(), list, rig.FromCache())
	if err != nil {
		b.Fatal(err)
	}
	done := make(chan time.Time, 1)
	go func() {
		defer watcher.Stop()
		seen := map[string]bool{}
		for event := range watcher.ResultChan() {
			switch o := event.Object.(type) {
			case *appsapi.Placement:
				if len(o.Spec.Workloads) == 1 && o.Spec.Workloads[0].Unplaced == 0 {
					seen[o.Name] = true
				}
			case *appsapi.Description:
				if len(o.Spec.Shares) == 1 && o.Spec.Shares[0].Replicas == 1 {
					seen[o.Spec.Subscription.Name] = true
				}
			}
			if len(seen) > *subscriptions {
				done <- time.Now()
				return
			}
		}
	}()
	return done
}
