package swarm

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// served holds the kinds of a Member, by API version and plural.
var served = map[string]map[string]string{
	"v1":             {"namespaces": "Namespace", "nodes": "Node", "pods": "Pod", "secrets": "Secret", "configmaps": "ConfigMap", "services": "Service", "persistentvolumeclaims": "PersistentVolumeClaim"},
	"apps/v1":        {"deployments": "Deployment"},
	"autoscaling/v2": {"horizontalpodautoscalers": "HorizontalPodAutoscaler"},
}

// Member is a cluster in a few kilobytes: it stores what is written to it, and sends that to its watches.
// It validates and defaults nothing, an apply replaces the whole object, and a Deployment is healthy at once.
type Member struct {
	mu      sync.Mutex
	version int
	objects map[address]stored
	watches map[*watch]bool
}

// address is that of an object, or of a collection if it has no name.
type address struct{ apiVersion, resource, namespace, name string }

type stored struct {
	text       []byte
	labels     labels.Set
	uid        string
	version    int
	generation int64
}

// NewMember returns a cluster with only its kube-system namespace, which marks it as simulated.
func NewMember() *Member {
	m := &Member{objects: map[address]stored{}, watches: map[*watch]bool{}}
	system := &unstructured.Unstructured{}
	system.SetLabels(map[string]string{clustersapi.LabelSimulated: "true"})
	m.put(address{"v1", "namespaces", "", metav1.NamespaceSystem}, system)
	return m
}

// Config reaches the member without a network.
func (m *Member) Config() *rest.Config {
	return &rest.Config{Host: "http://member.invalid", Transport: m, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}}
}

// Get returns an object as JSON, or nil.
func (m *Member) Get(apiVersion, resource, namespace, name string) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.objects[address{apiVersion, resource, namespace, name}].text
}

// RoundTrip serves one request.
func (m *Member) RoundTrip(request *http.Request) (*http.Response, error) {
	var sent []byte
	if request.Body != nil {
		var err error
		if sent, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	body, refusal := m.serve(request, sent)
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: body, Request: request}
	if refusal != nil {
		refusal.ErrStatus.APIVersion, refusal.ErrStatus.Kind = "v1", "Status"
		response.StatusCode, response.Body = int(refusal.ErrStatus.Code), encoded(refusal.ErrStatus)
	}
	return response, nil
}

func (m *Member) serve(request *http.Request, sent []byte) (io.ReadCloser, *apierrors.StatusError) {
	if request.URL.Path == "/version" {
		return encoded(map[string]string{"gitVersion": "v1.34.0-memory", "platform": "none"}), nil
	}
	at := parsePath(request.URL.Path)
	if at.resource == "" && served[at.apiVersion] != nil {
		return encoded(discovery(at.apiVersion)), nil
	}
	if served[at.apiVersion][at.resource] == "" {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, "")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	old, exists := m.objects[at]
	switch {
	case request.Method == http.MethodGet && at.name == "":
		return m.listOrWatch(request, at)
	case request.Method == http.MethodPost, request.Header.Get("Content-Type") == "application/apply-patch+yaml", request.Method == http.MethodPut && exists:
		return m.write(request.Method, at, sent)
	case !exists:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: at.resource}, at.name)
	case request.Method == http.MethodDelete:
		delete(m.objects, at)
		m.announce("DELETED", at, old)
	case request.Method != http.MethodGet:
		return nil, apierrors.NewMethodNotSupported(schema.GroupResource{Resource: at.resource}, request.Method)
	}
	return io.NopCloser(bytes.NewReader(old.text)), nil
}

func (m *Member) write(method string, at address, sent []byte) (io.ReadCloser, *apierrors.StatusError) {
	object := &unstructured.Unstructured{}
	if err := json.Unmarshal(sent, &object.Object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	at.name = object.GetName()
	resource := schema.GroupResource{Resource: at.resource}
	old, exists := m.objects[at]
	_, housed := m.objects[address{"v1", "namespaces", "", at.namespace}]
	switch version := object.GetResourceVersion(); {
	case at.namespace != "" && !housed:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, at.namespace)
	case exists && method == http.MethodPost:
		return nil, apierrors.NewAlreadyExists(resource, at.name)
	case exists && version != "" && version != strconv.Itoa(old.version):
		return nil, apierrors.NewConflict(resource, at.name, nil)
	}
	return io.NopCloser(bytes.NewReader(m.put(at, object))), nil
}

func (m *Member) put(at address, object *unstructured.Unstructured) []byte {
	m.version++
	next, exists := m.objects[at]
	if !exists {
		next.uid = uuid.NewString()
	}
	next.version, next.generation, next.labels = m.version+1, next.generation+1, object.GetLabels() // version 1 means "create only"
	object.SetAPIVersion(at.apiVersion)
	object.SetKind(served[at.apiVersion][at.resource])
	object.SetName(at.name)
	object.SetNamespace(at.namespace)
	metadata := object.Object["metadata"].(map[string]any)
	metadata["uid"], metadata["resourceVersion"], metadata["generation"] = next.uid, strconv.Itoa(next.version), next.generation
	if at.resource == "deployments" {
		replicas, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "replicas")
		object.Object["status"] = map[string]any{
			"observedGeneration": next.generation, "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": replicas, "availableReplicas": replicas,
			"conditions": []any{map[string]string{"type": "Available", "status": "True"}, map[string]string{"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}},
		}
	}
	next.text, _ = json.Marshal(object.Object) // it was decoded from JSON
	m.objects[at] = next
	m.announce("MODIFIED", at, next)
	return next.text
}

// parsePath reads /api/VERSION/REST or /apis/GROUP/VERSION/REST, where REST is [namespaces/NS/]RESOURCE[/NAME].
func parsePath(path string) (at address) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	prefix := min(len(parts), map[string]int{"api": 2, "apis": 3}[parts[0]])
	at.apiVersion, parts = strings.Join(parts[min(1, prefix):prefix], "/"), append(parts[prefix:], "", "")
	if parts[0] == "namespaces" && len(parts) > 4 {
		at.namespace, parts = parts[1], parts[2:]
	}
	at.resource, at.name = parts[0], parts[1]
	return at
}

func discovery(apiVersion string) (list metav1.APIResourceList) {
	for _, plural := range slices.Sorted(maps.Keys(served[apiVersion])) {
		list.APIResources = append(list.APIResources, metav1.APIResource{Name: plural, Kind: served[apiVersion][plural], Namespaced: plural != "namespaces" && plural != "nodes"})
	}
	return list
}

func encoded(value any) io.ReadCloser {
	text, _ := json.Marshal(value) // only plain values come here
	return io.NopCloser(bytes.NewReader(text))
}
