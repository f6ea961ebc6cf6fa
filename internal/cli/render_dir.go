package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/atoll-fleet/atoll/internal/preview"
)

const maxFileName = 255

// renderedMark is the first line of a file in --output-dir. It names the file, so a copy under another
// name is the user's. Later releases recognise their files by it, so it must not change.
func renderedMark(file string) string {
	return "# " + file + " is written by 'atoll render', which replaces and removes it.\n"
}

func isRendered(path string) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // it is only read
	mark := renderedMark(filepath.Base(path))
	start := make([]byte, len(mark))
	_, err = io.ReadFull(file, start)
	// An editor or Git may have changed the line's ending.
	return err == nil && strings.TrimSpace(string(start)) == strings.TrimSpace(mark)
}

// writeRendered writes a file for each cluster. Like a member, one that failed keeps its last good state.
// If all the clusters were rendered, it removes the files of those that are gone.
func (a *app) writeRendered(dir string, clusters []preview.Cluster, all bool) error {
	wanted := map[string]bool{}
	for _, cluster := range clusters {
		file := cluster.Name + ".yaml"
		if len(validation.IsDNS1123Subdomain(cluster.Name)) > 0 || len(file) > maxFileName {
			return fmt.Errorf("cluster %q cannot be the name of a file; rename it, or leave out --output-dir", cluster.Name)
		}
		path := filepath.Join(dir, file)
		if _, err := os.Lstat(path); err == nil && !isRendered(path) {
			return fmt.Errorf("%s was not written by 'atoll render'; move it, or choose another --output-dir", path)
		}
		wanted[file] = true
	}
	written, err := replaceRendered(dir, clusters)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.errOut, "wrote the files of %d of %d clusters to %s\n", written, len(clusters), printable(dir))
	if !all {
		return nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !wanted[entry.Name()] && isRendered(path) {
			fmt.Fprintf(a.errOut, "removing %s, whose cluster is gone\n", printable(path))
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// replaceRendered writes all files aside before it moves any into place, so a full disk changes nothing.
func replaceRendered(dir string, clusters []preview.Cluster) (written int, err error) {
	if err := os.MkdirAll(dir, fs.ModePerm); err != nil {
		return 0, err
	}
	staging, err := os.MkdirTemp(dir, ".atoll-render-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()

	var files []string
	encoded := yamlCache{}
	for _, cluster := range clusters {
		if cluster.Incomplete {
			continue
		}
		file := cluster.Name + ".yaml"
		text, err := encoded.documents([]byte(renderedMark(file)), cluster)
		if err != nil {
			return 0, err
		}
		const ownerOnly = 0o600 // the objects may be Secrets
		if err := os.WriteFile(filepath.Join(staging, file), text, ownerOnly); err != nil {
			return 0, err
		}
		files = append(files, file)
	}
	for _, file := range files {
		if err := os.Rename(filepath.Join(staging, file), filepath.Join(dir, file)); err != nil {
			return 0, err
		}
	}
	return len(files), nil
}
