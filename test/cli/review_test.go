package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

func TestThePullRequestScript(t *testing.T) {
	bash, examples := testenv.Program(t, "bash"), filepath.Join(testenv.Root(t), "examples")
	testenv.Program(t, "git")
	putOnPath(t, "atoll")
	dir := t.TempDir()
	shell := func(script string) result {
		t.Helper()
		var out, errOut strings.Builder
		cmd := exec.Command(bash, "-euc", `commit() { git add -A; git -c user.name=test -c user.email=test@example.com commit -qm change; }; `+script)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &errOut
		cmd.Env = append(os.Environ(), "EXAMPLES="+examples, "KUBECONFIG="+os.DevNull, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
		if err := cmd.Run(); cmd.ProcessState == nil {
			t.Fatal(err)
		}
		return result{t, cmd.ProcessState.ExitCode(), out.String(), errOut.String()}
	}
	const review = `; "$EXAMPLES/pull-request/review.sh" main "my fleet"`
	// go test sees only what this process reads.
	if _, err := os.ReadFile(filepath.Join(examples, "pull-request", "review.sh")); err != nil {
		t.Fatal(err)
	}

	shell(`git init -qb main; touch README; commit; git switch -qc first; mkdir "my fleet"; cp -r "$EXAMPLES"/{app,clusters.yaml} "my fleet"; commit` + review).
		exits(0).prints("nothing to compare")
	shell(`git switch -q main; git merge -q first` + review).exits(0).prints("0 of 3 clusters would change")

	// What main gained after the branch left it is no part of the pull request.
	shell(`git branch second; cp -r "$EXAMPLES/1-common-label" "my fleet"; commit; git switch -q second`).exits(0)
	shell(`cp -r "$EXAMPLES/5-one-cluster-change" "my fleet"; commit`+review+`; test -z "$(git status --porcelain)"`).
		exits(0).prints("### 1 of 3 clusters would change", "cluster-02", "nginx:1.28").omits("deployed-by")

	shell(`echo '{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {password: hunter2}}' >"my fleet/secret.yaml"; commit`+review).
		exits(0).prints("Secret shop/login").omits("hunter2", "aHVudGVyMg")
	shell(`"$EXAMPLES/pull-request/review.sh" absent "my fleet"`).exits(2).says("fetch the whole history")
	shell(`rm "my fleet/clusters.yaml"; sed '/cluster-02/s//cluster-2/' "$EXAMPLES/clusters.yaml" >"my fleet/clusters.yaml"; commit`+review).
		exits(1).prints("do not render cleanly").says("warning:", "clusternet-cluster-02")
}
