package v1beta1

// Names on the hub that agents and their administrators rely on.
const (
	// AgentsNamespace holds the bootstrap tokens and the gateway's authority.
	AgentsNamespace = "atoll-agents"
	// BootstrapAccount is the ServiceAccount, in AgentsNamespace, that every bootstrap token is for.
	BootstrapAccount = "bootstrap"
	// AgentAccount names an agent's ServiceAccount, its RoleBinding, its Lease and its FitQuery, all in the cluster's namespace.
	AgentAccount = "atoll-agent"

	// RoleBootstrap is the ClusterRole that lets a cluster ask to join.
	RoleBootstrap = "atoll:bootstrap"
	// RoleAgent is the ClusterRole that an agent has within its cluster's namespace.
	RoleAgent = "atoll:agent"
	// RoleClusterAccess is the ClusterRole that lets a user reach a member through the hub. Nobody is bound to it at first.
	RoleClusterAccess = "atoll:cluster-access"

	// AnnotationReport holds, on an agent's Lease, what the agent knows of its cluster.
	AnnotationReport = "clusters.clusternet.io/report"
)
