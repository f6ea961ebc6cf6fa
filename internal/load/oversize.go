package load

import (
	"bytes"
	"fmt"

	"github.com/atoll-fleet/atoll/internal/yamljson"
)

// maxStretch is more than the end of one object and the start of the next can hold.
const maxStretch = 2*MaxObject + 1<<20

// findOversize finds an object that is far too large without parsing it, which can take a hundred times its size in memory.
// In any layout each object has the word metadata, so it measures from one to the next, but for blanks and comment lines.
func findOversize(text []byte) *yamljson.Error {
	offset := 0
	for stretch := range bytes.SplitAfterSeq(text, []byte("metadata")) {
		if len(stretch) > maxStretch && substance(stretch) > maxStretch {
			return &yamljson.Error{
				Line: yamljson.LineAt(text, offset), OverLimit: true,
				Message: fmt.Sprintf("what starts here is far over the limit of %d MiB for one object; split it, or leave the file out if it holds other data", MaxObject>>20),
			}
		}
		offset += len(stretch)
	}
	return nil
}

func substance(text []byte) (size int) {
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			size += len(line) - bytes.Count(line, []byte(" "))
		}
	}
	return size
}
