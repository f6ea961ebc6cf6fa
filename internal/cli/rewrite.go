package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/load"
	"github.com/atoll-fleet/atoll/internal/store"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// rewriting is what edit, patch and scale share: one object, read from the hub to be replaced.
type rewriting struct {
	*app
	store.Found
	hub      client.WithWatch
	stored   *change.Hub
	original *unstructured.Unstructured
}

func (a *app) startRewriting(ctx context.Context, args []string, flags *queryFlags) (*rewriting, error) {
	queries, err := a.queries(args, flags)
	if err != nil {
		return nil, err
	}
	q := queries[0]
	if len(queries) > 1 || q.Name == "" || q.Kind == store.AllKinds {
		return nil, usagef("name one object, as in 'deployment web' or 'deployment/web'")
	}
	if resource, own := q.Own(); own {
		switch resource.Kind {
		case appsapi.KindManifest:
			return nil, usagef("name the template by its own kind and name, which 'atoll get manifests' shows")
		case appsapi.KindRevision, appsapi.KindDescription, appsapi.KindPlacement, clustersapi.KindClusterRegistrationRequest, clustersapi.KindFitQuery:
			return nil, usagef("only the hub writes %ss; change the templates or overrides instead", resource.Kind)
		}
	}
	r := &rewriting{app: a}
	if r.hub, r.stored, err = a.readHub(ctx); err != nil {
		return nil, err
	}
	found, err := store.Select(ctx, r.hub, r.stored, q)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, errors.New(store.Nothing(ctx, r.hub, r.stored, q))
	case len(found) > 1:
		return nil, fmt.Errorf("both %s and %s fit; choose one with -n, or delete the other", found[0].Ref, found[1].Ref)
	}
	r.Found = found[0]
	r.original, err = r.Whole(ctx, r.hub)
	return r, err
}

// stdinPlace starts the messages about a text that the user never saw, and whose lines mean nothing to them.
var stdinPlace = regexp.MustCompile(`(?m)^<stdin>(:\d+)?: `)

// prepare checks the object's new text, which is that of the file at path, or of no file if path is "-".
func (r *rewriting) prepare(ctx context.Context, text []byte, path string) (*store.Change, error) {
	if !r.IsCurrent(r.stored) {
		return nil, fmt.Errorf("%s: %w", r.Ref, change.ErrConflict)
	}
	set, err := load.Load(load.Options{Paths: []string{path}, Stdin: bytes.NewReader(text), Namespace: r.Ref.Namespace, AsTemplate: r.Object == nil})
	if err != nil {
		return nil, store.InputError{Err: errors.New(stdinPlace.ReplaceAllString(err.Error(), ""))}
	}
	value, err := yamljson.Parse(text)
	if err != nil {
		return nil, store.InputError{Err: err}
	}
	written, _ := value.(map[string]any)
	if ref, _ := fleet.RefOf(written); ref != r.Ref { // a missing identity differs too
		return nil, store.InputError{Err: fmt.Errorf("%s: its group, kind, namespace and name cannot change; to make another object, use 'atoll apply'", r.Ref)}
	}
	item := itemsOf(set)[0]
	if path == "-" {
		item.Source = ""
	}
	// Loading drops finalizers and fills in a namespace, neither of which an edit asked for.
	if item.Own {
		item.Content = &unstructured.Unstructured{Object: written}
	} else if item.Ref == r.Ref {
		written = item.Template.Object
	}
	if item.Ref = r.Ref; !item.Own {
		if item.Template, err = fleet.NewTemplate(written, item.Source); err != nil {
			return nil, store.InputError{Err: err}
		}
	}
	for _, warning := range set.Warnings {
		r.warnf("%s", stdinPlace.ReplaceAllString(warning, ""))
	}
	return store.Prepare(ctx, r.hub, r.stored, change.Input{Mode: change.Edit, Items: []change.Item{item}, Stock: r.stocker(ctx, r.hub, false)})
}

// rewrite replaces an object by what mutate makes of it, and starts afresh if somebody else was quicker.
// Review, which may be nil, sees the change before it is written.
func (a *app) rewrite(ctx context.Context, args []string, query *queryFlags, write *writeFlags,
	mutate func(*rewriting) (any, error), review func(*store.Change),
) (err error) {
	attempt := func() error {
		r, err := a.startRewriting(ctx, args, query)
		if err != nil {
			return err
		}
		mutated, err := mutate(r)
		if err != nil {
			return fmt.Errorf("%s: %w", r.Ref, err)
		}
		text, err := yamljson.Marshal(mutated)
		if err != nil {
			return err
		}
		prepared, err := r.prepare(ctx, text, "-")
		if err != nil {
			return err
		}
		if review != nil {
			review(prepared)
		}
		return a.commitAndWait(ctx, r.hub, prepared, write)
	}
	const attempts = 5
	for range attempts {
		if err = attempt(); !errors.Is(err, change.ErrConflict) {
			break
		}
	}
	return err
}
