package charts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// Folder writes a chart's files into a temporary folder.
func Folder(tb testing.TB, files map[string]string) string {
	tb.Helper()
	folder := tb.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		check(tb, os.MkdirAll(filepath.Dir(path), 0o700))
		check(tb, os.WriteFile(path, []byte(text), 0o600))
	}
	return folder
}

// Helm runs the real program, and returns its standard output. It skips the test if there is none.
func Helm(tb testing.TB, kubeconfig string, args ...string) string {
	tb.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(tb.Context(), testenv.Program(tb, "helm"), args...)
	command.Env, command.Stderr = []string{"HOME=" + tb.TempDir(), "KUBECONFIG=" + kubeconfig}, &complaints
	out, err := command.Output()
	if err != nil {
		check(tb, fmt.Errorf("helm %s: %w\n%s", strings.Join(args, " "), err, &complaints))
	}
	return string(out)
}
