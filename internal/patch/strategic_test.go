package patch

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// The result is rebuilt from the edits, so agreeing with Kubernetes shows that they are right.
func TestStrategicAgreesWithKubernetes(t *testing.T) {
	const pod = `{"metadata":{"finalizers":["x","y"],"labels":{"a":"1"}},"spec":{"volumes":[{"name":"v","emptyDir":{}}],"containers":[
		{"name":"a","args":["1","2"],"env":[{"name":"X","value":"1"},{"name":"Y","value":"2"}],"ports":[{"containerPort":53},{"containerPort":53,"protocol":"UDP"}]},
		{"name":"b"},{"name":"c"}]}}`
	for name, patch := range map[string]string{
		"add a container":       `{"spec":{"containers":[{"name":"d","image":"i"}]}}`,
		"merge env by name":     `{"spec":{"containers":[{"name":"a","env":[{"name":"Y","value":null},{"name":"Z","value":"3"}]}]}}`,
		"delete a container":    `{"spec":{"containers":[{"name":"b","$patch":"delete"}]}}`,
		"delete and add again":  `{"spec":{"containers":[{"name":"a","$patch":"delete"},{"name":"a","image":"i"}]}}`,
		"reorder by the patch":  `{"spec":{"containers":[{"name":"c"},{"name":"a"}]}}`,
		"reorder by directive":  `{"spec":{"$setElementOrder/containers":[{"name":"c"},{"name":"b"},{"name":"a"}]}}`,
		"replace a keyed list":  `{"spec":{"containers":[{"$patch":"replace"},{"name":"z"}]}}`,
		"replace a plain list":  `{"spec":{"containers":[{"name":"a","args":["3"]}]}}`,
		"a key that repeats":    `{"spec":{"containers":[{"name":"a","ports":[{"containerPort":53,"name":"dns"},{"containerPort":80}]}]}}`,
		"replace a map":         `{"metadata":{"labels":{"$patch":"replace","b":"2"}}}`,
		"remove keys":           `{"metadata":{"labels":{"a":null,"absent":null}}}`,
		"retain keys":           `{"spec":{"volumes":[{"name":"v","$retainKeys":["name","secret"],"secret":{"secretName":"s"}}]}}`,
		"merge scalars":         `{"metadata":{"finalizers":["z","x"]}}`,
		"delete among scalars":  `{"metadata":{"$deleteFromPrimitiveList/finalizers":["x"]}}`,
		"an item without a key": `{"spec":{"containers":[{"image":"i"}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			want, wantErr := strategicpatch.StrategicMergePatch([]byte(pod), []byte(patch), corev1.Pod{})
			object, changes := decode(t, pod).(map[string]any), decode(t, patch).(map[string]any)
			got, edits, err := Strategic(object, changes, reflect.TypeFor[corev1.Pod]())
			if (err == nil) != (wantErr == nil) || err == nil && !Equal(got, decode(t, string(want))) {
				t.Errorf("got %s (error %v), want %s (error %v)", encode(t, got), err, want, wantErr)
			}
			if !Equal(object, decode(t, pod)) || !Equal(changes, decode(t, patch)) {
				t.Error("an input was changed")
			}
			NewTrace(object).Record(0, edits)
		})
	}
}

func TestStrategicSurvivesOddKeys(t *testing.T) {
	object := decode(t, `{"spec":{"containers":[{"name":"a"}]}}`).(map[string]any)
	for _, items := range []string{`[{"name":{}},{"name":{}}]`, `[null]`, `[[1]]`} {
		changes := decode(t, `{"spec":{"containers":`+items+`}}`).(map[string]any)
		if _, _, err := Strategic(object, changes, reflect.TypeFor[corev1.Pod]()); err == nil {
			t.Errorf("%s was accepted", items)
		}
	}
}
