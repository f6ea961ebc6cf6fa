package manifests

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

const (
	// BootstrapSecret holds the kubeconfig with which the agent joins, under BootstrapKey.
	BootstrapSecret = "atoll-agent-bootstrap"
	// BootstrapKey is the key in that Secret.
	BootstrapKey = "kubeconfig"
	// CredentialSecret is written by the agent, once it has joined.
	CredentialSecret = "atoll-agent-credential"
	// AgentLease is held by the agent that leads. Its name is not that of the heartbeats, as a hub can be a member.
	AgentLease = "atoll-agent-leader"
	// DefaultAgentRole is that broad because a Subscription may hold any object, roles included.
	DefaultAgentRole = "cluster-admin"
	// DefaultAgentMemoryLimit is used where Pod.MemoryLimit is empty.
	DefaultAgentMemoryLimit = "1Gi"

	bootstrapDir        = "/etc/atoll/bootstrap"
	annotationBootstrap = "apps.clusternet.io/bootstrap-sha256"
)

// AgentOptions are the choices in an installation of the agent.
type AgentOptions struct {
	Pod
	// Name is the cluster's name in the hub.
	Name string
	// Bootstrap is the kubeconfig that 'atoll token create' printed.
	Bootstrap []byte
	// Tunnel lets the hub's gateway reach the cluster.
	Tunnel bool
	// ClusterRole bounds what the agent may deliver. It is DefaultAgentRole if empty.
	ClusterRole string
}

// Agent returns what runs the agent inside a member, in the order of creation.
func Agent(options AgentOptions) ([]*unstructured.Unstructured, error) {
	deployment, err := agentDeployment(options)
	if err != nil {
		return nil, err
	}
	bootstrap := &corev1.Secret{
		ObjectMeta: ComponentAgent.meta(Namespace, BootstrapSecret),
		Data:       map[string][]byte{BootstrapKey: options.Bootstrap},
	}
	return asWritten(slices.Concat(
		[]runtime.Object{namespace()},
		agentRights(cmp.Or(options.ClusterRole, DefaultAgentRole)),
		[]runtime.Object{bootstrap, deployment},
	)...)
}

func agentDeployment(options AgentOptions) (*appsv1.Deployment, error) {
	args := []string{"--name=" + options.Name, "--bootstrap-kubeconfig=$(" + EnvBootstrapKubeconfig + ")"}
	if options.Tunnel {
		args = append(args, "--tunnel")
	}
	deployment, err := ComponentAgent.deployment(options.Pod, sizing{cpu: "50m", memory: "128Mi", memoryLimit: DefaultAgentMemoryLimit}, args...)
	if err != nil {
		return nil, err
	}
	deployment.Spec.Replicas = ptr.To[int32](1)
	// A small cluster may have no room for a second pod.
	deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	// A new token then restarts an agent that the hub has refused.
	deployment.Spec.Template.Annotations = map[string]string{annotationBootstrap: fmt.Sprintf("%x", sha256.Sum256(options.Bootstrap))}
	pod := &deployment.Spec.Template.Spec
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "bootstrap", VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: BootstrapSecret, DefaultMode: ptr.To[int32](0o440)},
	}})
	container := &pod.Containers[0]
	container.Env = append(container.Env, corev1.EnvVar{Name: EnvBootstrapKubeconfig, Value: bootstrapDir + "/" + BootstrapKey})
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "bootstrap", MountPath: bootstrapDir, ReadOnly: true})
	return deployment, nil
}
