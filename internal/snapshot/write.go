package snapshot

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// Writer writes a List, item by item. Its kind comes last, so that a Reader refuses one that was never closed.
type Writer struct {
	out    *bufio.Writer
	layout layout
	items  int
	pruner pruner
}

type layout struct {
	start, separator, end string
	format                func(compact []byte) ([]byte, error)
}

// NewJSONWriter writes JSON, with one object on each line.
func NewJSONWriter(w io.Writer) *Writer {
	return newWriter(w, layout{"{\"apiVersion\":\"v1\",\"items\":[\n", ",\n", "\n],\"kind\":\"List\"}\n", func(compact []byte) ([]byte, error) {
		return compact, nil
	}})
}

// NewYAMLWriter writes YAML in kubectl's layout.
func NewYAMLWriter(w io.Writer) *Writer {
	return newWriter(w, layout{"apiVersion: v1\nitems:\n", "", "kind: List\n", func(compact []byte) ([]byte, error) {
		value, err := yamljson.Parse(compact)
		if err != nil {
			return nil, err
		}
		return yamljson.Marshal([]any{value})
	}})
}

func newWriter(w io.Writer, l layout) *Writer {
	return &Writer{out: bufio.NewWriterSize(w, 64<<10), layout: l}
}

// Write adds an object, which must state its kind, with only the fields that a snapshot keeps.
func (w *Writer) Write(object runtime.Object) error {
	apiVersion, name := object.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	kind := kindOf(apiVersion, name)
	if kind == nil {
		return fmt.Errorf("a snapshot cannot hold the kind %q", name)
	}
	text, err := json.Marshal(object)
	if err == nil {
		text, err = w.pruner.prune(text, kind.shape())
	}
	if err == nil {
		text, err = w.layout.format(text)
	}
	if err != nil {
		return fmt.Errorf("encode a %s: %w", name, err)
	}
	before := w.layout.separator
	if w.items++; w.items == 1 {
		before = w.layout.start
	}
	_, err = w.out.Write(bytes.Join([][]byte{[]byte(before), text}, nil))
	return err
}

// Close ends the List.
func (w *Writer) Close() error {
	end := w.layout.end
	if w.items == 0 {
		end = w.layout.start + end
	}
	if _, err := w.out.WriteString(end); err != nil {
		return err
	}
	return w.out.Flush()
}
