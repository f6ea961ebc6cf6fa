// Package wire defines what an agent and its hub write for one another. Nothing that an agent wrote is trusted.
package wire

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/condition"
	"github.com/atoll-fleet/atoll/internal/probe"
)

const (
	// BeatsPerLease is how many heartbeats an agent sends within its Lease's duration.
	BeatsPerLease = 4

	maxReport    = 16 << 10
	maxResources = 32
)

// Report is what an agent knows of its cluster. It rides on the Lease, and so costs no write of its own.
type Report struct {
	probe.Finding
	Capacity *clustersapi.Capacity `json:"capacity,omitempty"`
	// Tunnel says that the agent offers one, and TunnelTrouble why it is not open.
	Tunnel        bool   `json:"tunnel,omitempty"`
	TunnelTrouble string `json:"tunnelTrouble,omitempty"`
	// Atoll is the agent's version. It and the life of the agent's token are for 'atoll doctor'.
	Atoll        string    `json:"atoll,omitempty"`
	TokenIssued  time.Time `json:"tokenIssued,omitzero"`
	TokenExpires time.Time `json:"tokenExpires,omitzero"`
}

// Encode returns the value for clustersapi.AnnotationReport.
func (r Report) Encode() (string, error) {
	if r.Capacity != nil {
		r.Capacity = r.Capacity.DeepCopy()
		for _, list := range resourceLists(r.Capacity) {
			keepFirst(list)
		}
	}
	r.Message, r.TunnelTrouble = condition.Clip(r.Message), condition.Clip(r.TunnelTrouble)
	r.Version, r.Platform = short(r.Version), short(r.Platform)
	text, err := json.Marshal(r)
	if len(text) > maxReport { // the hub would not read it, and the cluster's health matters more than its figures
		r.Capacity = nil
		text, err = json.Marshal(r)
	}
	return string(text), err
}

// ParseReport returns a report that is fit to be stored and shown, whatever the text is.
func ParseReport(text string) Report {
	var r Report
	known := []string{appsapi.ReasonReady, appsapi.ReasonUnreachable, clustersapi.ReasonUnauthorized}
	if len(text) > maxReport || !modestQuantities(text) || json.Unmarshal([]byte(text), &r) != nil || !slices.Contains(known, r.Reason) {
		return Report{Finding: probe.Finding{Reason: appsapi.ReasonUnreachable, Message: "its agent's report cannot be read; upgrade the hub, which must be at least as new as its agents"}}
	}
	r.Message, r.TunnelTrouble = Plain(r.Message), Plain(r.TunnelTrouble)
	r.Version, r.Platform = short(r.Version), short(r.Platform)
	if r.Capacity != nil {
		if r.Capacity.Time.IsZero() || !storable(r.Capacity) {
			r.Capacity = nil
		}
	}
	return r
}

func short(text string) string { return fmt.Sprintf("%.100s", Plain(text)) }

func storable(c *clustersapi.Capacity) bool {
	for _, list := range resourceLists(c) {
		if len(list) > maxResources {
			return false
		}
		for name := range list {
			if Plain(string(name)) != string(name) {
				return false
			}
		}
	}
	return c.Nodes >= 0 && c.ReadyNodes >= 0
}

func resourceLists(c *clustersapi.Capacity) []corev1.ResourceList {
	return []corev1.ResourceList{c.Allocatable, c.Requested, c.Limits, c.LargestFree}
}

// keepFirst bounds a list of resources, dropping extended ones before Kubernetes' own.
func keepFirst(list corev1.ResourceList) {
	names := slices.Sorted(maps.Keys(list))
	slices.SortStableFunc(names, func(a, b corev1.ResourceName) int {
		return strings.Count(string(a), "/") - strings.Count(string(b), "/")
	})
	for _, name := range names[min(len(names), maxResources):] {
		delete(list, name)
	}
}

// Plain bounds an agent's text, and leaves nothing in it that a terminal would act on.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, condition.Clip(text))
}

// LeaseDuration is how long a fleet of so many agents may stay silent. It keeps their heartbeats to about 130 a second
// for 10,000. A fleet that shrinks keeps the present duration for a while, since a change rewrites every Lease.
func LeaseDuration(agents int, present time.Duration) time.Duration {
	forSize := func(agents int) time.Duration {
		switch {
		case agents <= 100:
			return 20 * time.Second
		case agents <= 1000:
			return time.Minute
		}
		return 5 * time.Minute
	}
	if present == forSize(agents+agents/4) {
		return present
	}
	return forSize(agents)
}
