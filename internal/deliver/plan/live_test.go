package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestHealthIsNeverThatOfAnEarlierGeneration(t *testing.T) {
	const (
		deployment = "apiVersion: apps/v1, kind: Deployment, spec: {replicas: 2}"
		stateful   = "apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 2}"
		daemons    = "apiVersion: apps/v1, kind: DaemonSet"
		custom     = "apiVersion: example.com/v1, kind: Certificate"
		available  = "readyReplicas: 2, availableReplicas: 2, conditions: [{type: Available, status: 'True'}]"
		scheduled  = "desiredNumberScheduled: 2, currentNumberScheduled: 2, numberAvailable: 2, numberReady: 2"
	)
	for _, test := range []struct {
		kind, status string
		want         State
	}{
		{deployment, "observedGeneration: 2, replicas: 2, updatedReplicas: 2, " + available, Ready},
		{deployment, "observedGeneration: 1, replicas: 2, updatedReplicas: 2, " + available, Waiting},
		{deployment, "observedGeneration: 2, replicas: 2, updatedReplicas: 0, " + available, Waiting},
		{deployment, "observedGeneration: 2, replicas: 4, updatedReplicas: 2, " + available, Waiting},
		{deployment, "observedGeneration: 1, conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]", Waiting},
		{stateful, "observedGeneration: 2, replicas: 2, currentReplicas: 2, currentRevision: b, updateRevision: b, " + available, Ready},
		{stateful, "observedGeneration: 2, replicas: 2, currentReplicas: 2, currentRevision: a, updateRevision: b, " + available, Waiting},
		{daemons, "observedGeneration: 2, updatedNumberScheduled: 2, " + scheduled, Ready},
		{daemons, "observedGeneration: 2, updatedNumberScheduled: 1, " + scheduled, Waiting},
		{custom, "conditions: [{type: Ready, status: 'True', observedGeneration: 2}]", Ready},
		{custom, "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]", Waiting},
		{custom, "conditions: [{type: Ready, status: 'True'}]", Ready},
		{custom, "observedGeneration: 2, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]", Ready},
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{metadata: {generation: 2}, "+test.kind+", status: {"+test.status+"}}"), &object.Object); err != nil {
			t.Fatal(err)
		}
		if got, message := health(object); got != test.want {
			t.Errorf("%s with %s: got state %d (%s), want %d", object.GetKind(), test.status, got, message, test.want)
		}
	}
}
