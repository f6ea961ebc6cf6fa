package yamljson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var errLeftOver = errors.New("more follows the end of the document; put a line with --- between documents")

func parseYAML(text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document yaml.Node
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	switch err := decoder.Decode(new(yaml.Node)); {
	case err == nil:
		return nil, errLeftOver
	case !errors.Is(err, io.EOF):
		return nil, err
	}
	return document.Content[0], nil
}

// Searching for a fault parses the text some twenty times.
const maxSearchedText = 2 << 20

const unknownAnchor = "unknown anchor"

var (
	tooDeepMessage  = fmt.Sprintf("nesting is deeper than the limit of %d levels", MaxDepth)
	yamlErrorPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// rewordings replace the parser's messages that mislead, or that quote what may be a password without its quotes.
	rewordings = map[string]string{
		unknownAnchor:        "invalid YAML: an alias names no anchor; quote a value that starts with *",
		"exceeded max depth": tooDeepMessage,
	}
)

// locateYAMLFault finds the first line at which text gives err. The parser's own line is
// only that of the enclosing map or list, which may be far above.
func locateYAMLFault(text []byte, err error) *Error {
	message := yamlErrorPrefix.ReplaceAllString(err.Error(), "")
	fault := &Error{Line: 1, Message: "invalid YAML: " + message + "; check the indentation and quoting"}
	for start, better := range rewordings {
		if strings.HasPrefix(message, start) {
			fault.Message, fault.NoAnchor = better, start == unknownAnchor
		}
	}
	if match := yamlErrorPrefix.FindStringSubmatch(err.Error()); match != nil && match[1] != "" {
		fault.Line, _ = strconv.Atoi(match[1]) // the pattern admits only digits
	}
	if len(text) > maxSearchedText {
		return fault
	}
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	fault.Line = 1 + sort.Search(len(ends)-1, func(i int) bool {
		_, partial := parseYAML(text[:ends[i]])
		return partial != nil && partial.Error() == err.Error()
	})
	return fault
}
