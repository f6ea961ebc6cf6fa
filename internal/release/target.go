package release

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Target is what a cluster moves to: the templates and overrides of a Subject, and the facts to render them with.
type Target struct {
	*Subject
	Cluster fleet.Cluster
	// Revision is 0 for what users have written now, which the hub freezes unless the newest Revision holds it.
	Revision int64
	// Record is what the Description records as its inputs.
	Record appsapi.Inputs
	// Cause, Restores and Series go into its history.
	Cause    string
	Restores int64
	Series   string
}

// Render returns what the cluster gets.
func (t *Target) Render() render.Result { return t.Renderer.Render(t.Cluster) }

// target is a move that meets all that has been asked of the cluster.
func (s *Subject) target(revision int64, cluster fleet.Cluster, cause string) *Target {
	return &Target{Subject: s, Cluster: cluster, Revision: revision, Record: s.Inputs(cluster), Cause: cause}
}

// stillDue makes a move leave open whatever was open in an earlier record.
func (t *Target) stillDue(earlier appsapi.Inputs) *Target {
	earlier.Templates, earlier.Overrides, earlier.Charts = t.Record.Templates, t.Record.Overrides, t.Record.Charts
	t.Record = earlier
	return t
}

// Frozen is a Revision's content, parsed. It never changes, so goroutines can share it.
type Frozen struct {
	Templates      []*fleet.Template
	Globalizations []*render.Override
}

// Thaw parses a Revision's payload.
func Thaw(revision *appsapi.Revision, unpack Unpacker) (*Frozen, error) {
	text, err := unpack(revision.Namespace, revision.Spec.Payload)
	if err != nil {
		return nil, err
	}
	decoded, err := content.DecodeRevision(text)
	return &Frozen{decoded.Templates, compile(decoded.Globalizations)}, err
}

func compile(overrides []fleet.Override) []*render.Override {
	compiled := make([]*render.Override, len(overrides))
	for i, override := range overrides {
		compiled[i] = render.Compile(override)
	}
	return compiled
}

// thawed is one Revision, with the Subjects that many clusters can share.
type thawed struct {
	*Frozen
	err           error
	current, bare *Subject
}

func (in *Input) thaw(number int64) *thawed {
	if known := in.thawed[number]; known != nil {
		return known
	}
	t := &thawed{}
	if revision := in.Revisions[number]; revision == nil {
		t.err = fmt.Errorf("revision %d is gone", number)
	} else if t.Frozen, t.err = in.Thaw(revision); t.err != nil {
		t.err, in.readFailed = fmt.Errorf("revision %d cannot be read: %w", number, t.err), true
	}
	if in.thawed == nil {
		in.thawed = map[int64]*thawed{}
	}
	in.thawed[number] = t
	return t
}

// withCurrent returns a Revision with the Localizations as they are now.
func (in *Input) withCurrent(revision int64) (*Subject, error) {
	t := in.thaw(revision)
	if t.err == nil && t.current == nil {
		t.current = in.of(in.withPins(t.Templates, nil), slices.Concat(t.Globalizations, in.localizations))
	}
	return t.current, t.err
}

// with returns a Revision with the given Localizations, and the pins that they had.
func (in *Input) with(revision int64, localizations []*render.Override, pins []appsapi.ChartPin) (*Subject, error) {
	switch t := in.thaw(revision); {
	case t.err != nil:
		return nil, t.err
	case len(localizations) > 0:
		return in.of(in.withPins(t.Templates, pins), slices.Concat(t.Globalizations, localizations)), nil
	case t.bare == nil:
		t.bare = in.of(in.withPins(t.Templates, nil), t.Globalizations)
		fallthrough
	default:
		return t.bare, nil
	}
}

// try moves a cluster if its target could be made and renders, and otherwise notes why not.
func (in *Input) try(step *Step, target *Target, err error) bool {
	if err != nil {
		step.Obstacle, in.readFailed = err.Error(), true
	} else if step.Obstacle = firstFailure(in.Findings(target.Subject, target.Cluster)); step.Obstacle == "" {
		step.Action, step.Target, step.Cause = Move, target, target.Cause
	}
	return step.Action == Move
}

// ReadFailed tells whether Decide lacked something stored, which may be readable later without any event.
func (in *Input) ReadFailed() bool { return in.readFailed }

func firstFailure(findings *render.Result) string {
	if findings == nil || len(findings.Failures) == 0 {
		return ""
	}
	return findings.Failures[0].Message + andMore(len(findings.Failures)-1, "error")
}
