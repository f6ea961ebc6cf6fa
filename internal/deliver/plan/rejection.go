package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// immutableFields holds, for built-in kinds, the fields that the server names when it refuses to change them.
var immutableFields = map[string][]string{
	"ConfigMap":             {"data", "binaryData", "immutable"},
	"Secret":                {"data", "type", "immutable"},
	"Service":               {"spec.clusterIP", "spec.clusterIPs", "spec.ipFamilies", "spec.loadBalancerClass", "spec.healthCheckNodePort"},
	"Pod":                   {"spec"},
	"PersistentVolumeClaim": {"spec"},
	"PersistentVolume":      {"spec.persistentvolumesource", "volumeMode", "nodeAffinity"},
	"ResourceQuota":         {"spec.scopes"},

	"Deployment.apps":  {"spec.selector"},
	"DaemonSet.apps":   {"spec.selector"},
	"ReplicaSet.apps":  {"spec.selector"},
	"StatefulSet.apps": {"spec"},
	"Job.batch":        {"spec"},

	"RoleBinding.rbac.authorization.k8s.io":        {"roleRef"},
	"ClusterRoleBinding.rbac.authorization.k8s.io": {"roleRef"},
	"PriorityClass.scheduling.k8s.io":              {"value", "Value", "preemptionPolicy"},
	"IngressClass.networking.k8s.io":               {"spec.controller"},
	"RuntimeClass.node.k8s.io":                     {"handler"},
	"EndpointSlice.discovery.k8s.io":               {"addressType"},
	"StorageClass.storage.k8s.io":                  {"parameters", "provisioner", "reclaimPolicy", "volumeBindingMode"},
	"CSIDriver.storage.k8s.io":                     {"spec"},
}

// ImmutableFields returns the fields for which an update was refused, if all of them may be immutable.
// They are immutable for certain only if the server would also create the same object. For a custom
// kind that is the whole test: only a rule that compares with the old value tells the two apart.
func ImmutableFields(ref appsapi.ObjectRef, err error) []string {
	if !apierrors.IsInvalid(err) {
		return nil
	}
	var fields []string
	for _, cause := range causes(err) {
		if cause.Type != metav1.CauseTypeFieldValueInvalid && cause.Type != metav1.CauseTypeForbidden {
			return nil
		}
		known := slices.ContainsFunc(immutableFields[KindOf(ref).String()], func(field string) bool { return inField(cause.Field, field) })
		custom := IsCustom(ref) && cause.Field != "" && !inField(cause.Field, "metadata")
		if !known && !custom {
			return nil
		}
		fields = append(fields, cause.Field)
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

func inField(field, ancestor string) bool {
	rest, found := strings.CutPrefix(field, ancestor)
	return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

func causes(err error) []metav1.StatusCause {
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) || refusal.Status().Details == nil {
		return nil
	}
	return refusal.Status().Details.Causes
}

// Failure reports a request that failed. The server and its webhooks may quote what they were sent,
// so for a Secret only the reason and the names of fields are passed on.
func Failure(ref appsapi.ObjectRef, err error) Outcome {
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) {
		return Outcome{Ref: ref, State: Failed, Reason: ReasonError, Message: err.Error()}
	}
	outcome := Outcome{Ref: ref, State: Failed, Reason: ReasonRejected, Message: err.Error()}
	outcome.Passing = refusal.Status().Code >= 500 || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err)
	if fleet.IsSecret(ref) {
		outcome.Message = strings.TrimSpace(fmt.Sprintf("the member answered %d %s", refusal.Status().Code, refusal.Status().Reason))
		for _, cause := range causes(err) {
			if cause.Field != "" {
				outcome.Message += fmt.Sprintf(", %s: %s", cause.Field, cause.Type)
			}
		}
		outcome.Message += "; its message is withheld since it may quote the Secret, but 'kubectl apply --server-side --dry-run=server' there shows it"
	}
	return outcome
}
