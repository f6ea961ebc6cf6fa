package preview

import (
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// Inputs is all that decides one object in one cluster.
type Inputs struct {
	Template *fleet.Template
	Cluster  fleet.Cluster
	// Overrides may include ones that do not apply.
	Overrides []fleet.Override
	// Share is nil unless the object's replicas are divided.
	Share *Share

	inChart bool
}

func (in Inputs) compiled() (compiled []*render.Override) {
	for _, override := range in.Overrides {
		if override.Kind == appsapi.KindGlobalization || override.Namespace == in.Cluster.Namespace {
			compiled = append(compiled, render.Compile(override))
		}
	}
	return compiled
}

// reaching returns the overrides that apply, in order.
func (in Inputs) reaching() []*render.Override {
	return render.New([]*fleet.Template{in.Template}, in.compiled()).Reaching(in.Cluster)
}

// Explain says how the object comes to be.
func (in Inputs) Explain() (*render.Explanation, error) {
	explained, err := render.Explain(in.Template, in.reaching(), in.Cluster)
	if err == nil && in.Share != nil && !in.Share.Undecided {
		err = explained.Divide(in.Share.Subscription, in.Share.Share)
	}
	return explained, err
}

func (in Inputs) applied() []appsapi.AppliedOverride {
	var applied []appsapi.AppliedOverride
	for _, o := range in.reaching() {
		record := o.Applied(in.Cluster)
		record.Policy = "" // it makes no difference to the object
		applied = append(applied, record)
	}
	return applied
}

// Pending is how an object that a cluster has would change if the cluster moved now.
type Pending struct {
	// Causes names the template and the overrides that changed, as in "Localization scale added".
	Causes []string `json:"causes"`
	// Fields are those whose values would change, as they would then be.
	Fields []render.Field `json:"fields"`
	// Error says why the change cannot be rendered.
	Error string `json:"error,omitempty"`
}

// Withdrawn is what is pending for an object that no Subscription gives its cluster any more.
func Withdrawn() *Pending {
	return &Pending{Causes: []string{"no Subscription gives this object to the cluster any more"}, Fields: []render.Field{}}
}

// Compare returns what is pending, or nil. Explained is the explanation of running.
func Compare(running, current Inputs, explained *render.Explanation) *Pending {
	pending := &Pending{Fields: []render.Field{}}
	switch changed := running.Template.Digest != current.Template.Digest; {
	case changed && running.inChart:
		pending.Causes = []string{"its chart or the chart's values changed"}
	case changed:
		pending.Causes = []string{"the template changed"}
	}
	if was, is := running.Pin(), current.Pin(); was.ChartSource == is.ChartSource && is.Digest != "" && was.Digest != is.Digest {
		pending.Causes = append(pending.Causes, "its range is now pinned to "+is.Resolved)
	}
	for _, change := range release.Changes(running.applied(), current.applied()) {
		pending.Causes = append(pending.Causes, change.String())
	}
	if current.Share != nil && current.Share.Undecided {
		current.Share = running.Share
	}
	if (running.Share == nil) != (current.Share == nil) || running.Share != nil && running.Share.Replicas != current.Share.Replicas {
		pending.Causes = append(pending.Causes, "the cluster's share changes")
	}
	if len(pending.Causes) == 0 {
		return nil
	}
	if next, err := current.Explain(); err != nil {
		pending.Error = err.Error()
	} else {
		pending.Fields = explained.ChangesTo(next)
	}
	return pending
}

// Touches tells whether the value at a JSON pointer would change. It may be called on nil.
func (p *Pending) Touches(path string) bool {
	return p != nil && slices.ContainsFunc(p.Fields, func(field render.Field) bool {
		return strings.HasPrefix(path+"/", field.Path+"/") || strings.HasPrefix(field.Path, path+"/")
	})
}
