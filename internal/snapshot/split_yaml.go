package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
)

// anchoredBytes is how long a fragment with an anchor may grow, since an alias cannot reach into another fragment.
const anchoredBytes = MaxObjectBytes / 2

var (
	documentMarker = regexp.MustCompile(`^(\x{FEFF}|(---|\.\.\.)(\s|$))`)
	itemsKey       = regexp.MustCompile(`^["']?items["']? *:\s*(#.*)?\s*$`)
	kindKey        = regexp.MustCompile(`^["']?kind["']? *: +["']?(\w+)`)
	anchor         = regexp.MustCompile(`[-:,\[] +&\w`)
)

// fragment is a YAML document, or a run of a long List's lines made into one.
type fragment struct {
	text []byte
	line int
	// listKind is the List's kind, if that came before.
	listKind string
	// resumed is set when some of the List came before, and unfinished when more of it follows.
	resumed, unfinished bool
}

// yamlDocument reads one document. It cuts a long List between items, which start with a dash at one indentation.
func (s *splitter) yamlDocument() error {
	f := fragment{line: s.line}
	var inItems, hasItems, hasVersion, anchored bool
	dashIndent, objectStart, objectLine := -1, 0, s.line
	for {
		head, err := s.in.Peek(len(versionKey))
		if err != nil && !errors.Is(err, io.EOF) {
			return position{}.faultf("%w", err)
		}
		// Lists that were appended to one file have no marker between them.
		if len(head) == 0 || len(f.text) > 0 && head[0] != ' ' &&
			(documentMarker.Match(head) || hasItems && hasVersion && string(head) == versionKey) {
			s.addYAML(f)
			return nil
		}
		start, number := len(f.text), s.line
		if f.text, err = s.appendLine(f.text, objectStart+MaxObjectBytes); err != nil {
			return err
		}
		if len(f.text)-objectStart > MaxObjectBytes {
			return position{line: objectLine}.objectTooLarge()
		}
		line := f.text[start:]
		indent := skipSpace(line, 0)
		switch {
		case indent == len(line) || line[indent] == '#':
			continue
		case inItems && startsItem(line[indent:]) && (dashIndent < 0 || indent == dashIndent):
			if dashIndent >= 0 && start >= batchBytes && (!anchored || start >= anchoredBytes) {
				s.addYAML(fragment{text: f.text[:start], line: f.line, listKind: f.listKind, resumed: f.resumed, unfinished: true})
				f.text = append(append(make([]byte, 0, batchBytes+batchBytes/8), resumedList...), line...)
				f.line, f.resumed, start, anchored = number-1, true, len(resumedList), false
			}
			dashIndent, objectStart, objectLine = indent, start, number
		case indent == 0:
			inItems, dashIndent = itemsKey.Match(line), -1
			hasItems = hasItems || bytes.HasPrefix(line, []byte("items:"))
			hasVersion = hasVersion || bytes.HasPrefix(line, []byte(versionKey))
			if kind := kindKey.FindSubmatch(line); kind != nil && !f.resumed {
				f.listKind = string(kind[1])
			}
		}
		anchored = anchored || bytes.IndexByte(line, '&') >= 0 && anchor.Match(line)
	}
}

const (
	versionKey = "apiVersion:"
	// resumedList starts each fragment but the first.
	resumedList = "items:\n"
)

func startsItem(text []byte) bool { return text[0] == '-' && (len(text) == 1 || isSpace(text[1])) }

// appendLine stops early once text is longer than limit.
func (s *splitter) appendLine(text []byte, limit int) ([]byte, error) {
	for len(text) <= limit {
		part, err := s.in.ReadSlice('\n')
		text = append(text, part...)
		if err == nil || errors.Is(err, io.EOF) {
			break
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, position{}.faultf("%w", err)
		}
	}
	s.line++
	return text, nil
}

func (s *splitter) addYAML(f fragment) {
	s.add(len(f.text), func(d *decoder) []entry { return d.decodeYAML(f) })
}
