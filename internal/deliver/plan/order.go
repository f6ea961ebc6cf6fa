package plan

import (
	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/kinds"
)

// Stage orders objects. They are applied by rising stage, and deleted in reverse.
type Stage int

// The stages.
const (
	StageDefinitions Stage = iota
	StageSupport
	StageWorkloads
	StageCustom
	// StageAdmission is last because a webhook that nothing serves yet rejects the objects that would serve it.
	StageAdmission
	Stages
)

// StageOf returns an object's stage.
func StageOf(ref appsapi.ObjectRef) Stage {
	switch kind := KindOf(ref); {
	case kind == NamespaceKind || kind == CRDKind:
		return StageDefinitions
	case ref.Group == "admissionregistration.k8s.io" || ref.Group == "apiregistration.k8s.io":
		return StageAdmission
	case IsCustom(ref):
		return StageCustom
	case IsWorkload(ref):
		return StageWorkloads
	}
	// Autoscalers too precede workloads, so one that arrives with an update protects the replicas from that update.
	return StageSupport
}

// IsCustom tells whether an object's kind is not built into Kubernetes.
func IsCustom(ref appsapi.ObjectRef) bool {
	_, known := kinds.Namespaced(ref.Group, ref.Kind)
	return !known || kinds.IsAtoll(ref.Group, ref.Kind)
}

// IsWorkload tells whether an object is of a built-in kind that runs pods.
func IsWorkload(ref appsapi.ObjectRef) bool {
	_, hasPods := kinds.PodSpecPath(ref.Group, ref.Kind)
	return hasPods
}
