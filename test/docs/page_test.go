// Package docs checks every Markdown page of the repository against the built binary. CONTRIBUTING.md says how to write for it.
package docs

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// page is what a Markdown file holds that can be checked.
type page struct {
	// path starts at the repository's root.
	path           string
	anchors, links []string
	// code has the code spans of the prose.
	code   []string
	blocks []block
}

// block is a fenced block of code.
type block struct {
	line           int
	language, text string
	// run is set by the word "run" after the language, which readers do not see.
	run bool
}

// command is a line for the shell, and the output that the page shows for it.
type command struct{ text, shown string }

func pages(t *testing.T) []page {
	t.Helper()
	root := os.DirFS(testenv.Root(t))
	var all []page
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != "." && (path[0] == '.' || slices.Contains([]string{"testdata", "node_modules", "dist"}, entry.Name())) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".md") {
			return nil
		}
		source, err := fs.ReadFile(root, path)
		all = append(all, parse(path, source))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func parse(path string, source []byte) page {
	source = bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n"))
	p, repeats := page{path: path}, map[string]int{}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	visit(document, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Heading:
			name := anchor(plain(node, source))
			if repeats[name]++; repeats[name] > 1 {
				name = fmt.Sprintf("%s-%d", name, repeats[name]-1)
			}
			p.anchors = append(p.anchors, name)
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.RawHTML:
			p.links = append(p.links, linksIn(node.Segments.Value(source))...)
		case *ast.HTMLBlock:
			p.links = append(p.links, linksIn(node.Lines().Value(source))...)
		case *ast.CodeSpan:
			p.code = append(p.code, strings.ReplaceAll(plain(node, source), "\n", " "))
		case *ast.FencedCodeBlock:
			if node.Info != nil {
				info := strings.Fields(string(node.Info.Value(source)))
				p.blocks = append(p.blocks, block{
					line:     1 + bytes.Count(source[:node.Info.Segment.Start], []byte("\n")),
					language: info[0], run: slices.Contains(info, "run"), text: string(node.Lines().Value(source)),
				})
			}
		}
	})
	return p
}

var linkAttribute = regexp.MustCompile(`\b(?:href|src|srcset)="([^" ]+)`)

func linksIn(html []byte) (links []string) {
	for _, match := range linkAttribute.FindAllSubmatch(html, -1) {
		links = append(links, string(match[1]))
	}
	return links
}

func visit(node ast.Node, do func(ast.Node)) {
	do(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, do)
	}
}

func plain(node ast.Node, source []byte) (all string) {
	visit(node, func(node ast.Node) {
		if part, ok := node.(*ast.Text); ok {
			all += string(part.Value(source))
		}
	})
	return all
}

var punctuation = regexp.MustCompile(`[^\p{L}\p{N}_ -]`)

// anchor names a heading as GitHub does.
func anchor(heading string) string {
	return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

// commands splits a block for the shell. In a console block they follow "$ ", and the other lines are their output.
func (b block) commands() []command {
	if !slices.Contains([]string{"sh", "bash", "console"}, b.language) {
		return nil
	}
	var all []command
	continued := false
	for line := range strings.Lines(b.text) {
		typed, prompted := strings.CutPrefix(line, "$ ")
		trimmed := strings.TrimSpace(line)
		switch {
		case continued:
			all[len(all)-1].text += line
		case b.language == "console" && !prompted:
			if len(all) > 0 {
				all[len(all)-1].shown += line
			}
			continue
		case trimmed == "" || trimmed[0] == '#':
			continue
		default:
			all = append(all, command{text: typed})
		}
		continued = strings.HasSuffix(trimmed, `\`) || strings.HasSuffix(trimmed, "|")
	}
	return all
}

func TestReadingAPage(t *testing.T) {
	p := parse("a.md", []byte("# See why: `atoll explain`\n## JSON\n## JSON\n| a |\n|---|\n| [b](b.md#c) <img src=\"d.png\"> |\n\n<img src=\"e.png\">\n\n"+
		"1. Step\n\n   ```console run\n   $ atoll get \\\n     all\n   NAME |\n   $ true\n   ```\n"))
	if want := []string{"see-why-atoll-explain", "json", "json-1"}; !slices.Equal(p.anchors, want) {
		t.Errorf("anchors %q, want %q", p.anchors, want)
	}
	if !slices.Equal(p.links, []string{"b.md#c", "d.png", "e.png"}) || !slices.Equal(p.code, []string{"atoll explain"}) {
		t.Errorf("links %q, code %q", p.links, p.code)
	}
	want := []command{{"atoll get \\\n  all\n", "NAME |\n"}, {"true\n", ""}}
	if len(p.blocks) != 1 || !p.blocks[0].run || p.blocks[0].line != 12 || !slices.Equal(p.blocks[0].commands(), want) {
		t.Errorf("blocks %+v, want one to run, on line 12, with %q", p.blocks, want)
	}
}
