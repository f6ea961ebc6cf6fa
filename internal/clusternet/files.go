package clusternet

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/atoll-fleet/atoll/internal/change"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// The folders of an import.
const (
	// AppsDir is what 'atoll apply' is given.
	AppsDir = "apps"
	// ClustersDir is for previews and for joining.
	ClustersDir = "clusters"
)

// Files returns each object's text by its path in the import's folder.
func (i *Import) Files() (map[string][]byte, error) {
	files := map[string][]byte{}
	add := func(dir, name, comment string, object *unstructured.Unstructured) error {
		text, err := yamljson.Marshal(object.Object)
		if err != nil {
			return fmt.Errorf("encode %s: %w", change.RefOf(object), err)
		}
		path := filepath.Join(dir, portable(name)+".yaml")
		// Kinds of two groups can share a name, and names can differ only in what a file's cannot hold.
		for n := 2; files[path] != nil; n++ {
			path = filepath.Join(dir, fmt.Sprintf("%s-%d.yaml", portable(name), n))
		}
		files[path] = append([]byte(comment), text...)
		return nil
	}
	var errs []error
	for _, object := range i.Templates {
		errs = append(errs, add(filepath.Join(AppsDir, "templates", portable(object.GetNamespace())), object.GetKind()+"-"+object.GetName(), "", object))
	}
	for _, object := range i.Own {
		errs = append(errs, add(filepath.Join(AppsDir, portable(object.GetKind()+"s"), portable(object.GetNamespace())), object.GetName(), "", object))
	}
	for _, cluster := range i.Clusters {
		errs = append(errs, add(ClustersDir, cluster.GetName(), howToJoin(cluster), cluster))
	}
	return files, errors.Join(errs...)
}

var unportable = regexp.MustCompile(`^\.|[^a-z0-9.-]`)

// portable makes a name that every file system takes, and that 'atoll apply' does not pass over.
func portable(name string) string {
	const longest = 120
	safe := unportable.ReplaceAllString(strings.ToLower(name), "_")
	if len(safe) > longest {
		return safe[:longest] + "-" + fleet.Hash(name)[:8]
	}
	if safe == "kustomization" || safe == "chart" {
		return safe + "_"
	}
	return safe
}

func howToJoin(cluster *unstructured.Unstructured) string {
	name, labels := cluster.GetName(), cluster.GetLabels()
	var flags strings.Builder
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		fmt.Fprintf(&flags, " --label %s=%s", key, labels[key])
	}
	const start = "# This file is for previews; do not apply it. To have the cluster join, run:\n"
	if mode, _, _ := unstructured.NestedString(cluster.Object, "spec", "syncMode"); cmp.Or(mode, "Push") != "Push" {
		tunnel := map[string]string{"Dual": " --tunnel"}[mode]
		return fmt.Sprintf(start+"#   atoll token create%s > token.yaml\n"+
			"#   atoll install --agent --name %s --bootstrap-kubeconfig token.yaml%s --image IMAGE --context MEMBER\n", &flags, name, tunnel)
	}
	return fmt.Sprintf(start+"#   atoll join %s --member-kubeconfig FILE%s\n", name, &flags)
}

// CheckFolder refuses a folder that holds anything, since files of an earlier import would be applied with the new ones.
func CheckFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; choose another --output-dir", err)
	}
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; choose a new --output-dir", dir)
	}
	return nil
}

// WriteFolder writes all files aside before it moves any into place. Only their owner can read them, as templates may be Secrets.
func WriteFolder(dir string, files map[string][]byte) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(dir, ".atoll-import-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
	for path, text := range files {
		path = filepath.Join(staging, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return err
		}
	}
	for _, top := range []string{ClustersDir, AppsDir} {
		if err := os.Rename(filepath.Join(staging, top), filepath.Join(dir, top)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
