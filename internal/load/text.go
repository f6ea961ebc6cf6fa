package load

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// DecodeText returns a file as UTF-8 with LF line ends.
func DecodeText(raw []byte) ([]byte, *yamljson.Error) {
	text := raw
	if wide, unit := WideEncoding(raw); wide != nil {
		var err error
		if text, err = wide.NewDecoder().Bytes(raw); err != nil || len(raw)%unit != 0 {
			return nil, &yamljson.Error{Message: "the file starts as UTF-16 or UTF-32 but does not go on so; save it as UTF-8"}
		}
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		// CRLF that went through a second conversion has two CRs.
		for _, end := range []string{"\r\r\n", "\r\n", "\r"} {
			text = bytes.ReplaceAll(text, []byte(end), []byte("\n"))
		}
	}
	text = bytes.TrimSuffix(text, []byte("\x1a")) // DOS's end-of-file mark
	if i := bytes.IndexByte(text, 0); i >= 0 {
		return nil, &yamljson.Error{Line: yamljson.LineAt(text, i), Message: "a NUL byte shows that this is not text, or mixes encodings; give YAML or JSON in UTF-8"}
	}
	if !utf8.Valid(text) {
		i := 0
		for r, size := utf8.DecodeRune(text); r != utf8.RuneError || size > 1; r, size = utf8.DecodeRune(text[i:]) {
			i += size
		}
		return nil, &yamljson.Error{Line: yamljson.LineAt(text, i), Message: "the text is not UTF-8, but perhaps Windows-1252 or GBK; save the file as UTF-8"}
	}
	return text, nil
}

// WideEncoding tells UTF-16 and UTF-32 by a byte order mark, or by the zeros around a first ASCII character.
func WideEncoding(raw []byte) (wide encoding.Encoding, unitSize int) {
	switch head := string(raw[:min(len(raw), 4)]); {
	case head == "\xFF\xFE\x00\x00" || head == "\x00\x00\xFE\xFF":
		return utf32.UTF32(utf32.BigEndian, utf32.ExpectBOM), 4
	case len(head) < 2:
	case head[:2] == "\xFE\xFF" || head[0] == 0 && head[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), 2
	case head[:2] == "\xFF\xFE" || head[0] != 0 && head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), 2
	}
	return nil, 0
}

var topLevelKey = regexp.MustCompile(`(?im)^(apiVersion|kind|metadata)[:：]`)

// miscasedKeys finds, in a document that cannot be parsed, the keys that would be the next thing wrong with it.
func miscasedKeys(document *yamljson.Document) []*yamljson.Error {
	if len(document.Errors) == 0 {
		return nil
	}
	var found []*yamljson.Error
	head := document.Text[:min(len(document.Text), 4<<10)]
	for _, match := range topLevelKey.FindAllSubmatchIndex(head, -1) {
		key := string(head[match[2]:match[3]])
		if right := strings.Replace(strings.ToLower(key), "version", "Version", 1); key != right {
			found = append(found, &yamljson.Error{
				Line:    document.Line + yamljson.LineAt(head, match[0]) - 1,
				Message: fmt.Sprintf("%q is not a field, since case matters; did you mean %q?", key, right),
			})
		}
	}
	return found
}
