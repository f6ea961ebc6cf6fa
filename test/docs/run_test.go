package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// reader is somebody who has cloned the repository, started the sandbox of docs/sandbox.md, and pastes commands.
type reader struct{ dir, kubeconfig string }

func newReader(t *testing.T) reader {
	t.Helper()
	dir := t.TempDir()
	for _, folder := range []string{"docs", "examples"} {
		if err := os.CopyFS(filepath.Join(dir, folder), os.DirFS(filepath.Join(testenv.Root(t), folder))); err != nil {
			t.Fatal(err)
		}
	}
	r := reader{dir, filepath.Join(dir, "hub", "kubeconfig")}
	hub := rig.Command{Args: []string{"up", "--data-dir", filepath.Join(dir, "hub"), "--sandbox", "3"}}.Start(t)
	t.Cleanup(hub.Kill)
	testenv.Eventually(t, func() error {
		if _, err := os.Stat(r.kubeconfig); err != nil {
			return fmt.Errorf("%w; the hub's log ends:\n%s", err, hub.LogTail())
		}
		return nil
	})
	return r
}

// withOwnKubeconfig keeps a page that switches contexts from misleading the next.
func (r reader) withOwnKubeconfig(t *testing.T) reader {
	t.Helper()
	config, err := os.ReadFile(r.kubeconfig)
	if err == nil {
		r.kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
		err = os.WriteFile(r.kubeconfig, config, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// paste gives one command to a shell, and checks its exit status and what the page shows of its output.
func (r reader) paste(t *testing.T, c command) error {
	t.Helper()
	path := []string{filepath.Dir(rig.Binary(t)), os.Getenv("PATH")}
	if strings.Contains(c.text, "kubectl ") {
		path = slices.Insert(path, 1, filepath.Dir(testenv.Program(t, "kubectl")))
	}
	result := rig.Command{
		Program: testenv.Program(t, "sh"), Args: []string{"-c", "cd \"$0\" || exit; exec 2>&1\n" + c.text, r.dir},
		Kubeconfig: r.kubeconfig, Env: []string{"PATH=" + strings.Join(path, string(os.PathListSeparator))},
	}.Try(t)
	want := 0
	if strings.HasPrefix(c.text, "atoll diff") || showsError.MatchString(c.shown) {
		want = 1
	}
	if result.Code != want || c.shown != "" && !matches(c.shown, result.Stdout) {
		return fmt.Errorf("$ %s%s\nThe exit status is %d. The page needs %d, and shows:\n%s", c.text, result.Stdout, result.Code, want, c.shown)
	}
	return nil
}

var (
	showsError = regexp.MustCompile(`(?m)^error: `)
	// A command that only looks is repeated until the fleet has caught up, as a reader would repeat it.
	onlyLooks = regexp.MustCompile(`^(atoll|kubectl)( --context \S+)? (status|clusters|get|history|top|describe|pressure)\b`)
	// Pages leave out the reminder that comes with every answer about a sandbox.
	reminder = regexp.MustCompile(`(?mi)^(note|warning): .*simulated.*$`)
	// Ages and times differ from run to run.
	moment = regexp.MustCompile(`\b(\d+s|\d+m\d+s|\d\dm|\d{4}-\d\d-\d\d[ T][\d:]+Z?)\b`)
)

// matches compares output with what a page shows, whatever the spacing. There, "..." stands for any text.
func matches(shown, output string) bool {
	stable := func(text string) string {
		return strings.Join(strings.Fields(moment.ReplaceAllString(text, "TIME")), " ")
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(stable(shown)), `\.\.\.`, ".*")
	pattern = strings.NewReplacer(" .* ", " (.* )?", " .*", "( .*)?", ".* ", "(.* )?").Replace(pattern)
	return regexp.MustCompile("^" + pattern + "$").MatchString(stable(reminder.ReplaceAllString(output, "")))
}

func TestBlocksRunAsPrinted(t *testing.T) {
	r := newReader(t)
	for _, p := range pages(t) {
		blocks := slices.DeleteFunc(p.blocks, func(b block) bool { return !b.run })
		if len(blocks) == 0 {
			continue
		}
		t.Run(p.path, func(t *testing.T) {
			defer r.emptyHub(t)
			r := r.withOwnKubeconfig(t)
			for _, b := range blocks {
				if len(b.commands()) == 0 {
					t.Errorf("%s:%d: the block has no command to run", p.path, b.line)
				}
				for _, c := range b.commands() {
					if onlyLooks.MatchString(c.text) {
						testenv.Eventually(t, func() error { return r.paste(t, c) })
					} else if err := r.paste(t, c); err != nil {
						t.Fatalf("%s:%d:\n%v", p.path, b.line, err)
					}
				}
			}
		})
	}
}

// emptyHub lets the next page begin as on a new sandbox.
func (r reader) emptyHub(t *testing.T) {
	t.Helper()
	const everything = "sub,glob,loc,helmcharts,manifests"
	left := rig.Command{Args: []string{"get", everything, "-A", "-o", "yaml"}, Kubeconfig: r.kubeconfig}.Run(t).Stdout
	if strings.Contains(left, "metadata:") {
		rig.Command{Args: []string{"delete", "--force", "-f", "-"}, Stdin: left, Kubeconfig: r.kubeconfig}.Run(t)
	}
}

func TestMatchingOutput(t *testing.T) {
	const output = "NAME   AGE\nweb    5s\nnote: cluster-01 is simulated\n"
	for shown, want := range map[string]bool{
		"NAME AGE\nweb 5s":      true,
		"NAME AGE\nweb ...":     true,
		"...\nweb 5s\n...":      true,
		"NAME AGE\n...\nweb 5s": true,
		"NAME AGE":              false,
		"NAME AGE\nweb 2m6s":    true,
		"NAME AGE\napi 5s":      false,
		"NAME AGE\nw.b ...":     false,
		"NAME AGE\nwe ...":      false,
	} {
		if got := matches(shown, output); got != want {
			t.Errorf("%q matches: %v, want %v", shown, got, want)
		}
	}
}
