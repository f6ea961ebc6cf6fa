package observe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/atoll-fleet/atoll/internal/fit"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func TestMain(m *testing.M) { os.Exit(kube.Main(m)) }

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func pod(name, request string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{
		{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: cpu(request), Limits: cpu("4")}},
	}}}
}

// scene is an observer of a cluster with one node of 8 CPUs.
type scene struct {
	*testing.T
	*Observer
	admin   kubernetes.Interface
	changes atomic.Int64
	// deaf makes new watches hear nothing, and never end.
	deaf atomic.Bool
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func newScene(t *testing.T, user string) *scene {
	config := rest.CopyConfig(kube.Server(t, "member").Config)
	s := &scene{T: t, admin: kubernetes.NewForConfigOrDie(config)}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Status: corev1.NodeStatus{Allocatable: cpu("8")}}
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("100")
	if node, err := s.admin.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		s.must(node, err)
		node.Spec.Taints = nil
		s.must(s.admin.CoreV1().Nodes().Update(t.Context(), node, metav1.UpdateOptions{}))
	}
	s.must(nil, s.admin.CoreV1().Pods("default").DeleteCollection(t.Context(), metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}, metav1.ListOptions{}))

	config.Impersonate.UserName = user
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil && s.deaf.Load() && request.URL.Query().Has("watch") {
				body, writer := io.Pipe()
				context.AfterFunc(request.Context(), func() { writer.CloseWithError(request.Context().Err()) })
				err, response.Body = response.Body.Close(), body
			}
			return response, err
		})
	})
	var err error
	s.Observer, err = New(config, logr.Discard(), func() { s.changes.Add(1) })
	s.must(nil, err)
	return s
}

func (s *scene) must(_ any, err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) start() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.Observer.Run(s.Context())
	}()
	s.Cleanup(func() { <-done })
}

func (s *scene) create(p *corev1.Pod) *corev1.Pod {
	s.Helper()
	created, err := s.admin.CoreV1().Pods(p.Namespace).Create(s.Context(), p, metav1.CreateOptions{})
	s.must(nil, err)
	return created
}

func (s *scene) delete(name string) {
	s.Helper()
	s.must(nil, s.admin.CoreV1().Pods("default").Delete(s.Context(), name, *metav1.NewDeleteOptions(0)))
}

// room counts pods of one CPU.
func (s *scene) room() (int32, error) {
	shape := &fit.Shape{Digest: "one", Namespace: "default", Template: corev1.PodTemplateSpec{Spec: pod("", "1").Spec}}
	shape.Template.Spec.NodeName = ""
	answer, err := s.Answer(s.Context(), fit.Question{Ask: &fit.Ask{Shape: shape, Want: 100}})
	return answer.Room, err
}

func (s *scene) await(wantRoom int32, wantErr error) {
	s.Helper()
	testenv.Eventually(s.T, func() error {
		if room, err := s.room(); room != wantRoom || !errors.Is(err, wantErr) {
			return fmt.Errorf("got %v, want %v", []any{room, err}, []any{wantRoom, wantErr})
		}
		return nil
	})
}

func TestRoomFollowsTheCluster(t *testing.T) {
	s := newScene(t, "")
	first := s.create(pod("first", "3"))
	s.await(0, fit.ErrWarming)
	s.start()
	s.await(5, nil)

	before := s.changes.Load()
	s.create(pod("second", "1"))
	s.await(4, nil)
	watched, err := s.Capacity()
	s.must(nil, err)
	listed, err := Measure(t.Context(), kube.Server(t, "member").Config)
	s.must(nil, err)
	listed.Time = watched.Time
	if diff := cmp.Diff(watched, listed); diff != "" || listed.Requested.Cpu().Value() != 4 || listed.Limits.Cpu().Value() != 8 {
		t.Errorf("got %+v, which differs from the watched capacity by:\n%s", listed, diff)
	}

	first.Status.Phase = corev1.PodSucceeded
	s.must(s.admin.CoreV1().Pods("default").UpdateStatus(t.Context(), first, metav1.UpdateOptions{}))
	s.await(7, nil)
	s.delete("second")
	s.await(8, nil)
	if s.changes.Load() == before {
		t.Error("no change was reported")
	}

	cause := errors.New("no probe is answered")
	s.Doubt(cause)
	s.await(0, fit.ErrStale)
	if _, err := s.room(); !errors.Is(err, cause) {
		t.Errorf("got %v, which lacks its cause", err)
	}
	s.Doubt(nil)
	s.await(8, nil)
}

func TestASilentWatchIsNoticedAndMadeUpFor(t *testing.T) {
	s := newScene(t, "")
	s.pace = pace{watch: time.Second, grace: time.Second}
	s.create(pod("missed", "3"))
	s.deaf.Store(true)
	s.start()
	s.await(5, nil)
	s.delete("missed")
	s.await(0, fit.ErrStale)
	s.deaf.Store(false)
	s.await(8, nil)
}

func TestNothingOldIsAnsweredAfterAResync(t *testing.T) {
	s := newScene(t, "")
	s.deaf.Store(true)
	s.start()
	s.await(8, nil)
	s.create(pod("missed", "3"))
	s.Resync()
	if room, err := s.room(); room != 5 && !errors.Is(err, fit.ErrStale) {
		t.Errorf("got %d and %v", room, err)
	}
	s.await(5, nil)
}

func TestAForbiddenListIsExplained(t *testing.T) {
	s := newScene(t, "nobody")
	s.start()
	s.await(0, fit.ErrStale)
	if _, err := s.room(); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "allow Atoll's account to list and watch") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyWhatBearsOnRoomIsAChange(t *testing.T) {
	for name, test := range map[string]struct {
		edit    func(*corev1.Pod)
		changed bool
	}{
		"a new version": {func(p *corev1.Pod) { p.ResourceVersion = "9" }, false},
		"an annotation": {func(p *corev1.Pod) { p.Annotations = map[string]string{"note": "x"} }, false},
		"a password":    {func(p *corev1.Pod) { p.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "KEY", Value: "x"}} }, false},
		"a restart":     {func(p *corev1.Pod) { p.Status.ContainerStatuses = []corev1.ContainerStatus{{RestartCount: 1}} }, false},
		"a label":       {func(p *corev1.Pod) { p.Labels = map[string]string{"app": "x"} }, true},
		"a cost":        {func(p *corev1.Pod) { p.Annotations = map[string]string{corev1.PodDeletionCost: "1"} }, true},
		"a deletion":    {func(p *corev1.Pod) { p.DeletionTimestamp = ptr.To(metav1.Now()) }, true},
		"a resize": {func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{AllocatedResources: cpu("2")}}
		}, true},
		"readiness": {func(p *corev1.Pod) { p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady}} }, true},
	} {
		edited := pod("web", "1")
		test.edit(edited)
		if changed := !cmp.Equal(prune(pod("web", "1")), prune(edited)); changed != test.changed {
			t.Errorf("%s: changed is %t", name, changed)
		}
	}
}
