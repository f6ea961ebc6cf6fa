package release

import appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"

// EveryCluster describes all of a plan's clusters, of which a status lists only the most urgent.
func EveryCluster(plan *Plan) []appsapi.ClusterStatus {
	var all []appsapi.ClusterStatus
	for i := range plan.Steps {
		if step := &plan.Steps[i]; step.Action != Forget {
			all = append(all, stand(plan, step, "").ClusterStatus)
		}
	}
	return all
}
