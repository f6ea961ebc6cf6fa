package openapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/emicklei/go-restful/v3"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdlisters "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const (
	v2Path = "/openapi/v2"
	v3Path = "/openapi/v3"
)

// building lets the process build one document at a time, as a large one takes about 80 MiB while it is built.
var building sync.Mutex

// Handler serves /openapi/v2, /openapi/v3 and the paths below it. It builds a document when
// it is first asked for, and again after its custom resources change, and keeps only the bytes.
type Handler struct {
	routes *restful.Container
	crds   crdlisters.CustomResourceDefinitionLister
	info   *spec.Info

	mu        sync.Mutex
	documents map[variant]document
}

type variant struct {
	path     string
	protobuf bool
}

type document struct {
	// revision tells the state of the custom resources that it describes.
	revision string
	etag     string
	body     []byte
}

// NewHandler describes the routes, and the established CustomResourceDefinitions, of a server of the given version.
func NewHandler(routes *restful.Container, crds crdlisters.CustomResourceDefinitionLister, version string) *Handler {
	info := &spec.Info{InfoProps: spec.InfoProps{Title: "Kubernetes", Version: version}}
	return &Handler{routes: routes, crds: crds, info: info, documents: map[variant]document{}}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sources := h.sources()
	if r.URL.Path == v3Path {
		serveIndex(w, sources)
		return
	}
	if _, ok := sources[r.URL.Path]; !ok {
		http.NotFound(w, r)
		return
	}
	preferred, _, _ := strings.Cut(r.Header.Get("Accept"), ",")
	asked := variant{path: r.URL.Path, protobuf: strings.Contains(preferred, "+protobuf")}
	d, err := h.document(asked, sources)
	if err != nil {
		http.Error(w, "build the OpenAPI document: "+err.Error(), http.StatusInternalServerError)
		return
	}
	contentType := "application/json"
	if asked.protobuf {
		major := asked.path[len("/openapi/"):len(v2Path)]
		contentType = "application/com.github.proto-openapi.spec." + major + ".v1.0+protobuf"
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Etag", d.etag)
	w.Header().Add("Vary", "Accept")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(d.body))
}

// serveIndex gives addresses without the usual hash, which would need every document built. Clients revalidate by ETag instead.
func serveIndex(w http.ResponseWriter, sources map[string]source) {
	index := handler3.OpenAPIV3Discovery{Paths: map[string]handler3.OpenAPIV3DiscoveryGroupVersion{}}
	for path := range sources {
		if name, ok := strings.CutPrefix(path, v3Path+"/"); ok {
			index.Paths[name] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: path}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(index) // it fails only if the client has gone
}

// sources returns what each path describes now.
func (h *Handler) sources() map[string]source {
	all := source{services: h.routes.RegisteredWebServices()}
	sources := map[string]source{}
	for _, service := range all.services {
		sources[v3Path+strings.TrimSuffix(service.RootPath(), "/")] = source{services: []*restful.WebService{service}}
	}
	crds, _ := h.crds.List(labels.Everything()) // a cache does not fail
	slices.SortFunc(crds, func(a, b *extensionsv1.CustomResourceDefinition) int { return cmp.Compare(a.Name, b.Name) })
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			if !version.Served || !apihelpers.IsCRDConditionTrue(crd, extensionsv1.Established) {
				continue
			}
			path := v3Path + "/apis/" + crd.Spec.Group + "/" + version.Name
			group := sources[path]
			group.custom = append(group.custom, customVersion{crd, version.Name})
			sources[path] = group
			all.custom = append(all.custom, customVersion{crd, version.Name})
		}
	}
	sources[v2Path] = all
	return sources
}

func (h *Handler) document(asked variant, sources map[string]source) (document, error) {
	s := sources[asked.path]
	var revision strings.Builder
	for _, c := range s.custom {
		revision.WriteString(c.crd.ResourceVersion + " ")
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	for cached := range h.documents {
		if _, ok := sources[cached.path]; !ok {
			delete(h.documents, cached)
		}
	}
	if d, ok := h.documents[asked]; ok && d.revision == revision.String() {
		return d, nil
	}
	building.Lock()
	defer building.Unlock()
	build, toProtobuf := s.v3, handler3.ToV3ProtoBinary
	if asked.path == v2Path {
		build, toProtobuf = s.v2, handler.ToProtoBinary
	}
	body, err := build(h.info)
	if err == nil && asked.protobuf {
		body, err = toProtobuf(body)
	}
	if err != nil {
		return document{}, err
	}
	d := document{revision: revision.String(), etag: fmt.Sprintf(`"%x"`, sha256.Sum256(body)), body: body}
	h.documents[asked] = d
	return d, nil
}
