package admit

import corev1 "k8s.io/api/core/v1"

// IsSidecar tells whether an init container keeps running beside the pod's containers.
func IsSidecar(initContainer *corev1.Container) bool {
	return initContainer.RestartPolicy != nil && *initContainer.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
