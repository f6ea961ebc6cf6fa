package progress

import (
	"fmt"
	"strings"
	"time"
)

const maxCells = 30

// line stays short of the last column, since a line that wraps cannot be erased.
func line(title string, done, total int, elapsed time.Duration, width int) string {
	var figures string
	if total > 0 {
		figures = fmt.Sprintf(" %d/%d", done, total)
	} else if done > 0 {
		figures = fmt.Sprintf(" %d", done)
	}
	if elapsed >= time.Second {
		figures += fmt.Sprintf(" (%s)", elapsed.Truncate(time.Second))
	}
	if cells := min(maxCells, width-1-len(title)-len(" []")-len(figures)); total > 0 && cells >= 5 {
		filled := cells * max(0, min(done, total)) / total
		title += " [" + strings.Repeat("=", filled) + strings.Repeat(" ", cells-filled) + "]"
	}
	text := title + figures
	return text[:max(0, min(len(text), width-1))]
}
