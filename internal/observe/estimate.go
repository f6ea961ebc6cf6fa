package observe

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fit"
)

// Estimate returns a ledger for a cluster of which only the sums are known. It spreads the free room evenly over
// the ready nodes, which have no labels and no taints.
func Estimate(capacity *clustersapi.Capacity) *fit.Ledger {
	const mostNodes = 5000
	ledger, nodes := fit.NewLedger(), min(int64(capacity.ReadyNodes), mostNodes)
	if nodes == 0 {
		return ledger
	}
	share := corev1.ResourceList{}
	for name, free := range capacity.Allocatable.DeepCopy() {
		free.Sub(capacity.Requested[name])
		if name == corev1.ResourceCPU {
			share[name] = *resource.NewMilliQuantity(max(0, free.MilliValue())/nodes, free.Format)
		} else {
			share[name] = *resource.NewQuantity(max(0, free.Value())/nodes, free.Format)
		}
	}
	for i := range nodes {
		ledger.Set(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)},
			Status:     corev1.NodeStatus{Allocatable: share, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
	}
	return ledger
}
