package history

import (
	"fmt"
	"slices"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/content"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/render"
)

// causeOf falls back on the stored cause when either side cannot be rendered again. Before may be nil.
func (t *teller) causeOf(before, after *content.Change) string {
	if before == nil {
		return after.Cause
	}
	if before.Objects == after.Objects {
		return after.Cause + "; no object changed"
	}
	key := fmt.Sprint(before.Revision, before.Inputs.Overrides, after.Revision, after.Inputs.Overrides)
	details, known := t.causes[key]
	if !known {
		if old, now := t.thaw(before.Revision), t.thaw(after.Revision); old != nil && now != nil {
			words := t.newAccount()
			words.addRenderings(t.sideOf(old, before.Sources), t.sideOf(now, after.Sources))
			details = words.String()
		}
		t.causes[key] = details
	}
	switch {
	case details == "":
		return after.Cause
	case after.Restores != 0 || after.Revision < before.Revision:
		return after.Cause + "; " + details
	}
	return details
}

// side is all that a cluster's objects were rendered from, before or after a change.
type side struct {
	templates []*fleet.Template
	overrides []*render.Override
	cluster   fleet.Cluster
}

func (t *teller) sideOf(revision *release.Frozen, sources content.Sources) side {
	s := side{slices.Clone(revision.Templates), slices.Clone(revision.Globalizations), sources.Cluster}
	for i, template := range s.templates {
		if template.Chart != nil {
			s.templates[i] = new(*template)
			s.templates[i].Chart = &fleet.Chart{Pins: slices.Concat(sources.Pins, template.Chart.Pins), Open: release.ArchiveOpener(t.Unpack)}
		}
	}
	for _, localization := range sources.Localizations {
		s.overrides = append(s.overrides, render.Compile(localization))
	}
	s.overrides = slices.DeleteFunc(s.overrides, func(o *render.Override) bool { return !o.Selects(s.cluster) })
	return s
}

func (s side) appliedTo(template *fleet.Template) []appsapi.AppliedOverride {
	var applied []appsapi.AppliedOverride
	for _, o := range s.overrides {
		if o.Matches(template) {
			record := o.Applied(s.cluster)
			record.Policy = "" // it makes no difference to the object
			applied = append(applied, record)
		}
	}
	return applied
}

// pinOf is zero unless the template is a chart.
func (s side) pinOf(template *fleet.Template) (pin appsapi.ChartPin) {
	if template.Chart != nil {
		pin = render.New([]*fleet.Template{template}, s.overrides).Charts(s.cluster)[0].Pin
	}
	return pin
}

func (a *account) addRenderings(before, after side) {
	earlier := map[appsapi.ObjectRef]*fleet.Template{}
	var had, has []appsapi.ObjectRef
	for _, template := range before.templates {
		earlier[template.Ref], had = template, append(had, template.Ref)
	}
	for _, template := range after.templates {
		has = append(has, template.Ref)
	}
	a.addObjects(had, has)
	for _, template := range after.templates {
		old := earlier[template.Ref]
		if old == nil {
			continue
		}
		changed := suspects{overrides: release.Changes(before.appliedTo(old), after.appliedTo(template))}
		if was, is := before.pinOf(old), after.pinOf(template); was.Digest != is.Digest && was.Version == is.Version && was.Resolved != is.Resolved {
			a.add(template.Ref.String(), "version "+was.Resolved+" to "+is.Resolved)
		}
		if old.Digest != template.Digest {
			changed.template = template.Ref.String()
		} else if len(changed.overrides) == 0 {
			continue
		}
		was, wasErr := render.Explain(old, before.overrides, before.cluster)
		is, isErr := render.Explain(template, after.overrides, after.cluster)
		if wasErr != nil || isErr != nil { // a later release may refuse what an earlier one rendered
			a.add(template.Ref.String()+" changed", "")
			continue
		}
		for _, difference := range was.DifferencesTo(is) {
			// A new version's defaults would crowd out what somebody did.
			if isDefault := template.Chart != nil && difference.Steps[0] == "values" && len(difference.Earlier)+len(difference.Later) == 0; !isDefault {
				a.add(changed.blame(difference), describe(difference)+a.dividing(template.Ref, difference))
			}
		}
	}
}

func (a *account) addObjects(before, after []appsapi.ObjectRef) {
	missing := func(refs, from []appsapi.ObjectRef, verb string) {
		present := make(map[appsapi.ObjectRef]bool, len(from))
		for _, ref := range from {
			present[ref] = true
		}
		for _, ref := range refs {
			if !present[ref] {
				a.add(ref.String()+" "+verb, "")
			}
		}
	}
	missing(before, after, "removed")
	missing(after, before, "added")
}

// suspects are those of one object's inputs that changed. There is at least one.
type suspects struct {
	// template is the object's name, or "" if its template is the same.
	template  string
	overrides []release.Change
}

// blame names the changed override that writes a field or used to, and else the template.
func (s suspects) blame(difference render.Difference) string {
	for _, writer := range slices.Concat(difference.Later, difference.Earlier) {
		if i := slices.IndexFunc(s.overrides, func(c release.Change) bool { return c.Kind == writer.Kind && c.Name == writer.Name }); i >= 0 {
			return nameOf(s.overrides[i])
		}
	}
	if s.template != "" {
		return s.template
	}
	return nameOf(s.overrides[0])
}

func nameOf(override release.Change) string {
	if override.Verb == release.Removed {
		return override.String()
	}
	return override.Kind + " " + override.Name
}

// newAccount takes for divided what is so now, since a change does not record shares.
func (t *teller) newAccount() account {
	if t.divided == nil {
		t.divided = map[appsapi.ObjectRef]string{}
		for _, d := range t.Descriptions {
			for _, share := range d.Spec.Shares {
				t.divided[share.ObjectRef] = share.Path
			}
		}
	}
	return account{divided: t.divided}
}

// dividing keeps a divided count from being read as one cluster's.
func (a *account) dividing(ref appsapi.ObjectRef, difference render.Difference) string {
	switch {
	case a.divided[ref] != patch.Pointer(difference.Steps).String():
		return ""
	case len(difference.Earlier)+len(difference.Later) > 0:
		return " (beaten by the share)"
	}
	return " (all clusters together)"
}
