package metrics

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

// kind is the metrics of one core resource, its subjects, which has the same plural.
type kind struct {
	plural       string
	namespaced   bool
	object, list runtime.Object
	// measure gets all pods only if its subjects are not namespaced.
	measure func(subjects []runtime.Object, pods []corev1.Pod, now metav1.Time) []runtime.Object
}

// storage serves get and list. Selectors and paging are those of the subjects' store.
type storage struct {
	kind
	rest.TableConvertor
	subjects, pods *registry.Store
}

func newStorage(k kind, env *apiserver.Env) *storage {
	return &storage{
		kind: k, TableConvertor: rest.NewDefaultTableConvertor(metricsv1beta1.Resource(k.plural)),
		subjects: env.Store(corev1.Resource(k.plural)), pods: env.Store(corev1.Resource("pods")),
	}
}

func (s *storage) New() runtime.Object     { return s.object.DeepCopyObject() }
func (s *storage) NewList() runtime.Object { return s.list.DeepCopyObject() }
func (s *storage) Destroy()                {}
func (s *storage) NamespaceScoped() bool   { return s.namespaced }

// GetSingularName keeps "pod" and "node" for the core kinds.
func (s *storage) GetSingularName() string {
	return strings.ToLower(s.object.GetObjectKind().GroupVersionKind().Kind)
}

func (s *storage) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	subject, err := s.subjects.Get(ctx, name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	items, err := s.measured(ctx, []runtime.Object{subject})
	if err != nil {
		return nil, err
	}
	if len(items) == 0 {
		return nil, apierrors.NewNotFound(metricsv1beta1.Resource(s.plural), name)
	}
	return items[0], nil
}

func (s *storage) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	page, err := s.subjects.List(ctx, options)
	if err != nil {
		return nil, err
	}
	subjects, err := meta.ExtractList(page)
	if err != nil {
		return nil, err
	}
	items, err := s.measured(ctx, subjects)
	if err != nil {
		return nil, err
	}
	list := s.NewList()
	list.(metav1.ListInterface).SetContinue(page.(metav1.ListInterface).GetContinue())
	return list, meta.SetList(list, items)
}

func (s *storage) measured(ctx context.Context, subjects []runtime.Object) ([]runtime.Object, error) {
	var pods []corev1.Pod
	if !s.namespaced {
		all, err := s.pods.List(request.WithNamespace(ctx, metav1.NamespaceAll), nil)
		if err != nil {
			return nil, err
		}
		pods = all.(*corev1.PodList).Items
	}
	return s.measure(subjects, pods, metav1.Now()), nil
}
