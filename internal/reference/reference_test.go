package reference

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func mentions(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			t.Errorf("the page lacks %q", part)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	for plain, want := range map[string]string{
		"the hub's 'atoll status' and --dry-run": "the hub's `atoll status` and `--dry-run`",
		`"*" or <none>, in ${cluster.name}`:      "\"\\*\" or \\<none>, in `${cluster.name}`",
		"as https://HOST:PORT.":                  "as `https://HOST:PORT`.",
	} {
		if got := prose(plain); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got, want := row("a | b", "c\nd"), "| a \\| b | c d |\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommandsHaveTheirFlagsAndSubcommands(t *testing.T) {
	root := &cobra.Command{Use: "atoll"}
	token := &cobra.Command{Use: "token", Short: "Make tokens", GroupID: "run"}
	create := &cobra.Command{Use: "create NAME", Short: "Make one", Example: "  atoll token create a"}
	create.Flags().DurationP("ttl", "t", time.Hour, "how long")
	create.Flags().Bool("hub", false, "for a hub")
	root.AddGroup(&cobra.Group{ID: "run", Title: "Run:"})
	root.AddCommand(token, &cobra.Command{Use: "unlisted", GroupID: "run", Hidden: true})
	token.AddCommand(create)
	page := Commands(root)
	mentions(t, page, "| [`token`](#atoll-token) | Make tokens |", "## atoll token create\n", "```text\natoll token create NAME\n```",
		"```sh\natoll token create a\n```", "| `-t, --ttl duration` | how long | `1h0m0s` |", "| `--hub` | for a hub |  |")
	if strings.Contains(page, "unlisted") {
		t.Error("the page has a hidden command")
	}
}

func TestEveryFieldIsDescribed(t *testing.T) {
	kinds, err := Kinds()
	if err != nil {
		t.Fatal(err)
	}
	page, err := Fields(kinds)
	if err != nil {
		t.Fatal(err)
	}
	mentions(t, page, "| `spec.feeds[].kind` | string, required |", "At least 0. At most 1000. Default: `500`.", "One of `ApplyNow`, `ApplyLater`.",
		"| `spec.failover.after` | duration, required |", "| `status.conditions` | list of [Condition](", "Rule: apiVersion is required", "## FitQuery")

	delete(child(child(child(child(kinds[0].Schema, "properties"), "spec"), "properties"), "adopt"), "description")
	if _, err := Fields(kinds); err == nil || !strings.Contains(err.Error(), "Subscription.spec.adopt") {
		t.Errorf("a field without a comment gives %v", err)
	}
}
