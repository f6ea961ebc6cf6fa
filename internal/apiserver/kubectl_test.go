package apiserver_test

import (
	"bufio"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

const manifest = `apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
        - {name: app, image: "app:1", resources: {limits: {cpu: "1"}}, readinessProbe: {tcpSocket: {port: 80}}}
- apiVersion: GROUP/v1
  kind: Widget
  metadata: {name: small}
  size: 3
`

func TestKubectl(t *testing.T) {
	program := testenv.Program(t, "kubectl")
	s, namespace := shared(t)
	group, cache := namespace+".example.com", t.TempDir()
	defineWidgets(t, s.Config, group)
	kubectl := func(args string) *exec.Cmd {
		global := []string{"--kubeconfig", s.Kubeconfig, "--cache-dir", cache, "--namespace", namespace}
		return exec.CommandContext(t.Context(), program, append(global, strings.Fields(args)...)...)
	}
	first := strings.Replace(manifest, "GROUP", group, 1)
	edit := func(old, with string) string { return strings.Replace(first, old, with, 1) }

	for _, step := range []struct {
		args, input, want string
		code              int
	}{
		{args: "version", want: `Server Version: v1\.\d+\.\d+`},
		{args: "api-resources", want: `(?s)deployments +deploy +apps/v1 +true +Deployment.*widgets +` + group},
		{args: "apply -f -", input: edit("selector:", "selectr:"), want: `unknown field "(spec\.)?selectr"`, code: 1},
		{args: "apply -f -", input: first, want: `deployment.apps/web created`},
		{args: "apply -f -", input: first, want: `deployment.apps/web unchanged\n.*small unchanged`},
		{args: "diff -f -", input: edit("app:1", "app:2"), want: `\+ +- image: app:2`, code: 1},
		{args: "set image deploy/web app=app:3", want: `image updated`},
		{args: "apply --server-side -f -", input: first, want: `conflict with "kubectl-set"`, code: 1},
		{args: "apply --server-side --force-conflicts -f -", input: first, want: `web serverside-applied`},
		{args: "scale deploy/web --replicas 3", want: `scaled`},
		{args: "wait deploy/web --for jsonpath={.spec.replicas}=3", want: `condition met`},
		{args: "get deploy,widgets." + group, want: `(?s)READY.*web +0/3.*SIZE.*small +3`},
		{args: "describe deploy/web", want: `(?s)Replicas: +3 desired.*Image: +app:1.*Events:`},
		{args: "explain deploy.spec.template.spec.containers.image", want: `(?s)FIELD: image <string>.*image name`},
		{args: "explain widgets.size --api-version " + group + "/v1", want: `How large it is`},
	} {
		cmd := kubectl(step.args)
		cmd.Stdin = strings.NewReader(step.input)
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != step.code || !regexp.MustCompile(step.want).Match(out) || strings.Contains(string(out), "warning: error") {
			t.Fatalf("kubectl %s: %v; want code %d and %s in:\n%s", step.args, err, step.code, step.want, out)
		}
	}

	watch := kubectl("get deploy --watch --output-watch-events --no-headers")
	lines := bufio.NewScanner(must(watch.StdoutPipe())(t))
	check(t, watch.Start())
	t.Cleanup(func() { _ = watch.Wait() }) // it is killed when the test's context ends
	for _, want := range []string{"ADDED", "DELETED"} {
		if lines.Scan(); !regexp.MustCompile(want + ` +web +0/3`).MatchString(lines.Text()) {
			t.Fatalf("watched %q, want %s", lines.Text(), want)
		}
		check(t, kubectl("delete deploy/web --ignore-not-found").Run())
	}
}
