package manifests

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// InstalledHub reads the options back from a hub's objects in a cluster, so that an upgrade can keep them.
func InstalledHub(live []*unstructured.Unstructured) (HubOptions, error) {
	pod, flags, err := ComponentHub.installedPod(live)
	return HubOptions{Pod: pod, GatewayURL: flags["gateway-url"]}, err
}

// InstalledAgent is InstalledHub for an agent.
func InstalledAgent(live []*unstructured.Unstructured) (AgentOptions, error) {
	pod, flags, err := ComponentAgent.installedPod(live)
	if err != nil {
		return AgentOptions{}, err
	}
	options := AgentOptions{Pod: pod, Name: flags["name"]}
	_, options.Tunnel = flags["tunnel"]
	for _, object := range live {
		if role, isDelivery := strings.CutPrefix(object.GetName(), deliveryBindingPrefix); isDelivery {
			// An interrupted upgrade leaves two bindings, and repeating it must not widen the role.
			if options.ClusterRole == "" || options.ClusterRole == DefaultAgentRole {
				options.ClusterRole = role
			}
		}
	}
	var secret corev1.Secret
	err = decode(live, "Secret", BootstrapSecret, &secret)
	options.Bootstrap = secret.Data[BootstrapKey]
	return options, err
}

func (c Component) installedPod(live []*unstructured.Unstructured) (pod Pod, ownFlags map[string]string, err error) {
	var deployment appsv1.Deployment
	if err := decode(live, "Deployment", c.Name(), &deployment); err != nil {
		return Pod{}, nil, err
	}
	container := ownContainer(&deployment)
	if container == nil {
		return Pod{}, nil, nil
	}
	pod.Image = container.Image
	if limit, found := container.Resources.Limits[corev1.ResourceMemory]; found {
		pod.MemoryLimit = limit.String()
	}
	if secrets := deployment.Spec.Template.Spec.ImagePullSecrets; len(secrets) > 0 {
		pod.ImagePullSecret = secrets[0].Name
	}
	ownFlags = map[string]string{}
	for _, arg := range container.Args {
		switch name, value, isFlag := splitFlag(arg); {
		case arg == string(c):
		case isFlag && slices.Contains(c.ownFlags(), name):
			ownFlags[name] = value
		default:
			pod.ExtraArgs = append(pod.ExtraArgs, arg)
		}
	}
	return pod, ownFlags, nil
}

// decode leaves into as it is when the object is absent.
func decode(objects []*unstructured.Unstructured, kind, name string, into any) error {
	for _, object := range objects {
		if object.GetKind() != kind || object.GetName() != name {
			continue
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into); err != nil {
			return fmt.Errorf("read %s %s/%s: %w", kind, object.GetNamespace(), name, err)
		}
	}
	return nil
}
