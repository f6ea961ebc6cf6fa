package apiserver

import (
	"fmt"
	"maps"
	"slices"
	"time"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/server"

	"github.com/atoll-fleet/atoll/internal/apiserver/openapi"
)

// groups returns the versions of each group.
func (c *catalog) groups() map[string][]string {
	groups := map[string][]string{}
	for version := range c.paths {
		groups[version.Group] = append(groups[version.Group], version.Version)
	}
	return groups
}

// install adds the routes and their discovery. The library's InstallAPIGroups would also
// build the OpenAPI schema of every type, for each server, before it starts.
func (c *catalog) install(s *server.GenericAPIServer, config *server.Config) error {
	routes := s.Handler.GoRestfulContainer
	groups := c.groups()
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		group := apiGroup(name, groups[name])
		root, listing := server.APIGroupPrefix, s.AggregatedDiscoveryGroupManager
		if name == "" {
			root, listing = server.DefaultLegacyAPIPrefix, s.AggregatedLegacyDiscoveryGroupManager
			plain := discovery.NewLegacyRootAPIHandler(config.DiscoveryAddresses, s.Serializer, root)
			routes.Add(aggregated.WrapAggregatedDiscoveryToHandler(plain, listing, listing).GenerateWebService(root, metav1.APIVersions{}))
		} else {
			s.DiscoveryGroupManager.AddGroup(group)
			routes.Add(discovery.NewAPIGroupHandler(s.Serializer, group).WebService())
		}
		for _, v := range group.Versions {
			version := schema.GroupVersion{Group: name, Version: v.Version}
			resources, _, err := c.endpoints(root, version, config).InstallREST(routes)
			if err != nil {
				return fmt.Errorf("serve %s: %w", version, err)
			}
			listing.AddGroupVersion(name, discoveryv2.APIVersionDiscovery{
				Version: v.Version, Resources: resources, Freshness: discoveryv2.DiscoveryFreshnessCurrent,
			})
			// Ahead of custom groups, so that a custom resource does not take over a name such as "deployments".
			listing.SetGroupVersionPriority(metav1.GroupVersion(version), 17000, 15)
			for _, storage := range c.paths[version] {
				s.RegisterDestroyFunc(storage.Destroy)
			}
		}
	}
	return nil
}

func (c *catalog) endpoints(root string, version schema.GroupVersion, config *server.Config) *endpoints.APIGroupVersion {
	return &endpoints.APIGroupVersion{
		Root:                   root,
		GroupVersion:           version,
		Storage:                c.paths[version],
		OptionsExternalVersion: &schema.GroupVersion{Version: "v1"},

		Serializer:            c.codecs,
		ParameterCodec:        runtime.NewParameterCodec(c.scheme.Scheme),
		Typer:                 c.scheme,
		Creater:               c.scheme,
		Convertor:             c.scheme,
		ConvertabilityChecker: c.scheme,
		Defaulter:             c.scheme,
		UnsafeConvertor:       runtime.UnsafeObjectConvertor(c.scheme.Scheme),
		Namer:                 meta.NewAccessor(),
		TypeConverter:         openapi.TypeConverter{},

		EquivalentResourceRegistry: config.EquivalentResourceRegistry,
		Authorizer:                 config.Authorization.Authorizer,
		Admit:                      config.AdmissionControl,
		MinRequestTimeout:          time.Duration(config.MinRequestTimeout) * time.Second,
		MaxRequestBodyBytes:        config.MaxRequestBodyBytes,
	}
}
