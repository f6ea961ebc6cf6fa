package builtin_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/sandbox/admission"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

const sampleNamespace = "sample"

var (
	member   *embedded.Server
	clusters sync.Map // of *rest.Config to func() *cluster
)

func TestMain(m *testing.M) {
	var err error
	member, err = embedded.Run(apiserver.Config{
		Resources: builtin.Member(),
		Admission: []func(*apiserver.Env) (k8sadmission.Interface, error){admission.New},
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := kube.Main(m)
	if err := member.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cluster is a server that holds the samples.
type cluster struct {
	kubernetes.Interface
	dynamic dynamic.Interface
	mapper  meta.RESTMapper
	real    bool
}

func simulatedCluster() *cluster { return withSamples(member.Config, false) }

func realCluster(t *testing.T) *cluster { return withSamples(kube.Server(t, "real").Config, true) }

// onBoth holds a simulated member and Kubernetes to the same expectations.
func onBoth(t *testing.T, test func(*testing.T, *cluster)) {
	t.Run("real", func(t *testing.T) { test(t, realCluster(t)) })
	t.Run("simulated", func(t *testing.T) { test(t, simulatedCluster()) })
}

func withSamples(config *rest.Config, isReal bool) *cluster {
	open, _ := clusters.LoadOrStore(config, sync.OnceValue(func() *cluster {
		config := rest.CopyConfig(config)
		config.WarningHandler = rest.NoWarnings{}
		c := &cluster{Interface: kubernetes.NewForConfigOrDie(config), dynamic: dynamic.NewForConfigOrDie(config), real: isReal}
		c.mapper = restmapper.NewDiscoveryRESTMapper(must(restmapper.GetAPIGroupResources(c.Discovery())))
		for _, sample := range samples() {
			must(c.resource(sample).Create(context.Background(), sample, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}))
			c.awaitClass(sample)
		}
		return c
	}))
	return open.(func() *cluster)()
}

// classUsers holds, for each kind of class, an object that a class of that kind ends up in.
var classUsers = map[string]string{
	"PriorityClass": `{apiVersion: v1, kind: Pod, spec: {priorityClassName: NAME, containers: [{name: a, image: a}]}}`,
	"IngressClass":  `{apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}`,
	"StorageClass":  `{apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
}

// awaitClass waits until admission knows a class, which Kubernetes reads from a cache.
func (c *cluster) awaitClass(class *unstructured.Unstructured) {
	text, isClass := classUsers[class.GetKind()]
	if !isClass || !c.real {
		return
	}
	user := &unstructured.Unstructured{}
	must(user, sigsyaml.Unmarshal([]byte(strings.Replace(text, "NAME", class.GetName(), 1)), user))
	user.SetName("probe")
	users := c.dynamic.Resource(must(c.mapping(user)).Resource).Namespace(metav1.NamespaceDefault)
	must(user, wait.PollUntilContextTimeout(context.Background(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		admitted, err := users.Create(ctx, user, metav1.CreateOptions{DryRun: dryRun})
		return err == nil && strings.Contains(fmt.Sprint(admitted.Object["spec"]), "ClassName:"+class.GetName()), nil
	}))
}

func (c *cluster) mapping(obj *unstructured.Unstructured) (*meta.RESTMapping, error) {
	kind := obj.GroupVersionKind()
	return c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
}

func (c *cluster) resource(obj *unstructured.Unstructured) dynamic.ResourceInterface {
	mapping := must(c.mapping(obj))
	if mapping.Scope == meta.RESTScopeRoot {
		return c.dynamic.Resource(mapping.Resource)
	}
	return c.dynamic.Resource(mapping.Resource).Namespace(sampleNamespace)
}

func samples() []*unstructured.Unstructured { return objectsIn("testdata/samples.yaml") }

func refOf(obj *unstructured.Unstructured) string { return obj.GetKind() + "/" + obj.GetName() }

func objectsIn(path string) (objects []*unstructured.Unstructured) {
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(must(os.ReadFile(path)))))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects
		}
		data := must(sigsyaml.YAMLToJSON(must(document, err)))
		if string(data) == "null" {
			continue
		}
		switch decoded := must(runtime.Decode(unstructured.UnstructuredJSONScheme, data)).(type) {
		case *unstructured.Unstructured:
			objects = append(objects, decoded)
		case *unstructured.UnstructuredList:
			for i := range decoded.Items {
				objects = append(objects, &decoded.Items[i])
			}
		}
	}
}
