package nodes

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/pods/admit"
)

// addresses hands out the lowest that are free. They are only shown: nothing listens on them.
type addresses struct {
	last  netip.Addr
	taken map[string]bool
}

func nodeAddresses(nodes []*corev1.Node) *addresses {
	a := &addresses{netip.AddrFrom4([4]byte{10, 0, 0, 1}), map[string]bool{}}
	for _, node := range nodes {
		a.taken[internalIP(node)] = true
	}
	return a
}

func podAddresses(all []*corev1.Pod) *addresses {
	a := &addresses{netip.AddrFrom4([4]byte{10, 244, 0, 1}), map[string]bool{}}
	for _, pod := range all {
		if !admit.Finished(pod) {
			a.taken[pod.Status.PodIP] = true
		}
	}
	return a
}

func (a *addresses) take() string {
	for {
		a.last = a.last.Next()
		if host := a.last.As4()[3]; host > 1 && host < 255 && !a.taken[a.last.String()] {
			return a.last.String()
		}
	}
}

func internalIP(node *corev1.Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}
