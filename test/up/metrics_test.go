package up

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/atoll-fleet/atoll/internal/testenv"
)

// endpoint is the address at which a process serves both health and metrics.
type endpoint string

func (e endpoint) flags() []string {
	return []string{"--health-addr", string(e), "--metrics-addr", string(e), "--log-format", "json"}
}

func (e endpoint) get(path string) (status int, body string, err error) {
	response, err := http.Get("http://" + string(e) + path)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (e endpoint) answers(t *testing.T, path string, want int, says string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		status, body, err := e.get(path)
		if err == nil && (status != want || !strings.Contains(body, says)) {
			err = fmt.Errorf("%s answered %d %q, want %d %q", path, status, body, want, says)
		}
		return err
	})
}

// series are by name and labels, as they are written.
func (e endpoint) series(t *testing.T) map[string]float64 {
	t.Helper()
	_, body, err := e.get("/metrics")
	must(t, err)
	series := map[string]float64{}
	for line := range strings.Lines(body) {
		if i := strings.LastIndexByte(line, ' '); !strings.HasPrefix(line, "#") {
			series[line[:i]], err = strconv.ParseFloat(strings.TrimSpace(line[i:]), 64)
			must(t, err)
		}
	}
	return series
}

// shows waits for conditions such as "atoll_ready = 1" and "atoll_preemptions_total > 0".
func (e endpoint) shows(t *testing.T, conditions ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		series := e.series(t)
		for _, condition := range conditions {
			words := strings.Fields(condition)
			want, err := strconv.ParseFloat(words[2], 64)
			must(t, err)
			got, exists := series[words[0]]
			if !exists || !map[string]bool{"=": got == want, ">": got > want, "<": got < want}[words[1]] {
				return fmt.Errorf("want %s, got %v (exists: %v)", condition, got, exists)
			}
		}
		return nil
	})
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(t), path))
	must(t, err)
	return string(text)
}

var (
	// Of the words in an expression, only metrics have an underscore.
	selectorPattern = regexp.MustCompile(`\b([a-z]+_[a-z_]+)(?:\{(\w+)(?:=~|!=|=)"([^"]*)"\})?`)
	headingPattern  = regexp.MustCompile(`(?m)^## (.*)$`)
)

// wantAlertsToMatch checks the example alerts against the series of a leading 'atoll up', and against the manual.
func wantAlertsToMatch(t *testing.T, series []string) {
	t.Helper()
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Runbook string }
			}
		}
	}
	must(t, yaml.Unmarshal([]byte(readFile(t, "deploy/alerts.yaml")), &file))
	var sections []string
	for _, heading := range headingPattern.FindAllStringSubmatch(readFile(t, "docs/troubleshooting.md"), -1) {
		sections = append(sections, "docs/troubleshooting.md#"+strings.NewReplacer(" ", "-", "'", "").Replace(strings.ToLower(heading[1])))
	}
	if len(file.Groups) == 0 {
		t.Error("there are no alerts")
	}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			selectors := selectorPattern.FindAllStringSubmatch(rule.Expr, -1)
			if len(selectors) == 0 || !slices.Contains(sections, rule.Annotations.Runbook) {
				t.Errorf("%s names no metric, or its runbook %q is no section", rule.Alert, rule.Annotations.Runbook)
			}
			for _, selector := range selectors {
				for value := range strings.SplitSeq(selector[3], "|") {
					if !slices.ContainsFunc(series, func(s string) bool {
						name, labels, _ := strings.Cut(s, "{")
						return name == selector[1] && (value == "" || strings.Contains(labels, selector[2]+`="`+value+`"`))
					}) {
						t.Errorf("%s uses %s, and no series matches %q", rule.Alert, selector[0], value)
					}
				}
			}
		}
	}
}

// wantDocumentedAndNameless checks each series against the manual, and its labels for what would grow with the fleet.
func wantDocumentedAndNameless(t *testing.T, series []string, names ...string) {
	t.Helper()
	manual, suffix := readFile(t, "docs/operations.md"), regexp.MustCompile(`(_bucket|_sum|_count)$`)
	for _, s := range series {
		name, labels, _ := strings.Cut(s, "{")
		if strings.HasPrefix(name, "atoll_") && !strings.Contains(manual, "`"+suffix.ReplaceAllString(name, "")+"`") {
			t.Errorf("docs/operations.md lacks %s", name)
		}
		if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(labels, name) }) {
			t.Errorf("%s has a name or an address in a label", s)
		}
	}
}
