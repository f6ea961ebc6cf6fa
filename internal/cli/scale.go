package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/patch"
	"github.com/atoll-fleet/atoll/internal/store"
)

func newScaleCommand(a *app) *cobra.Command {
	var query queryFlags
	var write writeFlags
	var replicas int32
	field := patch.Pointer{"spec", "replicas"}
	cmd := &cobra.Command{
		Use:               "scale (KIND NAME | KIND/NAME) --replicas N",
		Short:             "Set the replicas of a template",
		Long:              "Each cluster that gets the template runs that many, unless an override says otherwise.\nA Subscription with the Dividing strategy splits the number among its clusters.",
		Example:           "  atoll scale deploy web -n shop --replicas 5 --wait",
		GroupID:           groupDistribute,
		ValidArgsFunction: a.completeObjects(objectArguments{}),
		RunE: func(cmd *cobra.Command, args []string) error {
			if replicas < 0 {
				return usagef("--replicas must not be negative")
			}
			mutate := func(r *rewriting) (any, error) {
				_, unset := field.Get(r.original.Object)
				if unset != nil && !kinds.HasField(r.original.GetAPIVersion(), r.Ref.Kind, field) {
					return nil, errors.New("it has no spec.replicas; to set another field, use 'atoll patch'")
				}
				scaled, _ := patch.Merge(r.original.Object, map[string]any{"spec": map[string]any{"replicas": int64(replicas)}})
				return scaled, nil
			}
			return a.rewrite(cmd.Context(), args, &query, &write, mutate, func(prepared *store.Change) {
				if name := prepared.Autoscaler(prepared.Steps[0].Ref); name != "" {
					a.warnf("HorizontalPodAutoscaler %s targets this workload, and decides its replicas wherever it runs; change its minReplicas or maxReplicas instead", name)
				}
				if clusters := prepared.Overridden(prepared.Steps[0].Template, field); clusters != "" {
					a.warnf("overrides set other replicas in %s; 'atoll explain' shows which", clusters)
				}
			})
		},
	}
	write.addTo(cmd)
	cmd.Flags().Int32Var(&replicas, "replicas", 0, "the number of replicas in each cluster or, if they are divided, in all together")
	_ = cmd.MarkFlagRequired("replicas") // the flag exists
	return cmd
}
