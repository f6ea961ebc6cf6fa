// Package terminal decides what an output can show. Nothing else should read TERM or NO_COLOR.
package terminal

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Is tells whether a stream is a terminal, and not a pipe or a file.
func Is(stream any) bool {
	file, is := stream.(*os.File)
	return is && term.IsTerminal(int(file.Fd()))
}

// Steerable tells whether w is a terminal that understands escape sequences.
func Steerable(w io.Writer) bool { return Is(w) && understandsEscapes(os.Getenv) }

// Colored tells whether w gets colour when no flag says otherwise.
func Colored(w io.Writer) bool { return Is(w) && wantsColor(os.Getenv) }

// Width returns the columns of w, or 0 if it is no terminal or does not say.
func Width(w io.Writer) int {
	if file, is := w.(*os.File); is {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

func understandsEscapes(getenv func(string) string) bool {
	// Windows Terminal sets no TERM.
	kind := getenv("TERM")
	return kind != "dumb" && (kind != "" || getenv("WT_SESSION") != "")
}

func wantsColor(getenv func(string) string) bool {
	return understandsEscapes(getenv) && getenv("NO_COLOR") == ""
}
