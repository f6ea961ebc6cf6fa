package cli

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/pods"
)

// colorFlag is --color. Left out, it is empty, which means auto.
type colorFlag string

var colorChoices = []string{"auto", "always", "never"}

func (c *colorFlag) String() string { return string(*c) }
func (c *colorFlag) Type() string   { return "when" }

func (c *colorFlag) Set(choice string) error {
	if !slices.Contains(colorChoices, choice) {
		return fmt.Errorf("use one of %s", strings.Join(colorChoices, ", "))
	}
	*c = colorFlag(choice)
	return nil
}

// colored tells whether w, which is standard output or standard error, gets colour.
func (a *app) colored(w io.Writer) bool { return usesColor(string(a.color), w) }

// tint colours text that is bound for w, if that gets colour.
func (a *app) tint(w io.Writer, color, text string) string {
	if !a.colored(w) {
		return text
	}
	return inColor(color, text)
}

func inColor(color, text string) string {
	if color == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}

// stateColor is green for what is well, red for what is broken, and yellow for all that lies between.
func stateColor(state string) string {
	switch state {
	case appsapi.ReasonReady, string(appsapi.StagePassed), string(pods.Scheduled):
		return ansiGreen
	case string(appsapi.StateFailed), appsapi.ReasonUnreachable, appsapi.ReasonInvalid, appsapi.ReasonUnsupported, appsapi.ReasonFeedNotFound,
		appsapi.ReasonRenderFailed, appsapi.ReasonDeliveryFailed, appsapi.ReasonFetchFailed, appsapi.ReasonUnhealthy, appsapi.ReasonRolloutPaused,
		appsapi.ReasonRolledBack, appsapi.ReasonUnschedulable, string(pods.Unschedulable),
		clustersapi.ReasonNoCredential, clustersapi.ReasonUnauthorized, clustersapi.ReasonWrongCluster:
		return ansiRed
	}
	return ansiYellow
}

// outWithStates returns standard output for whole lines, among which are tables whose column of states is to be coloured.
func (a *app) outWithStates() io.Writer {
	if !a.colored(a.out) {
		return a.out
	}
	return &statePainter{out: a.out}
}

// statePainter colours tables once they are aligned, since the aligning would count escape sequences as text.
type statePainter struct {
	out     io.Writer
	pending []byte
	// column is where states start in the table that is passing. No table starts with them, so 0 means that there is none.
	column int
}

var stateHeader = regexp.MustCompile(`^([A-Z][-A-Z ]*  )(STATE|STATUS|OUTCOME)\s`)

func (p *statePainter) Write(text []byte) (int, error) {
	p.pending = append(p.pending, text...)
	for {
		end := bytes.IndexByte(p.pending, '\n') + 1
		if end == 0 {
			return len(text), nil
		}
		if _, err := io.WriteString(p.out, p.paint(string(p.pending[:end]))); err != nil {
			return 0, err
		}
		p.pending = p.pending[end:]
	}
}

func (p *statePainter) paint(line string) string {
	if header := stateHeader.FindStringSubmatch(line); header != nil {
		p.column = len(header[1])
		return line
	}
	if p.column == 0 || utf8.RuneCountInString(line) <= p.column {
		p.column = 0
		return line
	}
	before := string([]rune(line)[:p.column])
	rest := strings.TrimPrefix(line, before)
	end := strings.IndexAny(rest, " \n")
	if !strings.HasSuffix(before, "  ") || end == 0 { // not a row, so the table is over
		p.column = 0
		return line
	}
	return before + inColor(stateColor(rest[:end]), rest[:end]) + rest[end:]
}
