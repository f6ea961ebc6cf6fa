package up

import (
	"os"
	"path/filepath"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func backUp(t *testing.T, dir string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "hub.backup")
	rig.Command{Args: []string{"backup", "--data-dir", dir, file}}.Run(t)
	wantMode(t, file, 0o600)
	return file
}

func restore(t *testing.T, file string) string {
	t.Helper()
	dir := newDir(t)
	rig.Command{Args: []string{"restore", file, "--data-dir", dir}}.Run(t)
	wantMode(t, dir, 0o700)
	return dir
}

func TestARestoredHubTakesUpItsMembers(t *testing.T) {
	t.Parallel()
	// The member lives in another process, so it is no part of the backup.
	elsewhere := start(t, newDir(t), "--sandbox", "1", "--controllers=false")
	h := start(t, newDir(t))
	h.atoll(t, "join", "outside", "--member-kubeconfig", elsewhere.kubeconfig(), "--member-context", "cluster-01")
	h.atoll(t, "apply", "-f", "examples/app", "--wait")

	writers := h.write(t, "busy", 100)
	before := writers.await(t, 20)
	file := backUp(t, h.dir)
	writers.stop()

	must(t, h.create(t.Context(), "too-late", ""))
	late := filepath.Join(t.TempDir(), "late.yaml")
	must(t, os.WriteFile(late, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: late, namespace: default}}"), 0o600))
	h.atoll(t, "subscribe", "late", "-f", late)
	h.atoll(t, "status", "late", "--wait")
	member := kubernetes.NewForConfigOrDie(elsewhere.config(t, "cluster-01"))
	workloads := func() [2]string {
		web, err := member.AppsV1().Deployments("shop").Get(t.Context(), "web", metav1.GetOptions{})
		must(t, err)
		late, err := member.CoreV1().ConfigMaps("default").Get(t.Context(), "late", metav1.GetOptions{})
		must(t, err)
		return [2]string{string(web.UID), string(late.UID)}
	}
	running := workloads()
	seen, err := h.CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})
	must(t, err)
	h.Kill()

	restored := start(t, restore(t, file))
	h.wantValues(t, before) // the old hub's address and credential still work
	if _, found := restored.values(t)["too-late"]; found {
		t.Error("a write after the backup was restored")
	}
	watcher, err := restored.CoreV1().ConfigMaps("default").Watch(t.Context(), metav1.ListOptions{ResourceVersion: seen.ResourceVersion, TimeoutSeconds: new(int64(60))})
	if err == nil {
		defer watcher.Stop()
		if event := <-watcher.ResultChan(); event.Type == watch.Error {
			err = apierrors.FromObject(event.Object)
		}
	}
	if !apierrors.IsResourceExpired(err) {
		t.Errorf("a watch from before the restore got %v, want to be told to list again", err)
	}

	restored.atoll(t, "scale", "deployment", "web", "-n", "shop", "--replicas", "4")
	restored.atoll(t, "status", "shop", "--wait")
	web, err := member.AppsV1().Deployments("shop").Get(t.Context(), "web", metav1.GetOptions{})
	must(t, err)
	if *web.Spec.Replicas != 4 || workloads() != running {
		t.Errorf("the member has %d replicas and the objects %v, want 4 and %v", *web.Spec.Replicas, workloads(), running)
	}
}
