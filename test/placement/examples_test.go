package placement

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

func TestClusternetsExamples(t *testing.T) {
	root := testenv.Shared(t, "clusternet/examples")
	s := parallel(t)
	// The examples' pods tolerate nothing, so these nodes are the only ones for them.
	for _, member := range s.Members {
		node := newNode(s.ns, 16)
		must(s, member.Client.Create(ctx, node))
		s.Cleanup(func() { must(s, member.Client.Delete(ctx, node)) })
	}
	// The first two members are one subgroup, in which the choice is the hub's.
	oneOfEach := func(group, other int32) []counts { return []counts{{group, 0, other}, {0, group, other}} }
	for _, example := range []struct {
		folder, subscription, namespace string
		want                            []counts
	}{
		{"static-dividing-scheduling", "subscription.yaml", "bar", []counts{{2, 4, 0}}},
		{"dynamic-dividing-scheduling", "subscription.yaml", "qux", []counts{{2, 2, 2}}},
		{"scheduling-group", "subscription-static-dividing.yaml", "qux", oneOfEach(4, 2)},
		{"scheduling-group", "subscription-dynamic-dividing.yaml", "qux", oneOfEach(3, 3)},
		{"scheduling-group", "subscription-replication.yaml", "qux", []counts{{6, 6, 6}}},
	} {
		t.Run(example.folder+"/"+example.subscription, func(t *testing.T) {
			folder := filepath.Join(root, example.folder)
			text, err := os.ReadFile(filepath.Join(folder, example.subscription))
			must(t, err)
			// The static example asks its reader to put in the IDs of two clusters.
			next := 0
			subscription := regexp.MustCompile(`[0-9a-f-]{36}`).ReplaceAllStringFunc(string(text), func(string) string {
				var system corev1.Namespace
				must(t, s.Members[next].Client.Get(ctx, client.ObjectKey{Name: "kube-system"}, &system))
				next++
				return string(system.UID)
			})
			atoll := func(args ...string) {
				command := s.Command(args...)
				command.Stdin = subscription
				command.Run(t)
			}
			pods := func(want ...counts) error {
				var got counts
				for _, c := range s.journal.present() {
					if _, ok := podOf(c, "nginx"); ok && c.object.GetNamespace() == example.namespace {
						got[slices.Index(s.Members, c.cluster)]++
					} else if _, ok := c.object.(*appsv1.Deployment); ok && c.object.GetNamespace() == example.namespace && want[0] == (counts{}) {
						return fmt.Errorf("%s still has the Deployment", c.cluster.Name)
					}
				}
				if !slices.Contains(want, got) {
					return fmt.Errorf("the members have %v pods, want one of %v", got, want)
				}
				return nil
			}
			defer func() {
				atoll("delete", "-f", "-")
				testenv.Eventually(t, func() error { return pods(counts{}) })
			}()
			atoll("apply", "-f", filepath.Join(folder, "nginx-deployment.yaml"), "-f", filepath.Join(folder, "nginx-svc.yaml"), "-f", "-",
				"--wait", "--timeout", testenv.Deadline.String())
			testenv.Eventually(t, func() error { return pods(example.want...) })
		})
	}
}
