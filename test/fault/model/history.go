package model

import (
	"fmt"
	"time"
)

// Kind says what an Event records.
type Kind string

// The kinds of Event.
const (
	// Edit is recorded before a command starts. The user repeats a command until it succeeds, and only then makes another.
	Edit Kind = "edit"
	// Backup is recorded before one is taken, and Restore before the newest is brought back. No command runs meanwhile.
	Backup  Kind = "backup"
	Restore Kind = "restore"
	// Put and Delete are a member's writes, in the order of its store.
	Put    Kind = "put"
	Delete Kind = "delete"
	// Stored is what the hub has while no command runs.
	Stored Kind = "stored"
	// Settled says that no fault lasts and the fleet has had its time.
	Settled Kind = "settled"
	// Rendered is what 'atoll render' shows for a cluster, when all is synced and settled.
	Rendered Kind = "rendered"
	// Note is for readers alone.
	Note Kind = "note"
)

// Author says who wrote to a member.
type Author string

// The authors.
const (
	Atoll Author = ""
	// Drift changes or deletes an object of Atoll's.
	Drift Author = "drift"
	// Stranger creates an object that is not Atoll's.
	Stranger Author = "stranger"
)

// Event is one line of a history.
type Event struct {
	Time time.Time `json:",omitzero"`
	Kind Kind
	Text string `json:",omitempty"`
	// State is the one that an Edit asks for.
	State State `json:",omitzero"`

	Cluster string `json:",omitempty"`
	Name    string `json:",omitempty"`
	// Owner is the Subscription that the object's annotation names.
	Owner string `json:",omitempty"`
	Data  Data   `json:",omitempty"`
	By    Author `json:",omitempty"`

	Stored   map[string]int  `json:",omitempty"`
	Rendered map[string]Data `json:",omitempty"`
}

// Rule is a promise that a history can break.
type Rule string

// The rules.
const (
	NoLoss          Rule = "no acknowledged change is lost"
	NoStranger      Rule = "no stranger's object is touched"
	NoDeletion      Rule = "nothing is deleted unasked"
	NoOrphan        Rule = "no orphan stays"
	NoEarlyRelease  Rule = "no pending override is released early"
	NoPart          Rule = "no member gets a part of an apply"
	NoStepBack      Rule = "no member goes back unasked"
	SettlesOnRender Rule = "the fleet settles on what render shows"
)

// Violation is a broken rule.
type Violation struct {
	Rule Rule
	// Event counts from 1, as do the lines of a saved history.
	Event  int
	Detail string
}

func (v Violation) String() string {
	return fmt.Sprintf("event %d breaks %q: %s", v.Event, v.Rule, v.Detail)
}

// Check returns every violation in a history.
func Check(history []Event) []Violation {
	c := NewChecker()
	for _, event := range history {
		c.Observe(event)
	}
	return c.Violations
}
