package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilversion "k8s.io/apimachinery/pkg/util/version"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

// oldestTested is the release of the real API servers in Atoll's tests.
var oldestTested = utilversion.MajorMinor(1, 34)

func untested(kubernetes string) bool {
	parsed, err := utilversion.ParseGeneric(kubernetes)
	return err == nil && parsed.LessThan(oldestTested)
}

// compareReleases gives 0 for builds that have no place in the order of releases.
func compareReleases(a, b string) int {
	parsed, err := utilversion.ParseSemantic(a)
	if err != nil {
		return 0
	}
	order, _ := parsed.Compare(b) // 0 if b is no version
	return order
}

func (h *hearing) versions() string {
	summary := fmt.Sprintf("Kubernetes %.100s, this binary %s", h.Kubernetes, h.Atoll)
	if untested(h.Kubernetes) {
		h.find(Warning, "KubernetesUntested", "The hub's cluster", "kubectl version", "it runs Kubernetes %s, and Atoll was never tested on one before %s", h.Kubernetes, oldestTested)
	}
	var hub string
	if h.Leader != nil && h.Leader.Version != "" {
		hub = h.Leader.Version
		summary += fmt.Sprintf(", hub %.100s", hub)
	}
	switch order := compareReleases(h.Atoll, hub); {
	case order < 0:
		h.find(Warning, "BinaryOlder", "This binary", upgradeBinary, "it is %s and the hub is %s, so its previews may differ from what is delivered; upgrade it", h.Atoll, hub)
	case order > 0:
		h.find(Warning, "HubOlder", "The hub", h.upgradeHub(), "it is %s and this binary is %s, so previews may differ from what is delivered; start it anew from this release", hub, h.Atoll)
	}
	h.storageFormats()
	return summary + h.memberVersions(hub)
}

func (h *hearing) upgradeHub() string {
	if h.Deployment != nil {
		return "atoll install --image IMAGE"
	}
	if strings.HasSuffix(h.Kubernetes, "+embedded") {
		return "atoll up --data-dir DIR"
	}
	return "atoll hub"
}

// memberVersions makes one finding for each version, however many members run it.
func (h *hearing) memberVersions(hub string) (summary string) {
	byKubernetes, byAgent := map[string][]string{}, map[string][]string{}
	for _, member := range h.Members {
		if untested(member.Kubernetes) {
			byKubernetes[member.Kubernetes] = append(byKubernetes[member.Kubernetes], member.Name)
		}
		if member.Mode != clustersapi.Push {
			byAgent[member.Agent] = append(byAgent[member.Agent], member.Name)
		}
	}
	for version, names := range byKubernetes {
		h.find(Warning, "KubernetesUntested", fmt.Sprintf("Members on Kubernetes %.100s", version), "atoll clusters", "%s: Atoll was never tested on one before %s", someOf(names), oldestTested)
	}
	for version, names := range byAgent {
		object := fmt.Sprintf("Agents of version %.100s", version)
		switch order := compareReleases(version, cmp.Or(hub, h.Atoll)); {
		case order > 0 && hub != "":
			h.find(Failure, "AgentNewer", object, h.upgradeHub(), "%s: a hub must be at least as new as its agents, and this one is %s; start it anew from their release", someOf(names), hub)
		case order < 0:
			h.find(Warning, "AgentOlder", object, "atoll install --agent --image IMAGE --kubeconfig MEMBER", "%s: older than %s", someOf(names), cmp.Or(hub, h.Atoll))
		}
	}
	if silent := len(byAgent[""]); silent > 0 {
		return "; " + phrase.Count(silent, "agent") + " of unknown version"
	}
	return ""
}

func (h *hearing) storageFormats() {
	const reason = "UnknownFormat"
	for _, object := range h.Installation {
		if !object.isDefinition() || object.Live == nil || object.isForeign() {
			continue
		}
		stored, _, _ := unstructured.NestedStringSlice(object.Live.Object, "status", "storedVersions")
		for _, version := range stored {
			if !fieldsOf(object.Wanted).Has(version) {
				h.find(Failure, reason, objectName(kindDefinition, "", object.Live.GetName()), upgradeBinary, "objects are stored as %s, which this binary does not know; upgrade it", version)
			}
		}
	}
	for ref, why := range h.Unreadable {
		h.find(Failure, reason, "Subscription "+ref.String(), upgradeBinary, "this binary cannot read its newest Description: %s", why)
	}
	for _, member := range h.Members {
		if member.BadCredential != "" && member.ready() { // if the hub cannot read it either, the member's status says so
			h.find(Warning, reason, "Cluster "+member.Name, upgradeBinary, "this binary cannot read its credential: %s", member.BadCredential)
		}
	}
}

func someOf(names []string) string {
	return phrase.FirstFew(slices.Sorted(slices.Values(names)), namesShown)
}
