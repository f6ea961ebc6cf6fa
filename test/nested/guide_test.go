package nested

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestTheGuideWorksAsPrinted(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "nested-hubs.md"))
	must(t, err)
	// The hubs must not outlive a failure, nor keep the output open.
	script := "set -e\ntrap 'kill $running 2>/dev/null || true' EXIT\n"
	for _, block := range regexp.MustCompile("(?s)```sh\r?\n(.*?)```").FindAllSubmatch(page, -1) {
		script += string(block[1])
	}
	output := rig.Command{
		Program: testenv.Program(t, "sh"), Args: []string{"-c", script},
		Env: []string{"PATH=" + filepath.Dir(rig.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH"), "TMPDIR=" + t.TempDir()},
	}.Run(t).Stdout
	must(t, mentions(output, "child hub eu joined", "in all, 3 of 3 clusters ready through 2 hubs", "eu europe Ready 2 - 2/2", "cluster-02 Ready 2 3/3"))
}
