package up

import (
	"archive/tar"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/atoll-fleet/atoll/internal/atomicfile"
	"github.com/atoll-fleet/atoll/internal/datadir"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

var record = flag.Bool("record-format", false, "record the current format in testdata; never record a released one again")

// fixture holds the directory of a hub that was killed, and a backup of it. Its keys guard nothing.
func fixture(format int) string {
	return filepath.Join("testdata", fmt.Sprintf("format-%d.tar.zst", format))
}

func TestEveryFormatStillOpens(t *testing.T) {
	t.Parallel()
	if *record {
		recordFormat(t)
	}
	for format := 1; format <= datadir.Format; format++ {
		folder := unpack(t, fixture(format))
		for _, dir := range []string{filepath.Join(folder, "data"), restore(t, filepath.Join(folder, "hub.backup"))} {
			h := start(t, dir, "--sandbox", "1", "--listen", "127.0.0.1:0")
			h.wantValues(t, map[string]string{"kept": "yes"})
			h.atoll(t, "scale", "deployment", "web", "-n", "shop", "--replicas", "4")
			h.atoll(t, "status", "shop", "--wait")
			web, err := kubernetes.NewForConfigOrDie(h.config(t, "cluster-01")).AppsV1().Deployments("shop").Get(t.Context(), "web", metav1.GetOptions{})
			must(t, err)
			if web.Generation < 2 || web.Status.ReadyReplicas != 4 {
				t.Errorf("%s: the member's Deployment has generation %d and %d ready pods, want the old one with 4", dir, web.Generation, web.Status.ReadyReplicas)
			}
			h.stop(t)
		}
	}
}

func recordFormat(t *testing.T) {
	t.Helper()
	folder := t.TempDir()
	h := start(t, filepath.Join(folder, "data"), "--sandbox", "1")
	h.atoll(t, "apply", "-f", "examples/app", "--wait")
	must(t, h.create(t.Context(), "kept", "yes"))
	rig.Command{Args: []string{"backup", "--data-dir", h.dir, filepath.Join(folder, "hub.backup")}}.Run(t)
	h.Kill()
	must(t, os.Truncate(filepath.Join(h.dir, "atoll.lock"), 0)) // it names this machine
	must(t, atomicfile.Replace(fixture(datadir.Format), func(w io.Writer) error {
		packed, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
		must(t, err)
		archive, files := tar.NewWriter(packed), os.DirFS(folder)
		must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || entry.Name() == "kubeconfig" || filepath.Ext(name) == ".tmp" {
				return err
			}
			content, err := fs.ReadFile(files, name)
			must(t, err)
			must(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o600}))
			_, err = archive.Write(content)
			return err
		}))
		return errors.Join(archive.Close(), packed.Close())
	}))
}

func unpack(t *testing.T, path string) string {
	t.Helper()
	file, err := os.Open(path)
	must(t, err)
	defer file.Close() //nolint:errcheck // only read
	packed, err := zstd.NewReader(file)
	must(t, err)
	defer packed.Close()
	folder, archive := t.TempDir(), tar.NewReader(packed)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return folder
		}
		must(t, err)
		content, err := io.ReadAll(archive)
		must(t, err)
		target := filepath.Join(folder, header.Name)
		must(t, os.MkdirAll(filepath.Dir(target), 0o700))
		must(t, os.WriteFile(target, content, 0o600))
	}
}
