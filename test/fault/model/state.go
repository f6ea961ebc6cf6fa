// Package model says what a fleet may do, and checks a recorded history against that.
// It shares no code with the product, and reads nothing that the product stores.
package model

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// State is what the user has asked for. Every Edit is the number of the edit that wrote the object, so none repeats.
type State struct {
	// Templates gives each one's edit.
	Templates     map[string]int
	Subscriptions map[string]Subscription
	Overrides     map[string]Override
	Clusters      map[string]Cluster
}

// Cluster has one label.
type Cluster struct {
	Ring string
	Edit int
}

// Subscription gives its feeds to the clusters of some rings.
type Subscription struct {
	Feeds, Rings []string
	Edit, Synced int
	// Held is the cluster that a rollback holds.
	Held string `json:",omitempty"`
}

// Override sets the key of its own name. It is a Localization if it has a Cluster, and else a Globalization for some rings.
type Override struct {
	Template string
	Cluster  string   `json:",omitempty"`
	Rings    []string `json:",omitempty"`
	Now      bool
	Edit     int
}

// Data is an object's content.
type Data map[string]string

// KeyTemplate holds the template's edit.
const KeyTemplate = "template"

const later = "later-"

// Value is what the override sets.
func (o Override) Value() string {
	if o.Now {
		return "now-" + strconv.Itoa(o.Edit)
	}
	return later + strconv.Itoa(o.Edit)
}

// Clone returns a state whose maps can be changed. Slices are replaced, never changed.
func (s State) Clone() State {
	return State{clone(s.Templates), clone(s.Subscriptions), clone(s.Overrides), clone(s.Clusters)}
}

func clone[V any](from map[string]V) map[string]V {
	to := map[string]V{}
	maps.Copy(to, from)
	return to
}

// Keys returns a map's keys in order.
func Keys[V any](of map[string]V) []string { return slices.Sorted(maps.Keys(of)) }

// Selects tells whether a Subscription exists and goes to a cluster.
func (s State) Selects(subscription, cluster string) bool {
	return slices.Contains(s.Subscriptions[subscription].Rings, s.Clusters[cluster].Ring)
}

// Wants tells whether any Subscription gives a template to a cluster.
func (s State) Wants(cluster, template string) bool {
	for name, sub := range s.Subscriptions {
		if s.Selects(name, cluster) && slices.Contains(sub.Feeds, template) {
			return true
		}
	}
	return false
}

// Reaches tells whether an override is for a cluster.
func (s State) Reaches(o Override, cluster string) bool {
	return o.Cluster == cluster || slices.Contains(o.Rings, s.Clusters[cluster].Ring)
}

// Render applies all overrides, whatever their policy.
func (s State) Render(cluster, template string) Data {
	data := Data{KeyTemplate: strconv.Itoa(s.Templates[template])}
	for name, o := range s.Overrides {
		if o.Template == template && s.Reaches(o, cluster) {
			data[name] = o.Value()
		}
	}
	return data
}

// Stored gives the edit of each object that the hub must have, by KIND/NAME.
func (s State) Stored() map[string]int {
	stored := map[string]int{}
	for name, edit := range s.Templates {
		stored["template/"+name] = edit
	}
	for name, sub := range s.Subscriptions {
		stored["subscription/"+name] = sub.Edit
	}
	for name, o := range s.Overrides {
		stored["override/"+name] = o.Edit
	}
	for name, cluster := range s.Clusters {
		stored["cluster/"+name] = cluster.Edit
	}
	return stored
}

// The causes that name no edit.
const (
	absent = "absent"
	held   = "held"
)

// delivery returns what a pair gets if it moves now.
func (s State) delivery(at pair) delivery {
	sub := s.Subscriptions[at.subscription]
	if !s.Selects(at.subscription, at.cluster) {
		return delivery{cause: absent}
	}
	if sub.Held == at.cluster {
		return delivery{cause: held}
	}
	d := delivery{cause: fmt.Sprint(sub.Edit, sub.Synced), objects: map[string]Data{}}
	for _, name := range sub.Feeds {
		d.objects[name] = s.Render(at.cluster, name)
		d.cause += fmt.Sprint(" ", name, "=", s.Templates[name])
	}
	for _, name := range Keys(s.Overrides) {
		if o := s.Overrides[name]; o.Now && d.objects[o.Template] != nil && s.Reaches(o, at.cluster) {
			d.cause += fmt.Sprint(" ", name, "=", o.Edit)
		}
	}
	return d
}
