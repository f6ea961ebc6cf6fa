package model

import (
	"slices"
	"strconv"
	"testing"
)

// story builds a history of one cluster. It begins at rest, with the Subscription "app" and its object "x" at edit 1.
type story struct {
	events        []Event
	state, backup State
	edits         int
}

var everywhere = []string{"ring"}

func begin() *story {
	s := &story{}
	return s.edit(func(next State, edit int) {
		next.Clusters["c"] = Cluster{Ring: "ring", Edit: edit}
		next.Templates["x"], next.Templates["y"] = edit, edit
		next.Subscriptions["app"] = Subscription{Feeds: []string{"x"}, Rings: everywhere, Edit: edit}
	}).put("app", "x", 1).rest()
}

func (s *story) add(e Event) *story {
	e.Cluster = "c"
	s.events = append(s.events, e)
	return s
}

func (s *story) edit(change func(State, int)) *story {
	s.edits++
	s.state = s.state.Clone()
	change(s.state, s.edits)
	return s.add(Event{Kind: Edit, State: s.state})
}

func (s *story) change(template string) *story {
	return s.edit(func(next State, edit int) { next.Templates[template] = edit })
}

func (s *story) override(now, withTemplate bool) *story {
	return s.edit(func(next State, edit int) {
		if next.Overrides["o"] = (Override{Template: "x", Cluster: "c", Now: now, Edit: edit}); withTemplate {
			next.Templates["x"] = edit
		}
	})
}

// feed gives Subscriptions their feeds in one edit. One without any is deleted.
func (s *story) feed(feeds map[string][]string) *story {
	return s.edit(func(next State, edit int) {
		for name, names := range feeds {
			if next.Subscriptions[name] = (Subscription{Feeds: names, Rings: everywhere, Edit: edit}); names == nil {
				delete(next.Subscriptions, name)
			}
		}
	})
}

func (s *story) ask(change func(*Subscription, int)) *story {
	return s.edit(func(next State, edit int) {
		sub := next.Subscriptions["app"]
		change(&sub, edit)
		next.Subscriptions["app"] = sub
	})
}

func (s *story) sync() *story { return s.ask(func(sub *Subscription, edit int) { sub.Synced = edit }) }

func (s *story) hold(cluster string) *story {
	return s.ask(func(sub *Subscription, _ int) { sub.Held = cluster })
}

func data(template int, override ...string) Data {
	d := Data{KeyTemplate: strconv.Itoa(template)}
	for _, value := range override {
		d["o"] = value
	}
	return d
}

func (s *story) put(owner, name string, template int, override ...string) *story {
	return s.add(Event{Kind: Put, Owner: owner, Name: name, Data: data(template, override...)})
}

func (s *story) delete(name string) *story { return s.add(Event{Kind: Delete, Name: name}) }
func (s *story) rest() *story              { return s.add(Event{Kind: Settled}) }

func (s *story) stranger(name string) *story {
	return s.add(Event{Kind: Put, Name: name, Data: data(0), By: Stranger})
}

func (s *story) save() *story {
	s.backup = s.state
	return s.add(Event{Kind: Backup})
}

func (s *story) restore() *story {
	s.state = s.backup
	return s.add(Event{Kind: Restore})
}

func (s *story) rendered(x Data) *story {
	return s.add(Event{Kind: Rendered, Rendered: map[string]Data{"x": x}})
}

func TestEachRuleTellsAGoodHistoryFromABrokenOne(t *testing.T) {
	type feeds = map[string][]string
	forgotten := func() *story { return begin().save().feed(feeds{"new": {"y"}}).put("new", "y", 1).restore() }
	rolledBack := func() *story { return begin().change("x").put("app", "x", 2).rest().hold("c") }
	moved := func() *story { return begin().feed(feeds{"app": nil, "heir": {"x"}}) }
	for name, tc := range map[string]struct {
		story *story
		want  Rule
	}{
		"a change arrives":               {begin().change("x").put("app", "x", 2).rest(), ""},
		"a change is skipped for a next": {begin().change("x").change("x").put("app", "x", 3).rest(), ""},
		"a change never arrives":         {begin().change("x").rest(), NoLoss},
		"a member stops one short":       {begin().change("x").change("x").put("app", "x", 2).rest(), NoLoss},
		"the hub has everything":         {begin().add(Event{Kind: Stored, Stored: begin().state.Stored()}), ""},
		"the hub has lost an edit":       {begin().change("y").add(Event{Kind: Stored, Stored: begin().state.Stored()}), NoLoss},
		"drift is repaired":              {begin().add(Event{Kind: Delete, Name: "x", By: Drift}).put("app", "x", 1).rest(), ""},
		"drift stays":                    {begin().add(Event{Kind: Delete, Name: "x", By: Drift}).rest(), NoLoss},

		"a stranger is in the way":  {begin().stranger("y").feed(feeds{"app": {"x", "y"}}).rest(), ""},
		"a stranger is overwritten": {begin().stranger("y").feed(feeds{"app": {"x", "y"}}).put("app", "y", 1), NoStranger},
		"a stranger is deleted":     {begin().stranger("y").delete("y"), NoStranger},

		"a dropped object goes":              {begin().feed(feeds{"app": nil}).delete("x").rest(), ""},
		"a dropped object stays":             {begin().feed(feeds{"app": nil}).rest(), NoOrphan},
		"a dropped object comes back":        {begin().feed(feeds{"app": nil}).delete("x").put("app", "x", 1).rest(), NoOrphan},
		"a wanted object is deleted":         {begin().delete("x"), NoDeletion},
		"an old wish for deletion is obeyed": {begin().feed(feeds{"app": nil}).feed(feeds{"app": {"x"}}).rest().delete("x"), NoDeletion},
		"an object is handed over":           {moved().put("heir", "x", 1).rest(), ""},
		"an object is deleted in a move":     {moved().delete("x").put("heir", "x", 1).rest(), NoDeletion},

		"an override stays pending":           {begin().override(false, false).rest(), ""},
		"an override is released unasked":     {begin().override(false, false).put("app", "x", 1, "later-2"), NoEarlyRelease},
		"another template releases it":        {begin().override(false, false).change("y").put("app", "x", 1, "later-2"), NoEarlyRelease},
		"it rides on a change still underway": {begin().change("x").override(false, false).put("app", "x", 2, "later-3").rest(), ""},
		"it follows a change that arrived":    {begin().change("x").put("app", "x", 2).override(false, false).put("app", "x", 2, "later-3"), NoEarlyRelease},
		"a later change leaves it out":        {begin().override(false, false).change("x").put("app", "x", 3), NoPart},
		"a sync releases it":                  {begin().override(false, false).sync().put("app", "x", 1, "later-2").rest().rendered(data(1, "later-2")), ""},
		"a sync does nothing":                 {begin().override(false, false).sync().rest(), NoLoss},
		"a member differs from render":        {begin().override(false, false).rest().rendered(data(1, "later-2")), SettlesOnRender},
		"render differs from the model":       {begin().override(false, false).rest().rendered(data(1)), SettlesOnRender},

		"an apply arrives whole": {begin().override(true, true).put("app", "x", 2, "now-2").rest(), ""},
		"half of it arrives":     {begin().override(true, true).put("app", "x", 2), NoPart},
		"a member goes back":     {begin().change("x").put("app", "x", 2).put("app", "x", 1), NoStepBack},

		"a rollback holds, and is resumed": {rolledBack().put("app", "x", 1).change("x").rest().hold("").put("app", "x", 4).rest(), ""},
		"a rollback does nothing":          {rolledBack().rest(), NoLoss},
		"a change passes a hold":           {rolledBack().put("app", "x", 1).change("x").put("app", "x", 4), NoPart},

		"a restore undoes a change":            {begin().save().change("x").put("app", "x", 2).restore().put("app", "x", 1).rest(), ""},
		"a member hears of a restore late":     {begin().save().change("x").restore().put("app", "x", 2).put("app", "x", 1).rest(), ""},
		"a member never hears of a restore":    {begin().save().change("x").put("app", "x", 2).restore().rest(), NoLoss},
		"a restore releases an override":       {begin().override(false, false).save().change("x").restore().put("app", "x", 1, "later-2"), NoEarlyRelease},
		"what a restore forgot keeps running":  {forgotten().rest().rest(), ""},
		"what a restore forgot is deleted":     {forgotten().rest().delete("y"), NoDeletion},
		"what was taken up again is an orphan": {forgotten().feed(feeds{"new": {"y"}}).rest().feed(feeds{"new": nil}).rest(), NoOrphan},
	} {
		var got, want []Rule
		violations := Check(tc.story.events)
		for _, violation := range violations {
			got = append(got, violation.Rule)
		}
		if tc.want != "" {
			want = []Rule{tc.want}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %q", name, violations, want)
		}
	}
}
