package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"
)

// The pauses: for a sentence, and for what a command printed.
const (
	glanceTime  = 1200 * time.Millisecond
	readingTime = 3 * time.Second
)

// Codes of a terminal's styles.
const bold, cyan = "1", "36"

// page is where the story is printed.
type page struct {
	out           io.Writer
	styled, paced bool
}

func (p page) text(lines ...string) { fmt.Fprintln(p.out, strings.Join(lines, "\n")) }

func (p page) title(line string) { p.text(p.style(bold, line)) }

// prompt heads a block of output.
func (p page) prompt(line string) { p.text("", indent+p.style(cyan, line)) }

func (p page) style(code, text string) string {
	if !p.styled {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p page) pause(ctx context.Context, length time.Duration) {
	if p.paced {
		select {
		case <-ctx.Done():
		case <-time.After(length):
		}
	}
}

const indent = "  "

// indenter sets output off from the narration.
type indenter struct {
	out     io.Writer
	midLine bool
}

func (w *indenter) Write(text []byte) (int, error) {
	var indented []byte
	for line := range bytes.Lines(text) {
		if !w.midLine && line[0] != '\n' {
			indented = append(indented, indent...)
		}
		indented, w.midLine = append(indented, line...), line[len(line)-1] != '\n'
	}
	_, err := w.out.Write(indented)
	return len(text), err
}

// watchedWriter tells when nobody reads any more.
type watchedWriter struct {
	out    io.Writer
	broken func()
}

func (w watchedWriter) Write(text []byte) (int, error) {
	n, err := w.out.Write(text)
	if err != nil {
		w.broken()
	}
	return n, err
}
