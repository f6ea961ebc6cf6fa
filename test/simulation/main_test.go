// Package simulation_test plays the samples of docs/simulation.md against the simulated scheduler and nodes.
package simulation_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/cli"
	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/sandbox/admission"
	"github.com/atoll-fleet/atoll/internal/sandbox/metrics"
	"github.com/atoll-fleet/atoll/internal/sandbox/nodes"
	"github.com/atoll-fleet/atoll/internal/sandbox/scheduler"
	"github.com/atoll-fleet/atoll/internal/sandbox/sim"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
)

// server is one cluster, so the tests take turns.
var server *embedded.Server

func TestMain(m *testing.M) {
	// The first command sets the libraries' global logger, which is only safe before the server runs.
	cli.Main([]string{"atoll", "help"}, nil, io.Discard, io.Discard)
	var err error
	if server, err = embedded.Run(apiserver.Config{
		Resources: append(builtin.Member(), metrics.Resources()...),
		Admission: []func(*apiserver.Env) (k8sadmission.Interface, error){admission.New},
	}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if err := server.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// lab is the cluster with the nodes of lab.yaml, and a scheduler and nodes of the test's own.
type lab struct {
	*testing.T
	client client.Client
	stop   func()

	mu sync.Mutex
	// writes are the controllers' requests other than reads and Events, such as "PUT pods/web/status".
	writes []string
}

func newLab(t *testing.T) *lab {
	l := &lab{T: t}
	var err error
	l.client, err = client.New(server.Config, client.Options{})
	l.must(err)
	l.client = client.WithFieldValidation(client.NewNamespacedClient(l.client, metav1.NamespaceDefault), metav1.FieldValidationStrict)
	l.apply("lab.yaml")
	l.start()
	t.Cleanup(func() {
		l.stop()
		for _, kind := range []client.Object{&corev1.Pod{}, &corev1.Node{}} {
			l.must(l.client.DeleteAllOf(context.Background(), kind, client.GracePeriodSeconds(0)))
		}
	})
	// Pods would find no room on a node that is not set up yet. The restart makes sure that the caches show both.
	testenv.Eventually(t, func() error {
		return differ([]int{1, 1}, []int{len(read(l, nodeNamed("lab-1")).Status.Addresses), len(read(l, nodeNamed("lab-2")).Status.Addresses)})
	})
	l.stop()
	l.start()
	return l
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

type recorder struct {
	*lab
	next http.RoundTripper
}

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/events") {
		r.mu.Lock()
		r.writes = append(r.writes, request.Method+" "+strings.TrimPrefix(strings.TrimPrefix(request.URL.Path, "/api/v1/"), "namespaces/default/"))
		r.mu.Unlock()
	}
	return r.next.RoundTrip(request)
}

// start runs the controllers with empty caches, as a restart does.
func (l *lab) start() {
	config := server.Loopback()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recorder{l, next} })
	clientset := kubernetes.NewForConfigOrDie(config)
	factory := informers.NewSharedInformerFactory(clientset, 0)
	ctx, cancel := context.WithCancel(context.Background())
	var running errgroup.Group
	running.Go(func() error { return scheduler.Run(ctx, clientset, factory) })
	running.Go(func() error { return nodes.Run(ctx, clientset, factory) })
	l.stop = func() {
		cancel()
		l.must(running.Wait())
		factory.Shutdown()
	}
}

// writesTo returns the controllers' writes whose path has the text.
func (l *lab) writesTo(text string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.writes), func(write string) bool { return !strings.Contains(write, text) })
}

func (l *lab) apply(sample string) {
	l.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(l), "docs", "samples", "simulation", sample))
	l.must(err)
	l.create(string(text))
}

// create leaves alone what exists, as the classes do after the first test.
func (l *lab) create(text string) {
	l.Helper()
	for documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return
		}
		object := &unstructured.Unstructured{}
		l.must(errors.Join(err, yaml.Unmarshal(document, &object.Object)))
		l.must(client.IgnoreAlreadyExists(l.client.Create(l.Context(), object)))
	}
}

func podNamed(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func nodeNamed(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func read[T client.Object](l *lab, object T) T {
	l.Helper()
	l.must(l.client.Get(l.Context(), client.ObjectKeyFromObject(object), object))
	return object
}

func (l *lab) annotate(object client.Object, name, value string) {
	l.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, name, value)
	l.must(l.client.Patch(l.Context(), object, client.RawPatch(client.Merge.Type(), patch)))
}

func (l *lab) delete(object client.Object) {
	l.Helper()
	l.must(l.client.Delete(l.Context(), object))
}

// release lets a pod that is slow to stop go.
func (l *lab) release(name string) { l.annotate(podNamed(name), sim.TerminateAfter, "0s") }

func describe(pod *corev1.Pod) string {
	switch {
	case pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != "":
		return "nominated to " + pod.Status.NominatedNodeName
	case pod.Spec.NodeName == "":
		return pods.Condition(&pod.Status, corev1.PodScheduled).Reason
	case pod.DeletionTimestamp != nil:
		return "terminating " + pods.Condition(&pod.Status, corev1.DisruptionTarget).Reason
	case pod.Status.Reason != "":
		return pod.Status.Reason
	case pods.Condition(&pod.Status, corev1.PodReady).Status == corev1.ConditionTrue:
		return "ready on " + pod.Spec.NodeName
	case len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Waiting != nil:
		return pod.Status.ContainerStatuses[0].State.Waiting.Reason
	}
	return string(pod.Status.Phase)
}

// states has every pod, by name.
type states map[string]string

func (l *lab) await(want states) {
	l.Helper()
	testenv.Eventually(l, func() error {
		var list corev1.PodList
		l.must(l.client.List(l.Context(), &list))
		got := states{}
		for i := range list.Items {
			got[list.Items[i].Name] = describe(&list.Items[i])
		}
		return differ(want, got)
	})
}

func differ(want, got any) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return errors.New("(-want +got)\n" + diff)
	}
	return nil
}

func (l *lab) awaitEvent(about client.Object, kind, reason, text string) {
	l.Helper()
	testenv.Eventually(l, func() error {
		var list corev1.EventList
		l.must(l.client.List(l.Context(), &list, client.MatchingFields{"involvedObject.uid": string(about.GetUID())}))
		var others []string
		for _, e := range list.Items {
			if e.Type == kind && e.Reason == reason && strings.Contains(e.Message, text) {
				return nil
			}
			others = append(others, e.Reason+": "+e.Message)
		}
		return fmt.Errorf("%s has no %s Event %s with %q, only %q", about.GetName(), kind, reason, text, others)
	})
}
