package loop

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// The informers never start here: the test is what keeps the cache, and so decides how far it lags.
func TestSettleWaitsForTheCache(t *testing.T) {
	before := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "1", ResourceVersion: "8"}}
	touched, after := before.DeepCopy(), before.DeepCopy()
	touched.ResourceVersion = "9"
	after.ResourceVersion, after.Spec.NodeName, after.DeletionTimestamp = "10", "n1", &metav1.Time{Time: time.Now()}
	bind := func(ctx context.Context, l *Loop) error { return l.Bind(ctx, before, "n1") }
	for name, c := range map[string]struct {
		write  func(context.Context, *Loop) error
		answer error
	}{
		"binding":                      {bind, nil},
		"binding whose answer is lost": {bind, errors.New("connection reset")},
		"status":                       {func(ctx context.Context, l *Loop) error { return l.SetPodStatus(ctx, before, &before.Status) }, nil},
		"deletion":                     {func(ctx context.Context, l *Loop) error { return l.DeletePod(ctx, before, false) }, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			client := &fake.Clientset{}
			client.AddReactor("*", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
				if action.GetVerb() == "get" {
					return true, after, nil
				}
				return true, after, c.answer
			})
			l := New("test", client, informers.NewSharedInformerFactory(client, 0))
			if err := c.write(t.Context(), l); !errors.Is(err, c.answer) {
				t.Fatalf("%s: %v", name, err)
			}
			show := func(pod *corev1.Pod) {
				if err := l.pods.GetStore().Update(pod); err != nil {
					t.Fatal(err)
				}
				l.notice(watch{keyOf: func(any) string { return "" }}, pod)
				synctest.Wait()
			}
			show(before)
			settled := make(chan error, 1)
			go func() { settled <- l.Settle(t.Context()) }()
			if show(touched); len(settled) > 0 {
				t.Fatalf("%s: settled on a version from before the write", name)
			}
			if show(after); len(settled) == 0 || <-settled != nil {
				t.Fatalf("%s: did not settle on the version that has the write", name)
			}
		})
	}
}

func TestEachStopsOnlyWhenOutdated(t *testing.T) {
	refused, conflict := errors.New("refused"), apierrors.NewConflict(corev1.Resource("pods"), "web", nil)
	var seen []error
	err := Each([]error{refused, nil, conflict, nil}, func(err error) error {
		seen = append(seen, err)
		return err
	})
	if !slices.Equal(seen, []error{refused, nil, conflict}) || !errors.Is(err, refused) {
		t.Errorf("went through %v, and returned %v", seen, err)
	}
}
