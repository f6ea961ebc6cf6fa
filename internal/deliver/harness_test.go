package deliver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/deliver/plan"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

func TestMain(m *testing.M) { os.Exit(kube.Main(m)) }

// memoryHub is a Hub in memory. Its Descriptions are replaced, never changed.
type memoryHub struct {
	mu           sync.Mutex
	descriptions map[string]*appsapi.Description
	payloads     map[string][]byte
	statusWrites int
}

func (h *memoryHub) Descriptions(context.Context) ([]*appsapi.Description, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var all []*appsapi.Description
	for _, d := range h.descriptions {
		all = append(all, d)
	}
	return all, nil
}

func (h *memoryHub) Content(_ context.Context, d *appsapi.Description) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if text := h.payloads[d.Spec.Payload.Digest]; text != nil {
		return text, nil
	}
	return nil, errors.New("no such payload")
}

func (h *memoryHub) Archive(ctx context.Context, digest string) ([]byte, error) {
	return h.Content(ctx, &appsapi.Description{Spec: appsapi.DescriptionSpec{Payload: appsapi.Payload{Digest: digest}}})
}

func (h *memoryHub) WriteStatus(_ context.Context, d *appsapi.Description, status appsapi.DescriptionStatus) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.statusWrites++
	if current := h.descriptions[d.Name]; current != nil && current.UID == d.UID {
		current = current.DeepCopy()
		current.Status, h.descriptions[d.Name] = status, current
	}
	return nil
}

// interceptor may handle a write in place of the server, to which send passes it.
type interceptor func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// world is a hub, a Member and a namespace of their own on the shared API server.
type world struct {
	t         testing.TB
	namespace string
	config    *rest.Config
	admin     *discovery
	hub       *memoryHub
	member    *Member
	stop      func()

	mu        sync.Mutex
	writes    []string
	intercept interceptor
}

var worlds atomic.Int64

func newWorld(t testing.TB) *world {
	t.Helper()
	config := kube.Server(t, "member").Config
	admin, err := newClient(config)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{
		t: t, namespace: fmt.Sprintf("world-%d", worlds.Add(1)), config: config, admin: &discovery{client: admin},
		hub: &memoryHub{descriptions: map[string]*appsapi.Description{}, payloads: map[string][]byte{}},
	}
	w.check(admin.createNamespace(t.Context(), w.namespace, ""))
	w.start()
	t.Cleanup(func() { w.stop() })
	return w
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) start() {
	config := rest.CopyConfig(w.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method == http.MethodGet {
				return next.RoundTrip(request)
			}
			w.mu.Lock()
			_, path, _ := strings.Cut(request.URL.Path, "/v1/")
			path = strings.TrimPrefix(path, "namespaces/"+w.namespace+"/")
			if strings.Contains(path, plan.SystemNamespace+"/secrets") {
				path = "inventory"
			}
			w.writes = append(w.writes, request.Method+" "+path)
			intercept := w.intercept
			w.mu.Unlock()
			if intercept == nil {
				return next.RoundTrip(request)
			}
			return intercept(request, func() (*http.Response, error) { return next.RoundTrip(request) })
		})
	})
	member, err := NewMember(config, w.hub, logr.Discard())
	w.check(err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- member.Run(ctx) }()
	w.member, w.stop = member, sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			w.t.Error(err)
		}
	})
}

func (w *world) setInterceptor(intercept interceptor) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.intercept = intercept
}

// takeWrites returns the Member's write requests since the last call.
func (w *world) takeWrites() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	writes := w.writes
	w.writes = nil
	return writes
}

func (w *world) wantWrites(want ...string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.takeWrites()); diff != "" {
		w.t.Fatalf("writes (-want +got):\n%s", diff)
	}
}

// parse reads YAML in which NS stands for the world's namespace.
func (w *world) parse(text string) *unstructured.Unstructured {
	w.t.Helper()
	value, err := yamljson.Parse([]byte(strings.ReplaceAll(text, "NS", w.namespace)))
	w.check(err)
	return &unstructured.Unstructured{Object: value.(map[string]any)}
}

func (w *world) subscription(name string) appsapi.SubscriptionRef {
	return appsapi.SubscriptionRef{Namespace: w.namespace, Name: name}
}

type edit func(*appsapi.DescriptionSpec)

func remove(spec *appsapi.DescriptionSpec) { spec.Remove = true }

// set creates or changes a Description.
func (w *world) set(name string, edits ...edit) {
	key := fleet.DescriptionName(w.subscription(name))
	w.hub.mu.Lock()
	d := w.hub.descriptions[key].DeepCopy()
	if d == nil {
		d = &appsapi.Description{ObjectMeta: metav1.ObjectMeta{Name: key, UID: uuid.NewUUID()}}
		d.Spec.Subscription = w.subscription(name)
	}
	for _, change := range edits {
		change(&d.Spec)
	}
	d.Generation++
	w.hub.descriptions[key] = d
	w.hub.mu.Unlock()
	w.member.Notify(key)
}

func (w *world) feed(texts ...string) edit {
	var objects [][]byte
	for _, text := range texts {
		encoded, err := json.Marshal(w.parse(text).Object)
		w.check(err)
		objects = append(objects, encoded)
	}
	return w.payload(objects)
}

func (w *world) payload(objects [][]byte) edit {
	text := content.EncodeObjects(objects)
	return func(spec *appsapi.DescriptionSpec) {
		spec.Payload.Digest = fleet.Digest(text)
		w.hub.payloads[spec.Payload.Digest] = text
	}
}

func (w *world) vanish(name string) {
	key := fleet.DescriptionName(w.subscription(name))
	w.hub.mu.Lock()
	delete(w.hub.descriptions, key)
	w.hub.mu.Unlock()
	w.member.Notify(key)
}

// await waits for a report on the current generation, with a reason (unless empty) and all the given words in its JSON.
func (w *world) await(name, reason string, words ...string) (status appsapi.DescriptionStatus) {
	w.t.Helper()
	testenv.Eventually(w.t, func() (err error) {
		status, err = w.reported(name, reason, words...)
		return err
	})
	return status
}

func (w *world) reported(name, reason string, words ...string) (appsapi.DescriptionStatus, error) {
	w.hub.mu.Lock()
	d := w.hub.descriptions[fleet.DescriptionName(w.subscription(name))]
	w.hub.mu.Unlock()
	encoded, err := json.Marshal(d.Status)
	w.check(err)
	lacks := func(word string) bool { return !strings.Contains(string(encoded), word) }
	if d.Status.ObservedGeneration != d.Generation || slices.ContainsFunc(words, lacks) ||
		reason != "" && meta.FindStatusCondition(d.Status.Conditions, appsapi.ConditionReady).Reason != reason {
		err = fmt.Errorf("%s: want %s %q at generation %d, got %s", name, reason, words, d.Generation, encoded)
	}
	return d.Status, err
}

func (w *world) deliver(name, reason string, edits ...edit) appsapi.DescriptionStatus {
	w.t.Helper()
	w.set(name, edits...)
	return w.await(name, reason)
}

// wantSettled checks that neither another pass nor a restart writes anything.
func (w *world) wantSettled(names ...string) {
	w.t.Helper()
	w.takeWrites()
	for _, restart := range []bool{false, true} {
		if restart {
			w.stop()
			w.start()
		}
		for _, name := range names {
			w.deliver(name, "")
		}
	}
	w.wantWrites()
}

// resource addresses, as an administrator, the object that text describes.
func (w *world) resource(text string) (dynamic.ResourceInterface, *unstructured.Unstructured) {
	w.t.Helper()
	object := w.parse(text)
	var k kind
	testenv.Eventually(w.t, func() (err error) {
		k, err = w.admin.find(w.t.Context(), object.GroupVersionKind())
		return err
	})
	return w.admin.client.resource(k, plan.Scope(appsapi.ObjectRef{Namespace: object.GetNamespace()}, k.namespaced).Namespace), object
}

func (w *world) create(text string) types.UID {
	w.t.Helper()
	resource, object := w.resource(text)
	created, err := resource.Create(w.t.Context(), object, metav1.CreateOptions{FieldManager: "somebody"})
	w.check(err)
	return created.GetUID()
}

func (w *world) patch(text, patch string, subresource ...string) {
	w.t.Helper()
	resource, object := w.resource(text)
	patchType := types.MergePatchType
	if strings.HasPrefix(patch, "[") {
		patchType = types.JSONPatchType
	}
	_, err := resource.Patch(w.t.Context(), object.GetName(), patchType, []byte(patch), metav1.PatchOptions{FieldManager: "somebody"}, subresource...)
	w.check(err)
}

func (w *world) delete(text string) {
	w.t.Helper()
	resource, object := w.resource(text)
	background := metav1.DeletePropagationBackground
	w.check(resource.Delete(w.t.Context(), object.GetName(), metav1.DeleteOptions{PropagationPolicy: &background}))
}

// field prints the value at a dotted path, "<nil>" if there is none, and "absent" if there is no object.
func (w *world) field(text, path string) string {
	w.t.Helper()
	resource, object := w.resource(text)
	live, err := resource.Get(w.t.Context(), object.GetName(), metav1.GetOptions{})
	if missing(err).Name != "" {
		return "absent"
	}
	w.check(err)
	value, _, _ := unstructured.NestedFieldNoCopy(live.Object, strings.SplitN(path, ".", 3)...)
	return fmt.Sprint(value)
}

const (
	uidField   = "metadata.uid"
	ownerField = "metadata.annotations." + plan.AnnotationOwner
)

func (w *world) want(text, path string, want any) {
	w.t.Helper()
	if got := w.field(text, path); got != fmt.Sprint(want) {
		w.t.Fatalf("%s of %s is %s, want %v", path, w.parse(text).GetName(), got, want)
	}
}

func (w *world) wantSoon(text, path string, want any) {
	w.t.Helper()
	testenv.Eventually(w.t, func() error {
		if got := w.field(text, path); got != fmt.Sprint(want) {
			return fmt.Errorf("%s of %s is %s, want %v", path, w.parse(text).GetName(), got, want)
		}
		return nil
	})
}
