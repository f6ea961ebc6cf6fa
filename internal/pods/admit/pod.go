package admit

import corev1 "k8s.io/api/core/v1"

// IsSidecar tells whether an init container keeps running beside the pod's containers.
func IsSidecar(initContainer *corev1.Container) bool {
	return initContainer.RestartPolicy != nil && *initContainer.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// Finished tells whether a pod has ended for good, and so holds no room.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
