// Package doctor reads what package judge needs to know of a hub. It stores nothing there.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/doctor/judge"
	"github.com/atoll-fleet/atoll/internal/progress"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/version"
)

// requestTimeout keeps a hub in trouble from making its doctor hang.
const requestTimeout = 30 * time.Second

type examination struct {
	hub     client.Reader
	clients kubernetes.Interface
	// namespace, if set, is the only one whose Subscriptions are read.
	namespace string
	facts     judge.Facts
}

// Examine fails only if the API server cannot be used at all. Any other read that fails becomes a gap in the facts.
func Examine(ctx context.Context, config *rest.Config, namespace string) (*judge.Facts, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.WarningHandler = requestTimeout, rest.NoWarnings{}
	hub, err := store.Connect(config)
	if err != nil {
		return nil, err
	}
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	server, err := clients.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask the hub for its version: %w", err)
	}
	e := &examination{hub: hub, clients: clients, namespace: namespace, facts: judge.Facts{Atoll: version.Get().Version, Kubernetes: server.GitVersion}}
	if err := e.readInstallation(ctx); err != nil {
		return nil, err
	}
	e.readCallersRights(ctx)
	if e.facts.Now = time.Now(); e.facts.IsHub() {
		e.readMembers(ctx)
		e.readSubscriptions(ctx)
		e.readDescriptions(ctx)
		e.readObjects(ctx)
		e.readHub(ctx) // last, so that a long read does not make the Lease look old
	}
	return &e.facts, ctx.Err()
}

// read tells whether a read succeeded, and notes a gap if it did not. A kind that is missing has a finding of its own.
func (e *examination) read(check, what string, err error) bool {
	if err != nil && !errors.Is(err, store.ErrNotInstalled) {
		e.facts.Gaps = append(e.facts.Gaps, judge.Gap{Check: check, What: what, Error: err.Error(), Denied: apierrors.IsForbidden(err)})
	}
	return err == nil
}

func (e *examination) readInstallation(ctx context.Context) error {
	objects, err := store.Installation()
	failed := map[string]bool{}
	for _, wanted := range objects {
		kind, live := wanted.GetKind(), &unstructured.Unstructured{}
		if failed[kind] {
			continue
		}
		live.SetGroupVersionKind(wanted.GroupVersionKind())
		err := e.hub.Get(ctx, client.ObjectKeyFromObject(wanted), live)
		if apierrors.IsNotFound(err) {
			live, err = nil, nil
		}
		if failed[kind] = !e.read(judge.CheckInstallation, kind+"s", err); !failed[kind] {
			e.facts.Installation = append(e.facts.Installation, judge.Installed{Wanted: wanted, Live: live})
		}
	}
	return err
}

// visit shows each object of a kind to see, and keeps no page. It notes a gap for the check if it cannot.
func visit[T client.Object](ctx context.Context, e *examination, check, what string, empty client.ObjectList, see func(T), options ...client.ListOption) {
	task := progress.Begin(ctx, "Reading "+what)
	defer task.End()
	pages := pager.New(func(ctx context.Context, at metav1.ListOptions) (runtime.Object, error) {
		page := empty.DeepCopyObject().(client.ObjectList)
		return page, e.hub.List(ctx, page, append([]client.ListOption{client.Limit(at.Limit), client.Continue(at.Continue)}, options...)...)
	})
	pages.PageBufferSize = 1
	seen := 0
	e.read(check, what, pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		see(item.(T))
		seen++
		task.Set(seen, 0)
		return nil
	}))
}

// absent covers a kind that the server does not have, as an embedded hub has no Deployments.
func absent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }
