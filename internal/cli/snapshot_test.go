package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSnapshotFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"old.yaml": "{kind: Node, metadata: {name: n1}, status: {capacity: {cpu: 4}}}",
		"new.yaml": "{kind: Node, metadata: {name: n1}, status: {capacity: {cpu: 8}}}",
		"cut.json": `{"items": [`,
		"pod.yaml": "{kind: Pod, metadata: {name: a}}",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const later = `"allocatable":{"cpu":"8"`
	// The steps build on each other.
	for _, step := range []struct {
		line   string
		status int
		want   string
	}{
		{"--snapshot old.yaml --snapshot new.yaml --output-file out.yaml.gz", 0, ""},
		{"--snapshot out.yaml.gz", 0, later},
		{"--snapshot cut.json --snapshot old.yaml --output-file out.yaml.gz", 1, "cut.json:1: the JSON ends before"},
		{"--snapshot out.yaml.gz --output-file out.yaml.gz", 0, ""},
		{"--snapshot out.yaml.gz", 0, later},
		{"--snapshot pod.yaml", 1, "the snapshot has no nodes"},
		{"--snapshot .", 1, "is a folder"},
		{"--snapshot old.yaml --output-file .", 1, "not a regular file"},
		{"--snapshot old.yaml --cluster east", 2, "cluster"},
		{"--snapshot=", 2, "needs"},
		{"--cluster=", 2, "needs"},
	} {
		var out strings.Builder
		status := Main(strings.Fields("atoll --kubeconfig absent snapshot "+step.line), strings.NewReader(""), &out, &out)
		if status != step.status || !strings.Contains(out.String(), step.want) || strings.Contains(out.String(), `"cpu":"4"`) {
			t.Errorf("%s gave status %d and %q, want %d and %q", step.line, status, &out, step.status, step.want)
		}
	}
	if info, err := os.Stat("out.yaml.gz"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	if left, _ := filepath.Glob(".atoll*"); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}
