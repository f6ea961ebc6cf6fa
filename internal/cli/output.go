package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/atoll-fleet/atoll/internal/terminal"
	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// The values of -o.
const (
	formatJSON = "json"
	formatYAML = "yaml"
	formatName = "name"
	formatWide = "wide"
	// formatJSONPath is followed by its template.
	formatJSONPath = "jsonpath="
)

// outputFlag is -o. An empty format asks for the command's default.
type outputFlag struct {
	format  string
	allowed []string
	path    *jsonpath.JSONPath
}

// addTo adds the flag, which takes the given formats, or else json and yaml.
func (o *outputFlag) addTo(cmd *cobra.Command, formats ...string) {
	if o.allowed = formats; len(formats) == 0 {
		o.allowed = []string{formatJSON, formatYAML}
	}
	cmd.Flags().VarP(o, "output", "o", "the output format: "+strings.Join(o.allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc("output", completeWords(o.allowed...)) // the flag exists
}

func (o *outputFlag) String() string { return o.format }
func (o *outputFlag) Type() string   { return "format" }

func (o *outputFlag) Set(format string) error {
	if template, is := strings.CutPrefix(format, formatJSONPath); is && slices.Contains(o.allowed, formatJSONPath) {
		if !strings.Contains(template, "{") {
			return errors.New("give a template in braces, as in jsonpath='{.metadata.name}'")
		}
		o.format, o.path = formatJSONPath, jsonpath.New("output").AllowMissingKeys(true)
		return o.path.Parse(template)
	}
	if !slices.Contains(o.allowed, format) {
		return fmt.Errorf("use one of %s", strings.Join(o.allowed, ", "))
	}
	o.format = format
	return nil
}

// structured tells whether JSON, YAML or a JSONPath was asked for.
func (o *outputFlag) structured() bool {
	return o.format == formatJSON || o.format == formatYAML || o.format == formatJSONPath
}

// print writes a value in the structured format that was asked for, else as YAML.
func (o *outputFlag) print(w io.Writer, value any) error {
	if o.format == formatJSON {
		return printJSON(w, value)
	}
	if o.format == formatJSONPath {
		return printPath(w, o.path, value)
	}
	return printYAML(w, value)
}

// printPath gives scripts the exact bytes, and a terminal only printable ones.
func printPath(w io.Writer, path *jsonpath.JSONPath, value any) error {
	var result strings.Builder
	if err := path.Execute(&result, value); err != nil {
		return fmt.Errorf("-o jsonpath: %w", err)
	}
	text := result.String()
	if terminal.Is(w) {
		text = printable(text)
	}
	_, err := io.WriteString(w, text)
	return err
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printYAML writes a value as its JSON form would read.
func printYAML(w io.Writer, value any) error {
	text, err := yamljson.Marshal(value)
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}

// table aligns columns as kubectl does.
type table struct{ writer *tabwriter.Writer }

func newTable(w io.Writer, headers ...string) *table {
	t := &table{tabwriter.NewWriter(w, 6, 4, 3, ' ', 0)}
	if len(headers) > 0 {
		fmt.Fprintln(t.writer, joinCells(headers...))
	}
	return t
}

// row adds a line. Cells are printed as by fmt.Sprint.
func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = fmt.Sprint(cell)
	}
	fmt.Fprintln(t.writer, joinCells(texts...))
}

func (t *table) flush() error { return t.writer.Flush() }

var breaksToSpaces = strings.NewReplacer("\n", " ", "\t", " ")

// joinCells joins cells with tabs, and leaves no tab or line break inside any of them.
func joinCells(cells ...string) string {
	clean := make([]string, len(cells))
	for i, cell := range cells {
		clean[i] = breaksToSpaces.Replace(printable(cell))
	}
	return strings.Join(clean, "\t")
}

// printable drops what would steer a terminal from text that users or members wrote. Tabs and line feeds stay.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, text)
}

// printObjects writes what 'kubectl apply' takes: YAML documents, or a List in JSON.
func printObjects(w io.Writer, format string, objects []*unstructured.Unstructured) error {
	if format == formatJSON {
		return printJSON(w, asList(objects))
	}
	for _, object := range objects {
		fmt.Fprintln(w, "---")
		if err := printYAML(w, object.Object); err != nil {
			return err
		}
	}
	return nil
}

func asList(objects []*unstructured.Unstructured) map[string]any {
	items := make([]any, len(objects))
	for i, object := range objects {
		items[i] = object.Object
	}
	return map[string]any{"apiVersion": "v1", "kind": "List", "items": items}
}
