package judge

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/phrase"
)

const agentLogs = "kubectl --kubeconfig MEMBER -n atoll-system logs deploy/atoll-agent"

func (m Member) ready() bool { return m.Ready != nil && m.Ready.Status == metav1.ConditionTrue }

func (m Member) pulls() bool { return m.Mode != clustersapi.Push }

func (h *hearing) members() string {
	ready := 0
	for _, m := range h.Members {
		object := "Cluster " + m.Name
		switch {
		case m.ready():
			ready++
		case m.Ready != nil:
			h.find(Failure, m.Ready.Reason, object, m.remedy(), "not Ready for %s: %s", h.age(m.Ready.LastTransitionTime.Time), m.Ready.Message)
		case h.stuck(m.Created) && !h.hubStopped():
			h.find(Failure, "NeverSeen", object, m.look(), "it joined %s ago, and the hub has not heard from it", h.age(m.Created))
		}
		h.token(object, m)
	}
	return fmt.Sprintf("%d of %s Ready", ready, phrase.Count(len(h.Members), "cluster"))
}

// token goes by a share of the token's life, since a cluster may grant hours or months. Renewal is due after a third.
func (h *hearing) token(object string, m Member) {
	if m.TokenExpires.IsZero() {
		return
	}
	expires := m.TokenExpires.UTC().Format(time.RFC3339)
	switch left := m.TokenExpires.Sub(h.Now); {
	case left <= 0:
		h.find(Failure, "CredentialExpired", object, m.joinAgain(), "its token expired at %s", expires)
	case left < m.TokenExpires.Sub(m.TokenIssued)/2:
		h.find(Warning, "CredentialExpiring", object, m.joinAgain(), "its token has not been renewed, and expires at %s", expires)
	}
}

func (m Member) remedy() string {
	switch m.Ready.Reason {
	case appsapi.ReasonDuplicate, clustersapi.ReasonWrongCluster:
		return "atoll leave " + m.Name
	case clustersapi.ReasonNoCredential:
		return m.joinAgain()
	case clustersapi.ReasonUnauthorized:
		if m.pulls() { // the member refuses its own agent
			return "atoll install --agent --kubeconfig MEMBER"
		}
		return m.joinAgain()
	}
	return m.look()
}

func (m Member) look() string {
	switch {
	case m.pulls():
		return agentLogs
	case m.Simulated:
		return "atoll sandbox reconnect " + m.Name
	}
	return "kubectl --kubeconfig MEMBER get --raw /readyz"
}

func (m Member) joinAgain() string {
	command := "atoll join " + m.Name + " --member-kubeconfig MEMBER"
	if m.pulls() {
		command = "atoll token create --cluster " + m.Name
	}
	if m.Hub {
		command += " --hub"
	}
	return command
}
