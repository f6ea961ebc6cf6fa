package openapi

import (
	"encoding/json"
	"strings"
	"sync"

	"github.com/emicklei/go-restful/v3"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	crdbuilder "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	generated "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	apiopenapi "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/server"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// ForCustomResources returns what the library needs to apply CustomResourceDefinitions, and the metadata of their objects.
func ForCustomResources() *common.OpenAPIV3Config {
	return server.DefaultOpenAPIV3Config(generated.GetOpenAPIDefinitions, apiopenapi.NewDefinitionNamer(extensions.Scheme))
}

var namer = sync.OnceValue(func() *apiopenapi.DefinitionNamer {
	return apiopenapi.NewDefinitionNamer(clientscheme.Scheme, extensions.Scheme)
})

// definitionName rewrites the import path that names a type from outside Kubernetes: clients cannot follow a reference with slashes.
func definitionName(name string) (string, spec.Extensions) {
	if strings.Contains(name, "/") {
		return util.ToRESTFriendlyName(name), nil
	}
	return namer().GetDefinitionName(name)
}

// source is what one document describes.
type source struct {
	services []*restful.WebService
	custom   []customVersion
}

type customVersion struct {
	crd     *extensionsv1.CustomResourceDefinition
	version string
}

// samples returns a value of each type that a route reads or writes.
func (s source) samples() []any {
	var samples []any
	add := func(sample any) {
		if sample != nil {
			samples = append(samples, sample)
		}
	}
	for _, service := range s.services {
		for _, route := range service.Routes() {
			add(route.ReadSample)
			add(route.WriteSample)
			for _, response := range route.ResponseErrors {
				add(response.Model)
			}
		}
	}
	return samples
}

func (s source) v2(info *spec.Info) ([]byte, error) {
	config := server.DefaultOpenAPIConfig(definitions(s.samples()), namer())
	config.Info, config.GetDefinitionName = info, definitionName
	document, err := builder.BuildOpenAPISpecFromRoutes(restfuladapter.AdaptWebServices(s.services), config)
	if err != nil {
		return nil, err
	}
	custom := make([]*spec.Swagger, len(s.custom))
	for i, c := range s.custom {
		if custom[i], err = crdbuilder.BuildOpenAPIV2(c.crd, c.version, crdbuilder.Options{V2: true, IncludeSelectableFields: true}); err != nil {
			return nil, err
		}
	}
	if document, err = crdbuilder.MergeSpecs(document, custom...); err != nil {
		return nil, err
	}
	document.Definitions = handler.PruneDefaults(document.Definitions)
	return document.MarshalJSON()
}

func (s source) v3(info *spec.Info) ([]byte, error) {
	var parts []*spec3.OpenAPI
	if len(s.services) > 0 {
		config := server.DefaultOpenAPIV3Config(func(common.ReferenceCallback) map[string]common.OpenAPIDefinition { return nil }, namer())
		config.GetDefinitions, config.GetDefinitionName = definitions(s.samples()), definitionName
		part, err := builder3.BuildOpenAPISpecFromRoutes(restfuladapter.AdaptWebServices(s.services), config)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	for _, c := range s.custom {
		part, err := crdbuilder.BuildOpenAPIV3(c.crd, c.version, crdbuilder.Options{IncludeSelectableFields: true})
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	document, err := crdbuilder.MergeSpecsV3(parts...)
	if err != nil {
		return nil, err
	}
	document.Info = info
	return json.Marshal(document)
}
