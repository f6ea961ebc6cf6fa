package manifests

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// In a container's arguments, $(NAME) is a variable and $$ is a dollar sign.
var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// Command returns the arguments that a kubelet would give to the atoll of an installation, so that it can run without one.
// The values replace the container's variables of the same names. Those that come from the pod must be among them.
func Command(installation []*unstructured.Unstructured, values map[string]string) ([]string, error) {
	container, err := containerIn(installation)
	if err != nil {
		return nil, err
	}
	known := map[string]string{}
	for _, variable := range container.Env {
		if value, given := values[variable.Name]; given {
			known[variable.Name] = value
		} else if variable.ValueFrom == nil {
			known[variable.Name] = variable.Value
		}
	}
	missing := map[string]bool{}
	args := make([]string, len(container.Args))
	for i, arg := range container.Args {
		args[i] = reference.ReplaceAllStringFunc(arg, func(match string) string {
			if match == "$$" {
				return "$"
			}
			value, found := known[match[2:len(match)-1]]
			if !found {
				missing[match] = true
			}
			return value
		})
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the container's arguments need values for %v", slices.Sorted(maps.Keys(missing)))
	}
	return args, nil
}

func containerIn(installation []*unstructured.Unstructured) (*corev1.Container, error) {
	for _, object := range installation {
		if object.GetKind() != "Deployment" {
			continue
		}
		var deployment appsv1.Deployment
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &deployment); err != nil {
			return nil, err
		}
		if container := ownContainer(&deployment); container != nil {
			return container, nil
		}
	}
	return nil, errors.New("no Deployment among the objects runs atoll")
}

// ownContainer looks past any sidecar that was added in the cluster.
func ownContainer(deployment *appsv1.Deployment) *corev1.Container {
	containers := deployment.Spec.Template.Spec.Containers
	if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == containerName }); i >= 0 {
		return &containers[i]
	}
	return nil
}
