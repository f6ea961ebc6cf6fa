package lifecycle_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/lifecycle"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
)

const (
	configMap = "v1 ConfigMap"
	lease     = "coordination.k8s.io/v1 Lease"
	widget    = "example.com/v1 Widget"
	hold      = "example.com/hold"
)

// scene is a namespace of a test's own.
type scene struct {
	*testing.T
	*embedded.Server
	dynamic   dynamic.Interface
	namespace *item
}

type item struct {
	*unstructured.Unstructured
	client dynamic.ResourceInterface
}

func newScene(t *testing.T, server *embedded.Server) *scene {
	s := &scene{T: t, Server: server, dynamic: dynamic.NewForConfigOrDie(server.Config)}
	s.namespace = s.make("v1 Namespace")
	return s
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) make(kind string, owners ...*item) *item {
	s.Helper()
	o := &unstructured.Unstructured{}
	version, name, _ := strings.Cut(kind, " ")
	o.SetGroupVersionKind(schema.FromAPIVersionAndKind(version, name))
	o.SetGenerateName("test-")
	o.SetOwnerReferences(refsTo(owners...))
	if s.namespace != nil {
		o.SetNamespace(s.namespace.GetName())
	}
	return s.create(o)
}

func (s *scene) create(o *unstructured.Unstructured) *item {
	s.Helper()
	made := &item{client: s.dynamic.Resource(o.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(o.GetKind()) + "s")).Namespace(o.GetNamespace())}
	testenv.Eventually(s, func() (err error) { // a custom kind takes a moment to be served
		made.Unstructured, err = made.client.Create(s.Context(), o, metav1.CreateOptions{})
		return err
	})
	return made
}

func (s *scene) define(kind string) *item {
	crd := &unstructured.Unstructured{}
	s.must(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.example.com},
		spec: {group: example.com, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, kind, strings.ToLower(kind)), crd))
	return s.create(crd)
}

func refsTo(owners ...*item) (refs []metav1.OwnerReference) {
	for _, o := range owners {
		refs = append(refs, metav1.OwnerReference{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Name: o.GetName(), UID: o.GetUID(), BlockOwnerDeletion: new(true)})
	}
	return refs
}

func (s *scene) set(o *item, field string, value any) *item {
	s.Helper()
	patch, err := (&unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{field: value}}}).MarshalJSON()
	s.must(err)
	_, err = o.client.Patch(s.Context(), o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	s.must(err)
	return o
}

func (s *scene) delete(o *item, policy metav1.DeletionPropagation) {
	s.Helper()
	s.must(o.client.Delete(s.Context(), o.GetName(), metav1.DeleteOptions{PropagationPolicy: &policy}))
}

// await waits for each to be "gone", "deleting" or, say, "owned by 2".
func (s *scene) await(want string, items ...*item) {
	s.Helper()
	for _, o := range items {
		testenv.Eventually(s, func() error {
			live, err := o.client.Get(s.Context(), o.GetName(), metav1.GetOptions{})
			got := "gone"
			switch {
			case apierrors.IsNotFound(err):
			case err != nil:
				return err
			case live.GetDeletionTimestamp() != nil:
				got = "deleting"
			default:
				got = fmt.Sprint("owned by ", len(live.GetOwnerReferences()))
			}
			if got != want {
				return fmt.Errorf("%s %s is %s, want %s", o.GetKind(), o.GetName(), got, want)
			}
			return nil
		})
	}
}

func TestLifecycle(t *testing.T) {
	server := embedded.Start(t, apiserver.Config{})

	// What was deleted while no controller ran is caught up with.
	before, doomed := newScene(t, server), newScene(t, server)
	owner := before.make(configMap)
	dependent, content := before.make(configMap, owner), doomed.make(configMap)
	before.delete(owner, metav1.DeletePropagationBackground)
	doomed.delete(doomed.namespace, metav1.DeletePropagationBackground)

	// Two run side by side, as they do when hubs share an etcd.
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for range 2 {
		running.Go(func() {
			if err := lifecycle.Run(ctx, server.Loopback()); err != nil {
				t.Error(err)
			}
		})
	}
	before.await("gone", dependent, content, doomed.namespace)
	before.define("Widget")

	for name, play := range map[string]func(*scene){
		"background": func(s *scene) {
			owner, other := s.make(widget), s.make(configMap)
			child, shared := s.make(configMap, owner), s.make(configMap, owner, other)
			grandchild := s.make(widget, child)
			s.delete(owner, metav1.DeletePropagationBackground)
			s.await("gone", child, grandchild)
			s.await("owned by 1", shared)
		},
		"foreground": func(s *scene) {
			owner := s.make(configMap)
			child := s.make(widget, owner)
			grandchild := s.set(s.make(configMap, child), "finalizers", []string{hold})
			s.delete(owner, metav1.DeletePropagationForeground)
			s.await("deleting", grandchild, child, owner)
			s.set(grandchild, "finalizers", nil)
			s.await("gone", owner, child, grandchild)
		},
		"foreground round a circle": func(s *scene) {
			a := s.make(configMap)
			b := s.make(configMap, a)
			c := s.make(configMap, b)
			s.delete(s.set(a, "ownerReferences", refsTo(c)), metav1.DeletePropagationForeground)
			s.await("gone", a, b, c)
		},
		"orphan": func(s *scene) {
			owner := s.make(configMap)
			children := []*item{s.make(widget, owner), s.make(configMap, owner)}
			s.delete(owner, metav1.DeletePropagationOrphan)
			s.await("gone", owner)
			s.await("owned by 0", children...)
		},
		"an owner that no watch has seen, or that cannot be looked up, stays": func(s *scene) {
			unknown, namesake := s.make(configMap), s.make(configMap)
			unknown.SetKind("Unknown")
			unknown.SetUID("unknown")
			namesake.SetUID("earlier")
			// Each loses the owner that is really gone, which shows that it was judged.
			s.await("owned by 1", s.make(configMap, s.make(lease), namesake), s.make(configMap, unknown, namesake))
		},
		"a kind that is not watched can still be deleted in every way": func(s *scene) {
			for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
				for _, kind := range []string{lease, "v1 Event"} {
					o := s.make(kind)
					s.delete(o, policy)
					s.await("gone", o)
				}
			}
		},
		"an owner goes with its definition": func(s *scene) {
			crd := s.define("Gadget")
			child := s.make(configMap, s.make("example.com/v1 Gadget"))
			s.delete(crd, metav1.DeletePropagationBackground)
			s.await("gone", crd, child)
		},
		"a namespace waits for finalizers": func(s *scene) {
			s.define("Novelty")
			held := s.set(s.make(widget), "finalizers", []string{hold})
			contents := []*item{s.make(configMap), s.make(lease), s.make("example.com/v1 Novelty")}
			bystander := newScene(s.T, server).make(widget)
			s.delete(s.namespace, metav1.DeletePropagationBackground)
			s.await("gone", contents...)
			testenv.Eventually(s, func() error {
				namespace, err := s.Client.CoreV1().Namespaces().Get(s.Context(), s.namespace.GetName(), metav1.GetOptions{})
				s.must(err)
				var said []string
				for _, c := range namespace.Status.Conditions {
					if c.Status == corev1.ConditionTrue {
						said = append(said, c.Message)
					}
				}
				if !slices.Equal(said, []string{"Waiting for these to go: widgets.example.com (1)", "Objects are held by these finalizers: example.com/hold (1)"}) {
					return fmt.Errorf("conditions: %q", said)
				}
				return nil
			})
			s.set(held, "finalizers", nil)
			s.await("gone", s.namespace)
			s.await("owned by 0", bystander)
		},
		"a namespace deleted in the foreground": func(s *scene) {
			content := s.make(configMap)
			s.delete(s.namespace, metav1.DeletePropagationForeground)
			s.await("gone", s.namespace, content)
		},
	} {
		t.Run(name, func(t *testing.T) { play(newScene(t, server)) })
	}
}
