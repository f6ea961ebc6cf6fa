package place

import (
	"fmt"
	"math"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/kinds"
	"github.com/atoll-fleet/atoll/internal/patch"
)

const usualPath = "/spec/replicas"

// Workload is a template whose replicas are divided.
type Workload struct {
	Ref appsapi.ObjectRef
	// Path is the JSON pointer to the count.
	Path     string
	Replicas int32
}

// IsDefinition tells whether a template bears on the placement of Subscriptions that do not feed it.
func IsDefinition(kind string) bool { return kind == kindPriorityClass || kind == kindCRD }

const kindCRD = "CustomResourceDefinition"

// Definitions returns the PriorityClasses and CRDs among templates.
func Definitions(templates []*fleet.Template) (definitions []*fleet.Template) {
	for _, t := range templates {
		if IsDefinition(t.Ref.Kind) {
			definitions = append(definitions, t)
		}
	}
	return definitions
}

// DefinitionsFor returns those among all templates that can bear on one Subscription. It reads only their identities.
func DefinitionsFor(spec *appsapi.SubscriptionSpec, fed, all []*fleet.Template) []*fleet.Template {
	if fleet.DividingOf(spec) == "" {
		return nil
	}
	return slices.DeleteFunc(Definitions(all), func(definition *fleet.Template) bool {
		_, group, _ := strings.Cut(definition.Ref.Name, ".") // a CRD is named PLURAL.GROUP
		return definition.Ref.Kind == kindCRD && !slices.ContainsFunc(fed, func(t *fleet.Template) bool { return t.Ref.Group == group })
	})
}

// Workloads finds the templates to divide, and remarks on those that look like workloads and go whole.
// With an error it still lists them all, so that none is taken for an object to give whole.
// Divided gives the paths of those that are divided already, whatever the definitions say now.
func Workloads(templates, definitions []*fleet.Template, divided map[appsapi.ObjectRef]string) (workloads []Workload, remarks []string, err error) {
	for _, t := range templates {
		path, known := replicasPath(t, definitions)
		if path == "" && !known {
			path = divided[t.Ref]
		}
		if path == "" {
			if _, has, _ := unstructured.NestedFieldNoCopy(t.Object, "spec", "replicas"); has && !known {
				remarks = append(remarks, fmt.Sprintf("%s goes whole to each cluster, since its CRD is not among the templates; to divide it, store the CRD or annotate it %s: %s",
					t.Ref, appsapi.AnnotationReplicasPath, usualPath))
			}
			continue
		}
		replicas, countErr := countAt(t, path)
		workloads = append(workloads, Workload{t.Ref, path, replicas})
		if err == nil {
			err = countErr
		}
	}
	if err == nil {
		err = checkAutoscalers(templates, workloads)
	}
	return workloads, remarks, err
}

// replicasPath returns "" for a template that is not divided, and tells whether its kind is known.
func replicasPath(t *fleet.Template, definitions []*fleet.Template) (path string, known bool) {
	if t.Ref.Group == "apps" && slices.Contains([]string{"Deployment", "StatefulSet", "ReplicaSet"}, t.Ref.Kind) {
		return usualPath, true
	}
	if _, builtIn := kinds.Namespaced(t.Ref.Group, t.Ref.Kind); builtIn {
		return "", true
	}
	if path := text(t.Object, "metadata", "annotations", appsapi.AnnotationReplicasPath); path != "" {
		return path, true
	}
	for _, crd := range slices.Backward(definitions) {
		if crd.Ref.Kind != kindCRD || text(crd.Object, "spec", "group") != t.Ref.Group || text(crd.Object, "spec", "names", "kind") != t.Ref.Kind {
			continue
		}
		field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
		versions, _ := field.([]any)
		for _, item := range versions {
			if version, _ := item.(map[string]any); t.Ref.Group+"/"+text(version, "name") == text(t.Object, "apiVersion") {
				return strings.ReplaceAll(text(version, "subresources", "scale", "specReplicasPath"), ".", "/"), true
			}
		}
	}
	return "", false
}

func countAt(t *fleet.Template, path string) (int32, error) {
	pointer, err := patch.ParsePointer(path)
	if err != nil || len(pointer) < 2 || pointer[0] != "spec" {
		return 0, fmt.Errorf("%s: %q does not lead to a replica count; give a JSON pointer into spec, such as %s", t.Ref, path, usualPath)
	}
	value, _ := pointer.Get(t.Object) // left out, it is 1, as in Kubernetes' own workloads
	if value == nil {
		return 1, nil
	}
	if whole, ok := value.(float64); ok && whole == math.Trunc(whole) && math.Abs(whole) <= math.MaxInt32 {
		value = int64(whole)
	}
	if count, ok := value.(int64); ok && count >= 0 && count <= math.MaxInt32 {
		return int32(count), nil
	}
	return 0, fmt.Errorf("%s: %s cannot be divided; give a whole number, 0 or more", t.Ref, path)
}

func checkAutoscalers(templates []*fleet.Template, workloads []Workload) error {
	for _, t := range templates {
		if t.Ref.Group != autoscalingv1.GroupName || t.Ref.Kind != "HorizontalPodAutoscaler" {
			continue
		}
		kind := schema.FromAPIVersionAndKind(text(t.Object, "spec", "scaleTargetRef", "apiVersion"), text(t.Object, "spec", "scaleTargetRef", "kind"))
		for _, w := range workloads {
			if w.Ref.Namespace == t.Ref.Namespace && w.Ref.Name == text(t.Object, "spec", "scaleTargetRef", "name") &&
				w.Ref.Kind == kind.Kind && (kind.Group == "" || kind.Group == w.Ref.Group) {
				return fmt.Errorf("%s cannot be both divided and scaled by %s; take the autoscaler out of spec.feeds, or use the Replication strategy", w.Ref, t.Ref)
			}
		}
	}
	return nil
}

func text(object map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(object, path...)
	return value
}
