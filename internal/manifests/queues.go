package manifests

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
)

// AgentsQueue names the priority level and the flow schema of what agents read and report.
const AgentsQueue = "atoll-agents"

// queues keep a busy fleet from delaying what cannot wait. Kubernetes gives all service accounts outside kube-system one
// priority level, where the hub's leadership and the agents' heartbeats would stand behind thousands of reports.
// Heartbeats stay there: a schema cannot tell an agent's Lease from another program's.
func queues() []runtime.Object {
	all := []string{"*"}
	rule := func(groups []string, resources ...string) flowcontrolv1.ResourcePolicyRule {
		return flowcontrolv1.ResourcePolicyRule{Verbs: all, APIGroups: groups, Resources: resources, Namespaces: all, ClusterScope: true}
	}
	hub := flowcontrolv1.Subject{Kind: flowcontrolv1.SubjectKindServiceAccount, ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: Namespace, Name: ComponentHub.Name()}}
	// A subject cannot name one account in every namespace.
	accounts := flowcontrolv1.Subject{Kind: flowcontrolv1.SubjectKindGroup, Group: &flowcontrolv1.GroupSubject{Name: serviceaccount.AllServiceAccountsGroup}}
	// The hub's Lease must not wait behind the hub's own fan-out either. Kubernetes keeps a level for elections.
	election := flowSchema(ComponentHub.Name()+"-election", 7900, hub, flowcontrolv1.ResourcePolicyRule{
		Verbs: []string{"get", "create", "update"}, APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, Namespaces: []string{appsapi.TemplateNamespace},
	})
	election.Spec.PriorityLevelConfiguration.Name = "leader-election"
	// All precedences lie between Kubernetes' for kube-system's accounts, 900, and for all others, 9000.
	return []runtime.Object{
		priorityLevel(ComponentHub.Name()),
		priorityLevel(AgentsQueue),
		election,
		flowSchema(ComponentHub.Name(), 8000, hub, rule(all, all...)),
		flowSchema(AgentsQueue, 8100, accounts,
			rule([]string{appsapi.GroupVersion.Group}, "descriptions", "descriptions/status"),
			rule([]string{clustersapi.GroupVersion.Group}, "fitqueries", "fitqueries/status")),
	}
}

func priorityLevel(name string) *flowcontrolv1.PriorityLevelConfiguration {
	return &flowcontrolv1.PriorityLevelConfiguration{
		ObjectMeta: ComponentHub.meta("", name),
		Spec: flowcontrolv1.PriorityLevelConfigurationSpec{
			Type: flowcontrolv1.PriorityLevelEnablementLimited,
			Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
				NominalConcurrencyShares: new(int32(30)),
				LendablePercent:          new(int32(50)),
				LimitResponse: flowcontrolv1.LimitResponse{
					Type:    flowcontrolv1.LimitResponseTypeQueue,
					Queuing: &flowcontrolv1.QueuingConfiguration{Queues: 128, HandSize: 6, QueueLengthLimit: 50},
				},
			},
		},
	}
}

func flowSchema(name string, precedence int32, subject flowcontrolv1.Subject, rules ...flowcontrolv1.ResourcePolicyRule) *flowcontrolv1.FlowSchema {
	return &flowcontrolv1.FlowSchema{
		ObjectMeta: ComponentHub.meta("", name),
		Spec: flowcontrolv1.FlowSchemaSpec{
			PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: name},
			MatchingPrecedence:         precedence,
			DistinguisherMethod:        &flowcontrolv1.FlowDistinguisherMethod{Type: flowcontrolv1.FlowDistinguisherMethodByUserType},
			Rules:                      []flowcontrolv1.PolicyRulesWithSubjects{{Subjects: []flowcontrolv1.Subject{subject}, ResourceRules: rules}},
		},
	}
}
