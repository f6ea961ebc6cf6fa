package docs

import (
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// target is a file of the repository, and perhaps a heading in it.
type target struct{ path, anchor string }

// targets returns where the page's relative links lead.
func (p page) targets(t *testing.T) []target {
	t.Helper()
	var all []target
	for _, link := range p.links {
		to, err := url.Parse(link)
		switch {
		case err != nil:
			t.Errorf("%s: %v", p.path, err)
		case to.IsAbs():
		case to.Path == "":
			all = append(all, target{p.path, to.Fragment})
		default:
			all = append(all, target{path.Join(path.Dir(p.path), to.Path), to.Fragment})
		}
	}
	return all
}

func find(all []page, path string) page {
	if i := slices.IndexFunc(all, func(p page) bool { return p.path == path }); i >= 0 {
		return all[i]
	}
	return page{}
}

func TestLinksResolve(t *testing.T) {
	all, root := pages(t), testenv.Root(t)
	for _, p := range all {
		for _, to := range p.targets(t) {
			if _, err := os.Stat(filepath.Join(root, to.path)); err != nil || !filepath.IsLocal(to.path) {
				t.Errorf("%s links to %s, which is not in the repository", p.path, to.path)
			} else if anchors := find(all, to.path).anchors; to.anchor != "" && !slices.Contains(anchors, to.anchor) {
				t.Errorf("%s links to %s#%s, but its headings are %v", p.path, to.path, to.anchor, anchors)
			}
		}
	}
}

func TestEveryPageIsInTheIndex(t *testing.T) {
	const index = "docs/README.md"
	all := pages(t)
	listed := find(all, index).targets(t)
	for _, p := range all {
		if strings.HasPrefix(p.path, "docs/") && p.path != index && !slices.Contains(listed, target{path: p.path}) {
			t.Errorf("%s does not link to %s", index, p.path)
		}
	}
}

func TestTheREADMEsShowTheSameCommands(t *testing.T) {
	all, comment := pages(t), regexp.MustCompile(`\s+# .*`)
	transcript := func(path string) (lines string) {
		for _, b := range find(all, path).blocks {
			for _, c := range b.commands() {
				lines += comment.ReplaceAllString(c.text, "") + c.shown
			}
		}
		return lines
	}
	if english, chinese := transcript("README.md"), transcript("README.zh-CN.md"); english == "" || english != chinese {
		t.Errorf("README.md shows\n%s\nand README.zh-CN.md\n%s", english, chinese)
	}
}
