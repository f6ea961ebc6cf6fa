package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
)

// kind is a resource that can be listed and deleted.
type kind struct {
	resource   schema.GroupVersionResource
	name       string
	namespaced bool
}

func (k kind) String() string { return k.resource.GroupResource().String() }

func (k kind) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.resource.Group, Kind: k.name}
}

func (k kind) watched() bool { return Collects(k.resource.GroupResource()) }

// Collects is false for the kinds that change too often to be watched. A server must not give those the collector's finalizers.
func Collects(resource schema.GroupResource) bool {
	return !slices.Contains([]string{"events", "events.events.k8s.io", "leases.coordination.k8s.io"}, resource.String())
}

func definitionResource() schema.GroupVersionResource {
	return apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
}

// catalog knows the served kinds. It takes custom ones from their definitions, since discovery lags behind those.
type catalog struct {
	discovery   discovery.DiscoveryInterface
	client      metadata.Interface
	definitions apiextensions.CustomResourceDefinitionInterface

	mu      sync.Mutex
	builtIn []kind
	custom  map[string]definition
	// retired are the kinds whose definitions were deleted, and all their objects with them.
	retired map[schema.GroupKind]bool
}

type definition struct {
	version string
	kind    kind
	served  bool
}

// refresh returns the kinds as they are now. It costs one small list unless a definition has changed.
func (c *catalog) refresh(ctx context.Context) ([]kind, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.builtIn == nil {
		if err := c.discover(); err != nil {
			return nil, fmt.Errorf("discover the served kinds: %w", err)
		}
	}
	if err := c.readDefinitions(ctx); err != nil {
		return nil, fmt.Errorf("read the CustomResourceDefinitions: %w", err)
	}
	return c.kinds(), nil
}

func (c *catalog) discover() error {
	lists, err := discovery.ServerPreferredResources(c.discovery)
	if err != nil {
		return err
	}
	var found []kind
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch", "delete"}}, lists) {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return err
		}
		// A custom kind's group has a dot. Those under k8s.io are told apart by their definitions.
		if strings.Contains(version.Group, ".") && !strings.HasSuffix(version.Group, ".k8s.io") {
			continue
		}
		for _, r := range list.APIResources {
			found = append(found, kind{version.WithResource(r.Name), r.Kind, r.Namespaced})
		}
	}
	c.builtIn, c.retired = found, map[schema.GroupKind]bool{}
	return nil
}

func (c *catalog) readDefinitions(ctx context.Context) error {
	list, err := c.client.Resource(definitionResource()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	current := map[string]definition{}
	for _, item := range list.Items {
		known := c.custom[item.Name]
		if known.version != item.ResourceVersion {
			crd, err := c.definitions.Get(ctx, item.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			known = definitionOf(crd)
		}
		current[item.Name] = known
	}
	for _, was := range c.custom {
		c.retired[was.kind.groupKind()] = true
	}
	for _, is := range current {
		delete(c.retired, is.kind.groupKind())
	}
	c.custom = current
	c.builtIn = slices.DeleteFunc(c.builtIn, func(k kind) bool { return current[k.String()].version != "" })
	return nil
}

// definitionOf prefers the stored version, which needs no conversion.
func definitionOf(crd *apiextensionsv1.CustomResourceDefinition) definition {
	resource := schema.GroupVersionResource{Group: crd.Spec.Group, Resource: crd.Spec.Names.Plural}
	for _, version := range crd.Spec.Versions {
		if version.Served && (version.Storage || resource.Version == "") {
			resource.Version = version.Name
		}
	}
	return definition{
		version: crd.ResourceVersion,
		kind:    kind{resource, crd.Status.AcceptedNames.Kind, crd.Spec.Scope == apiextensionsv1.NamespaceScoped},
		served:  resource.Version != "" && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established),
	}
}

func (c *catalog) kinds() []kind {
	kinds := slices.Clone(c.builtIn)
	for _, d := range c.custom {
		if d.served {
			kinds = append(kinds, d.kind)
		}
	}
	return kinds
}

// find returns nil for a kind that is not served.
func (c *catalog) find(ctx context.Context, name schema.GroupKind) (found *kind, retired bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	named := func(k kind) bool { return k.groupKind() == name }
	if !slices.ContainsFunc(c.builtIn, named) {
		if err := c.readDefinitions(ctx); err != nil {
			return nil, false, err
		}
	}
	kinds := c.kinds()
	if i := slices.IndexFunc(kinds, named); i >= 0 {
		return &kinds[i], false, nil
	}
	return nil, c.retired[name], nil
}
