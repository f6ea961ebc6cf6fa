package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/drain"
)

func TestMemberCommandsRefuseBadInputBeforeConnecting(t *testing.T) {
	dir := t.TempDir()
	file := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	empty := file("empty", "")
	two := file("two", "{apiVersion: v1, kind: Config, contexts: [{name: a, context: {cluster: x}}, {name: b, context: {cluster: x}}]}")
	for name, tc := range map[string]struct {
		args   []string
		status int
		want   string
	}{
		"no kubeconfig":        {[]string{"join", "east"}, 2, "member-kubeconfig"},
		"a bad name":           {[]string{"join", "East", "--member-kubeconfig", two}, 2, `cluster name "East"`},
		"a label alone":        {[]string{"join", "east", "--member-kubeconfig", two, "--label", "env"}, 2, "KEY=VALUE"},
		"a label twice":        {[]string{"join", "east", "--member-kubeconfig", two, "--label", "a=1,a=2"}, 2, "two values"},
		"the wrong flag":       {[]string{"join", "east", "--member-kubeconfig", two, "-n", "e"}, 2, "--cluster-namespace"},
		"a missing file":       {[]string{"join", "east", "--member-kubeconfig", filepath.Join(dir, "absent")}, 1, "absent"},
		"an empty file":        {[]string{"join", "east", "--member-kubeconfig", empty}, 1, "has no contexts"},
		"no current context":   {[]string{"join", "east", "--member-kubeconfig", two}, 1, `one of ["a" "b"]`},
		"an unknown context":   {[]string{"join", "east", "--member-kubeconfig", two, "--member-context", "c"}, 1, `no context "c"`},
		"a dangling context":   {[]string{"join", "east", "--member-kubeconfig", two, "--member-context", "a"}, 1, "names no cluster"},
		"a negative timeout":   {[]string{"leave", "east", "--timeout", "-1s"}, 2, "negative"},
		"no cluster":           {[]string{"cordon"}, 2, "either name clusters"},
		"an empty selector":    {[]string{"drain", "-l", " "}, 2, "either name clusters"},
		"names and a selector": {[]string{"uncordon", "east", "-l", "a=b"}, 2, "either name clusters"},
		"a negative wait":      {[]string{"drain", "east", "--timeout", "-1s"}, 2, "negative"},
		"no Subscription":      {[]string{"rebalance"}, 2, "name one Subscription"},
		"a bad selector":       {[]string{"clusters", "-l", "a in"}, 2, "--selector"},
	} {
		t.Run(name, func(t *testing.T) {
			var out, errOut bytes.Buffer
			status := Main(append([]string{"atoll", "--kubeconfig", empty}, tc.args...), strings.NewReader(""), &out, &errOut)
			if status != tc.status || !strings.Contains(errOut.String(), tc.want) {
				t.Errorf("got status %d and %q, want %d and %q", status, &errOut, tc.status, tc.want)
			}
		})
	}
}

func TestClusterTable(t *testing.T) {
	now := time.Now()
	born := metav1.NewTime(now.Add(-5 * time.Hour))
	clusters := []*clustersapi.ManagedCluster{{
		ObjectMeta: metav1.ObjectMeta{
			Name: "east", Namespace: "e", CreationTimestamp: born,
			Labels: map[string]string{"env": "prod", clustersapi.LabelClusterName: "east"}, Annotations: map[string]string{clustersapi.AnnotationEvacuate: "true"},
		},
		Spec:   clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Push, ClusterID: "1", Taints: []corev1.Taint{{Key: "old", Effect: "NoSchedule"}}},
		Status: clustersapi.ManagedClusterStatus{KubernetesVersion: "v1.34.3\x1b", APIServerURL: "https://e", Conditions: []metav1.Condition{{Type: "Ready", Reason: "Ready"}}},
	}, {
		ObjectMeta: metav1.ObjectMeta{Name: "west", Namespace: "w", CreationTimestamp: born},
		Spec:       clustersapi.ManagedClusterSpec{SyncMode: clustersapi.Pull, ClusterID: "2"},
	}}
	var out bytes.Buffer
	if err := printClusterTable(&out, clusters, true, now); err != nil {
		t.Fatal(err)
	}
	want := `NAME   NAMESPACE   STATUS             KUBERNETES   AGE   LABELS     TAINTS           MODE   SERVER      ID
east   e           Ready,Evacuating   v1.34.3      5h    env=prod   old:NoSchedule   Push   https://e   1
west   w           Unknown            <none>       5h    <none>     <none>           Pull   <none>      2
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestClusterTableWithRoom(t *testing.T) {
	amounts := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	}
	now := time.Now()
	cluster := func(name string, taints []corev1.Taint, capacity *clustersapi.Capacity) *clustersapi.ManagedCluster {
		return &clustersapi.ManagedCluster{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: name, CreationTimestamp: metav1.NewTime(now)},
			Spec:       clustersapi.ManagedClusterSpec{Taints: taints}, Status: clustersapi.ManagedClusterStatus{Capacity: capacity},
		}
	}
	var out bytes.Buffer
	if err := printClusterTable(&out, []*clustersapi.ManagedCluster{
		cluster("a", nil, &clustersapi.Capacity{Nodes: 3, ReadyNodes: 2, Allocatable: amounts("8", "32Gi"), Requested: amounts("2500m", "33Gi"), Limits: amounts("12", "8Gi")}),
		cluster("b", drain.Cordoned(nil), &clustersapi.Capacity{}),
		cluster("c", drain.Drained(drain.Cordoned(nil), now), nil),
	}, false, now); err != nil {
		t.Fatal(err)
	}
	want := `NAME   NAMESPACE   STATUS             KUBERNETES   AGE   NODES   CPU-FREE   CPU-LIMITS   MEMORY-FREE   MEMORY-LIMITS   LABELS
a      a           Unknown            <none>       0s    2/3     5.5/8      150%         0/32Gi        25%             <none>
b      b           Unknown,Cordoned   <none>       0s    0/0     0/0        -            0/0           -               <none>
c      c           Unknown,Drained    <none>       0s    -       -          -            -             -               <none>
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}
