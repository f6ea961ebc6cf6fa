package snapshot

import (
	"bytes"
	"errors"
	"io"
)

// jsonDocument reads an object, a List, or an array of objects.
func (s *splitter) jsonDocument() error {
	var text []byte
	first, err := s.nextJSON(nil)
	start := position{line: s.line}
	if err != nil {
		return err
	}
	if first == '[' {
		if err := s.jsonItems(""); err != nil {
			return err
		}
		s.addJSON(item{position: start, text: []byte(`{"kind":"List"}`), endsList: true})
		return nil
	}
	isList := false
	// Text gets all but the items. Its syntax is checked when it is decoded.
	for c := first; c != '}'; {
		text = append(text, c)
		s.discard([]byte{c})
		if c, err = s.nextJSON(&text); err == nil && c == '"' {
			var hadItems bool
			if hadItems, err = s.jsonField(&text, start); err == nil {
				isList = isList || hadItems
				c, err = s.nextJSON(&text)
			}
		}
		if err != nil {
			return err
		}
		if c != ',' && c != '}' {
			return s.unexpected(c, "a comma, a quoted key or }")
		}
	}
	s.discard([]byte{'}'})
	s.addJSON(item{position: start, text: append(text, '}'), endsList: isList})
	return nil
}

func (s *splitter) jsonField(text *[]byte, start position) (hadItems bool, err error) {
	before := len(*text)
	if *text, err = s.jsonValue(*text, start); err != nil {
		return false, err
	}
	isItems := string((*text)[before:]) == `"items"`
	c, err := s.nextJSON(text)
	if err != nil {
		return false, err
	}
	if c != ':' {
		return false, s.unexpected(c, "a colon")
	}
	*text = append(*text, c)
	s.discard([]byte{c})
	if c, err = s.nextJSON(text); err != nil {
		return false, err
	}
	if isItems && c == '[' {
		*text = append(*text, "[]"...)
		_, listKind := typeOf(*text)
		return true, s.jsonItems(listKind)
	}
	*text, err = s.jsonValue(*text, start)
	return false, err
}

func (s *splitter) jsonItems(listKind string) error {
	var scratch []byte
	for number, c := 1, byte('['); c != ']'; number++ {
		s.discard([]byte{c})
		var err error
		if c, err = s.nextJSON(nil); err != nil {
			return err
		}
		if c == ']' && number == 1 {
			break
		}
		if c != '{' {
			return s.unexpected(c, "an object")
		}
		start := position{line: s.line, item: number}
		if scratch, err = s.jsonValue(scratch[:0], start); err != nil {
			return err
		}
		s.addJSON(item{position: start, text: bytes.Clone(scratch), listKind: listKind, inList: true})
		if c, err = s.nextJSON(nil); err != nil {
			return err
		}
		if c != ',' && c != ']' {
			return s.unexpected(c, "a comma or ]")
		}
	}
	s.discard([]byte{']'})
	return nil
}

func (s *splitter) addJSON(it item) {
	s.add(len(it.text), func(d *decoder) []entry { return []entry{d.decode(it)} })
}

func (s *splitter) unexpected(c byte, want string) error {
	return position{line: s.line}.faultf("invalid JSON: found %+q where %s belongs", []byte{c}, want)
}

// buffered returns at least one byte of a JSON value, without moving past it.
func (s *splitter) buffered() ([]byte, error) {
	text, err := s.in.Peek(max(1, s.in.Buffered()))
	if errors.Is(err, io.EOF) {
		return nil, position{line: s.line}.faultf("the JSON ends before all its brackets are closed; is it cut short?")
	} else if err != nil {
		return nil, position{}.faultf("%w", err)
	}
	return text, nil
}

// nextJSON moves up to the next byte that is not white space. It adds line ends to text, so that lines can be counted there.
func (s *splitter) nextJSON(text *[]byte) (byte, error) {
	for {
		chunk, err := s.buffered()
		if err != nil {
			return 0, err
		}
		end, line := skipSpace(chunk, 0), s.line
		s.discard(chunk[:end])
		if text != nil {
			if *text = append(*text, bytes.Repeat([]byte("\n"), s.line-line)...); len(*text) > MaxObjectBytes {
				return 0, position{line: line}.objectTooLarge()
			}
		}
		if end < len(chunk) {
			return chunk[end], nil
		}
	}
}

// jsonValue appends the next value to text.
func (s *splitter) jsonValue(text []byte, start position) ([]byte, error) {
	var scan valueScanner
	before, line := len(text), s.line
	for {
		chunk, err := s.buffered()
		end, done := scan.advance(chunk)
		text = append(text, chunk[:end]...)
		s.discard(chunk[:end])
		if err == nil && len(text) > MaxObjectBytes {
			err = start.objectTooLarge()
		}
		if err != nil {
			// A lost quote or bracket makes a value run on, and is the better thing to report.
			if cause := syntaxFault(text[before:], position{line, start.item}); cause != nil {
				err = cause
			}
			return nil, err
		}
		if done {
			return text, nil
		}
	}
}

// valueScanner finds the end of a JSON value that comes in chunks.
type valueScanner struct {
	depth             int
	inString, escaped bool
}

func (v *valueScanner) advance(chunk []byte) (end int, done bool) {
	for at := 0; at < len(chunk); {
		if v.inString {
			if v.escaped {
				at, v.escaped = at+1, false
			}
			end := stringEnd(chunk, at)
			if end < 0 {
				v.escaped = (len(chunk[at:])-len(bytes.TrimRight(chunk[at:], `\`)))%2 == 1
				break
			}
			at, v.inString = end, false
			if v.depth == 0 {
				return at, true
			}
			continue
		}
		switch chunk[at] {
		case '\n':
			at = skipSpace(chunk, at)
			continue
		case '"':
			v.inString = true
		case '{', '[':
			v.depth++
		case '}', ']':
			if v.depth == 0 {
				return at, true
			}
			if v.depth--; v.depth == 0 {
				return at + 1, true
			}
		case ',':
			if v.depth == 0 {
				return at, true
			}
		}
		at++
	}
	return len(chunk), false
}
