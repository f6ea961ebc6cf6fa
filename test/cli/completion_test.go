package cli_test

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/cli"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

// offers checks the completions of a line's last word, which is empty after a space.
func (s *scene) offers(line, want string) {
	s.Helper()
	var out strings.Builder
	cli.Main(append([]string{"atoll", "__completeNoDesc", "--kubeconfig", s.kubeconfig}, strings.Split(s.fill(line), " ")...), nil, &out, io.Discard)
	words := strings.Fields(out.String())
	if got := strings.Join(words[:len(words)-1], " "); got != s.fill(want) { // the last is cobra's directive
		s.Errorf("%q offers %q, want %q", line, got, s.fill(want))
	}
}

func TestCompletionKnowsTheHub(t *testing.T) {
	t.Setenv("ATOLL_COMPLETION_TIMEOUT", testenv.Deadline.String())
	s := newScene(t)
	s.apply(cluster, deployment("web:1"), configMap("a", "1"), configMap("b", "1"),
		subscription("app", everything, "rollout: {stages: [{name: canary, clusterAffinity: {matchLabels: {ring: a}}}, {name: rest, clusterAffinity: {}}]}"),
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: SCENE-templates}}`,
		`{apiVersion: example.com/v1, kind: Deployment, metadata: {name: odd, namespace: SCENE}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "$(date)"}}`)
	t.Cleanup(func() { s.ok("", "delete deployment.example.com odd -n SCENE --force") }) // it makes the word ambiguous for other tests
	for sub, number := range map[string]int64{"app": 3, "app-2": 4} {
		s.must(s.hub.Create(t.Context(), &appsapi.Revision{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: fleet.RevisionName(sub, number)},
			Spec:       appsapi.RevisionSpec{Subscription: sub, Number: number, Payload: appsapi.Payload{Digest: fleet.Digest(nil), Encoding: appsapi.EncodingZstd, Data: []byte("x")}},
		}))
	}
	for line, want := range map[string]string{
		"leave SCENE":                    "SCENE",
		"leave SCENE ":                   "",
		"cordon SCENE SCENE":             "",
		"sync app --cluster other,SCENE": "other,SCENE",
		"drain -l scene=SCENE":           "scene=SCENE",
		"sandbox disconnect SCENE":       "",
		"status -n SCENE ":               "app",
		"rollback SCENE":                 "SCENE/app",
		"rollback SCENE/app --to ":       "3",
		"promote app -n SCENE --stage ":  "canary rest",
		"get -n SCENE":                   "SCENE SCENE-templates",
		"get configm":                    "configmap",
		"get deploym":                    "deployment.apps deployment.example.com",
		"get cm -n SCENE ":               "a b",
		"get cm -n SCENE a ":             "b",
		"get cm,sub -n SCENE a":          "a app",
		"get cm -A fa":                   "far",
		"get role -n SCENE ":             "",
		"delete -n SCENE cm/a configm":   "configmap/",
		"delete -n SCENE cm/a cm/":       "cm/b",
		"edit -n SCENE sub/":             "sub/app",
		"edit -n SCENE cm a ":            "",
		"explain --cluster SCENE cm/fa":  "cm/far",
	} {
		s.offers(line, want)
	}
	s.as("stranger").offers("status -n SCENE ", "")

	putOnPath(t, "kubectl-atoll", "kubectl_complete-atoll")
	t.Setenv("KUBECONFIG", s.kubeconfig)
	out, err := exec.Command(testenv.Program(t, "kubectl"), "__complete", "atoll", "status", "-n", s.ns, "").Output()
	if err != nil || string(out) != "app\n:4\n" {
		t.Errorf("kubectl offers %q: %v", out, err)
	}
}
