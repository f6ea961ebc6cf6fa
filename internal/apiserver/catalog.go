package apiserver

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
)

// catalog is the storage behind every built-in path.
type catalog struct {
	scheme scheme
	codecs serializer.CodecFactory
	// paths are such as "deployments" and "deployments/scale".
	paths map[schema.GroupVersion]map[string]rest.Storage
}

// entry is a resource on its way into the catalog.
type entry struct {
	*Resource
	kind schema.GroupVersionKind
	// versions serve it: its own, then those of its views.
	versions []schema.GroupVersion
}

func (e entry) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: e.kind.Group, Resource: e.Plural}
}

func newCatalog(env *Env, backend *backend, resources []Resource, more map[schema.GroupResource][]Subresource) (*catalog, error) {
	c := &catalog{scheme: newScheme(), paths: map[schema.GroupVersion]map[string]rest.Storage{}}
	c.codecs = serializer.NewCodecFactory(c.scheme.Scheme,
		serializer.WithStreamingCollectionEncodingToJSON(), serializer.WithStreamingCollectionEncodingToProtobuf())

	// All stores come first, since any other storage may ask for them.
	entries := make([]entry, len(resources))
	for i, r := range resources {
		kind, err := kindOf(r.Object)
		if err != nil {
			return nil, fmt.Errorf("resource %s: %w", r.Plural, err)
		}
		switch r.Object.(type) {
		case *corev1.Namespace:
			r = asNamespaces(r)
		case *corev1.Event:
			r = asEvents(r)
		}
		entries[i] = entry{Resource: &r, kind: kind, versions: []schema.GroupVersion{kind.GroupVersion()}}
		r.Subresources = slices.Concat(r.Subresources, more[entries[i].groupResource()])
		if r.Storage == nil {
			if env.stores[entries[i].groupResource()], err = c.openStore(backend, &entries[i]); err != nil {
				return nil, fmt.Errorf("resource %s: %w", r.Plural, err)
			}
		}
	}
	if env.Store(corev1.Resource("namespaces")) == nil {
		return nil, errors.New("its resources must include Namespace")
	}
	for _, e := range entries {
		for path, storage := range e.storages(env) {
			if err := c.serve(e.versions, path, storage); err != nil {
				return nil, fmt.Errorf("resource %s: %w", path, err)
			}
		}
	}
	return c, nil
}

func (c *catalog) openStore(backend *backend, e *entry) (*registry.Store, error) {
	list, err := c.scheme.addStored(e.Resource, e.kind)
	if err != nil {
		return nil, err
	}
	for _, view := range e.Views {
		kind, err := c.scheme.addView(e.Resource, list, view)
		if err != nil {
			return nil, err
		}
		e.versions = append(e.versions, kind.GroupVersion())
	}
	rules := strategy{ObjectTyper: c.scheme, entry: *e}
	store := &registry.Store{
		NewFunc:                   func() runtime.Object { return emptyLike(e.Object) },
		NewListFunc:               func() runtime.Object { return emptyLike(list) },
		DefaultQualifiedResource:  e.groupResource(),
		SingularQualifiedResource: schema.GroupResource{Group: e.kind.Group, Resource: strings.ToLower(e.kind.Kind)},
		CreateStrategy:            rules,
		UpdateStrategy:            rules,
		DeleteStrategy:            rules,
		ResetFieldsStrategy:       rules,
		TableConvertor:            newTable(e.Resource),
		ReturnDeletedObject:       e.GracePeriod != nil,
	}
	switch e.Object.(type) {
	case *corev1.Namespace:
		store.ShouldDeleteDuringUpdate = isFinalized
	case *corev1.Event:
		store.TTLFunc = eventTTL
	}
	return store, store.CompleteWithOptions(&generic.StoreOptions{
		RESTOptions: backend.builtin(c.codecs, e.kind.GroupVersion()),
		AttrFunc:    rules.attributes,
	})
}

// storages returns what serves the resource and each of its subresources, by path.
func (e entry) storages(env *Env) map[string]rest.Storage {
	if e.Storage != nil {
		return map[string]rest.Storage{e.Plural: e.Storage(env)}
	}
	store := env.Store(e.groupResource())
	named := aliases{shortNames: e.ShortNames, categories: e.Categories}
	paths := map[string]rest.Storage{e.Plural: objects{store, named}}
	if _, ok := e.Object.(*corev1.Namespace); ok {
		paths[e.Plural] = namespaces{store, named, store}
	}
	if e.HasStatus {
		paths[e.Plural+"/status"] = newPart(store, statusStrategy{store.UpdateStrategy.(strategy)})
	}
	if e.Scale != nil {
		paths[e.Plural+"/scale"] = scaleStorage{store: store, entry: e}
	}
	for _, sub := range e.Subresources {
		paths[e.Plural+"/"+sub.Name] = sub.Storage(env, store)
	}
	return paths
}

func (c *catalog) serve(versions []schema.GroupVersion, path string, storage rest.Storage) error {
	if err := c.scheme.add(storage.New(), storage.New()); err != nil {
		return err
	}
	if lister, ok := storage.(rest.Lister); ok {
		if err := c.scheme.add(lister.NewList(), lister.NewList()); err != nil {
			return err
		}
	}
	var options runtime.Object
	switch s := storage.(type) {
	case rest.GetterWithOptions:
		options, _, _ = s.NewGetOptions()
	case rest.Connecter:
		options, _, _ = s.NewConnectOptions()
	}
	if options != nil {
		if err := c.scheme.addOptions(options); err != nil {
			return err
		}
	}
	for _, version := range versions {
		if c.paths[version] == nil {
			c.paths[version] = map[string]rest.Storage{}
		}
		if c.paths[version][path] != nil {
			return fmt.Errorf("it is listed twice for %s", version)
		}
		c.paths[version][path] = storage
	}
	return nil
}

// objects serves a resource with every verb.
type objects struct {
	*registry.Store
	aliases
}

type aliases struct{ shortNames, categories []string }

func (a aliases) ShortNames() []string { return a.shortNames }
func (a aliases) Categories() []string { return a.categories }
