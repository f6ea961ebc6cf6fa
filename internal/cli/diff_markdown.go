package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/atoll-fleet/atoll/internal/diff"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

const (
	formatMarkdown = "markdown"
	// GitHub takes comments of 65,536 characters. This leaves room for the last line, and for a few of the caller's.
	maxMarkdown = 60_000
	// These keep one object, or one kind of message, from crowding out the rest.
	maxMarkdownLine     = 400
	maxMarkdownObject   = 8_000
	maxMarkdownMessages = 10
)

// printDiffMarkdown puts all that users wrote into fenced blocks, where nothing is markup, a link or a mention.
func printDiffMarkdown(w io.Writer, report *diff.Report) error {
	var out strings.Builder
	fmt.Fprintf(&out, "### %s\n", diffReach(report))
	var failures, removals []string
	for _, failure := range report.Failures {
		failures = append(failures, diffClusters(failure.Subscription, failure.Clusters)+": "+failure.Message)
	}
	for _, group := range report.Groups {
		for _, object := range group.Objects {
			if object.Action == diff.Delete {
				removals = append(removals, fmt.Sprintf("%s, in %s", object.ObjectRef, phrase.Count(len(group.Clusters), "cluster")))
			}
		}
	}
	// These come first, so that no cut hides them.
	out.WriteString(markdownList("Would fail", failures) + markdownList("Would be deleted", removals) + markdownList("Warnings", report.Warnings))

	omitted := 0
	for _, group := range report.Groups {
		if omitted > 0 {
			omitted += len(group.Objects)
			continue
		}
		title := fmt.Sprintf("\n**%s, %s**\n\n", phrase.Count(len(group.Clusters), "cluster"), diffWords[group.When].short)
		head := markdownLine("# "+diffClusters(group.Subscription, group.Clusters)) + markdownLine("# When: "+diffWhen(group))
		block := ""
		for i, object := range group.Objects {
			head += markdownObject(object)
			longer := title + fenced("diff", head)
			if out.Len()+len(longer) > maxMarkdown {
				omitted = len(group.Objects) - i
				break
			}
			block = longer
		}
		out.WriteString(block)
	}
	if omitted > 0 {
		fmt.Fprintf(&out, "\nNot shown, for length: %s. Run `atoll diff --all` without `-o markdown` for all of them.\n", phrase.Count(omitted, "more difference"))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func markdownList(title string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	var text string
	for _, item := range items[:min(len(items), maxMarkdownMessages)] {
		text += markdownLine(item)
	}
	if more := len(items) - maxMarkdownMessages; more > 0 {
		text += fmt.Sprintf("and %d more\n", more)
	}
	return "\n**" + title + "**\n\n" + fenced("text", text)
}

func markdownObject(object diff.Object) string {
	var text strings.Builder
	text.WriteString("@@ " + clippedLine(diffHeading(object)[2:]) + " @@\n")
	omitted := 0
	for line := range strings.Lines(object.Diff) {
		if text.Len() > maxMarkdownObject {
			omitted++
		} else {
			text.WriteString(clippedLine(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	if omitted > 0 {
		fmt.Fprintf(&text, "# and %s\n", phrase.Count(omitted, "more line"))
	}
	return text.String()
}

func markdownLine(text string) string { return clippedLine(oneLine(text)) + "\n" }

func clippedLine(line string) string {
	if len(line) <= maxMarkdownLine {
		return line
	}
	return fmt.Sprintf("%s [and %d more bytes]", strings.ToValidUTF8(line[:maxMarkdownLine], ""), len(line)-maxMarkdownLine)
}

// fenced uses a fence longer than any run of backticks in the text, so that no line of it can close the block.
func fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + language + "\n" + text + fence + "\n"
}
