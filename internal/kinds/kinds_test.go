package kinds

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"

	"github.com/atoll-fleet/atoll/internal/crds"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

func TestCheck(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, spec: "
	for name, c := range map[string]struct {
		object string
		want   []string
	}{
		"sound": {pod + "{volumes: null, containers: [{image: a, ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}], resources: {limits: {cpu: 0.5, memory: 1Gi}}, livenessProbe: {httpGet: {port: web}}}]}}", nil},
		"unknown field": {pod + "{priorityclassName: x}}", []string{
			`unknown /spec/priorityclassName is not a field of PodSpec, so members will refuse the object; did you mean "priorityClassName"?`}},
		"wrong types": {pod + "{priority: '3', hostPID: 1, containers: {}, nodeSelector: {a/b: NO}}}", []string{
			"/spec/containers must be a list, not a map",
			"/spec/hostPID must be true or false, not the number 1",
			"/spec/nodeSelector/a~1b must be a string, not the boolean false; put it in quotes",
			`/spec/priority must be a whole number, not the string "3"; remove the quotes`}},
		"repeated port": {"{apiVersion: v1, kind: Service, spec: {ports: [{port: 53}, {port: 53, protocol: TCP}]}}", []string{
			"/spec/ports/1/port repeats the number 53 of item 0, so members will refuse the object; keep one of the two"}},
		"one topology key, two rules": {pod + "{topologySpreadConstraints: [{topologyKey: a, whenUnsatisfiable: DoNotSchedule}, {topologyKey: a, whenUnsatisfiable: ScheduleAnyway}]}}", nil},
		"removed version": {"{apiVersion: policy/v1beta1, kind: PodDisruptionBudget}", []string{
			"/apiVersion policy/v1beta1 lost this kind in Kubernetes 1.25, so members from that release on will refuse the object; move to policy/v1"}},
		"too large": {pod + "{priority: 3000000000}}", []string{"/spec/priority must be a 32-bit whole number, not the number 3000000000"}},
		"quantities": {pod + "{overhead: {a: 1GB, b: 1e-999999999x}}}", []string{
			`/spec/overhead/a must be a quantity such as 500m, 2 or 128Mi, not the string "1GB"`,
			`/spec/overhead/b must be a quantity such as 500m, 2 or 128Mi, not the string "1e-999999999x"`}},
		"a Secret's values are not quoted": {"{apiVersion: v1, kind: Secret, data: {a: hunter2!}, stringData: {b: 1234}}", []string{
			"/data/a must be base64; encode it, or move it to stringData",
			"/stringData/b must be a string, not a number; put it in quotes"}},
		"a custom kind has its metadata checked": {"{apiVersion: a.b/v1, kind: X, metadata: {labels: {v: 1}}, spec: 1}", []string{
			"/metadata/labels/v must be a string, not the number 1; put it in quotes"}},
		"a CRD's nested schemas": {
			"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {versions: [{schema: {openAPIV3Schema: {default: [1], additionalProperties: true, items: {type: 1}}}}]}}",
			[]string{"/spec/versions/0/schema/openAPIV3Schema/items/type must be a string, not the number 1; put it in quotes"}},
	} {
		t.Run(name, func(t *testing.T) {
			object, err := yamljson.Parse([]byte(c.object))
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, finding := range Check(object.(map[string]any)) {
				got = append(got, map[bool]string{true: "unknown "}[finding.Fault == UnknownField]+finding.Path+" "+finding.Message)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestHasField(t *testing.T) {
	for path, want := range map[string]bool{
		"spec/replicas": true, "metadata/labels": true, "spec/template/spec/containers/0/image": true,
		"spec/replica": false, "metadata/labels/app": false, "spec/template/spec/containers/0": false, "spec/replicas/x": false,
	} {
		if got := HasField("apps/v1", "Deployment", strings.Split(path, "/")); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
}

// A typed client takes a namespace exactly when its kind has one.
func TestScopesAgreeWithTheClients(t *testing.T) {
	groupOf := map[reflect.Type]string{}
	for typeMeta, goType := range builtIn().types {
		groupOf[goType] = typeMeta.GroupVersionKind().Group
	}
	checked := 0
	for group := range reflect.TypeFor[kubernetes.Interface]().Methods() {
		for getter := range group.Type.Out(0).Methods() {
			if getter.Type.NumOut() != 1 || getter.Type.Out(0).Kind() != reflect.Interface {
				continue
			}
			if create, has := getter.Type.Out(0).MethodByName("Create"); has {
				goType := create.Type.Out(0).Elem()
				if namespaced, known := Namespaced(groupOf[goType], goType.Name()); !known || namespaced != (getter.Type.NumIn() == 1) {
					t.Errorf("%s.%s: namespaced %v, known %v", group.Name, getter.Name, namespaced, known)
				}
				checked++
			}
		}
	}
	if checked < 100 {
		t.Errorf("only %d kinds were checked", checked)
	}
}

func TestOwnKindsAgreeWithTheCRDs(t *testing.T) {
	all, err := crds.All()
	if err != nil {
		t.Fatal(err)
	}
	for _, crd := range all {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		scope, _, _ := unstructured.NestedString(crd.Object, "spec", "scope")
		if namespaced, _ := Namespaced(group, kind); !IsAtoll(group, kind) || namespaced != (scope == "Namespaced") {
			t.Errorf("%s is %s, but IsAtoll is %v and Namespaced %v", kind, scope, IsAtoll(group, kind), namespaced)
		}
	}
}

func TestPodSpecPathsLeadToContainers(t *testing.T) {
	found := 0
	for typeMeta := range builtIn().types {
		if path, has := PodSpecPath(typeMeta.GroupVersionKind().Group, typeMeta.Kind); has {
			if found++; !HasField(typeMeta.APIVersion, typeMeta.Kind, append(path, "containers")) {
				t.Errorf("%v has no containers at %v", typeMeta, path)
			}
		}
	}
	if found < 9 {
		t.Errorf("only %d kinds have pods", found)
	}
}
