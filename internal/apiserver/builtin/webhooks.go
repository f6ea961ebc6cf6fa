package builtin

import (
	"cmp"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/atoll-fleet/atoll/internal/apiserver"
)

// The kinds in this file are stored, and never enforced: no container runs that could answer a webhook.

func admissionResource(plural string) apiserver.Resource {
	return apiserver.Resource{Plural: plural, Categories: []string{"api-extensions"}, Generation: true}
}

func validatingWebhooks() apiserver.Resource {
	type configuration = registrationv1.ValidatingWebhookConfiguration
	return rules[configuration]{
		defaults: func(w *configuration) {
			for i := range w.Webhooks {
				hook := &w.Webhooks[i]
				defaultCall(&hook.ClientConfig, &hook.FailurePolicy, &hook.TimeoutSeconds, hook.Rules)
				defaultMatch(&hook.MatchPolicy, &hook.NamespaceSelector, &hook.ObjectSelector)
			}
		},
		validate: func(c *check, w, _ *configuration) {
			names := sets.New[string]()
			for i, hook := range w.Webhooks {
				checkWebhook(c, path("webhooks").Index(i), hook.Name, names, hook.ClientConfig, hook.SideEffects, hook.AdmissionReviewVersions)
			}
		},
		columns: []column[configuration]{number("Webhooks", func(w *configuration) int { return len(w.Webhooks) }), age[configuration]()},
	}.of(admissionResource("validatingwebhookconfigurations"))
}

func mutatingWebhooks() apiserver.Resource {
	type configuration = registrationv1.MutatingWebhookConfiguration
	return rules[configuration]{
		defaults: func(w *configuration) {
			for i := range w.Webhooks {
				hook := &w.Webhooks[i]
				defaultCall(&hook.ClientConfig, &hook.FailurePolicy, &hook.TimeoutSeconds, hook.Rules)
				defaultMatch(&hook.MatchPolicy, &hook.NamespaceSelector, &hook.ObjectSelector)
				fillPointer(&hook.ReinvocationPolicy, registrationv1.NeverReinvocationPolicy)
			}
		},
		validate: func(c *check, w, _ *configuration) {
			names := sets.New[string]()
			for i, hook := range w.Webhooks {
				checkWebhook(c, path("webhooks").Index(i), hook.Name, names, hook.ClientConfig, hook.SideEffects, hook.AdmissionReviewVersions)
			}
		},
		columns: []column[configuration]{number("Webhooks", func(w *configuration) int { return len(w.Webhooks) }), age[configuration]()},
	}.of(admissionResource("mutatingwebhookconfigurations"))
}

func defaultCall(client *registrationv1.WebhookClientConfig, failure **registrationv1.FailurePolicyType, timeout **int32, matched []registrationv1.RuleWithOperations) {
	fillPointer(failure, registrationv1.Fail)
	fillPointer(timeout, 10)
	if client.Service != nil {
		fillPointer(&client.Service.Port, 443)
	}
	for i := range matched {
		fillPointer(&matched[i].Scope, registrationv1.AllScopes)
	}
}

func defaultMatch(policy **registrationv1.MatchPolicyType, namespaces, objects **metav1.LabelSelector) {
	fillPointer(policy, registrationv1.Equivalent)
	fillPointer(namespaces, metav1.LabelSelector{})
	fillPointer(objects, metav1.LabelSelector{})
}

func checkWebhook(c *check, at *field.Path, name string, names sets.Set[string], client registrationv1.WebhookClientConfig, sideEffects *registrationv1.SideEffectClass, versions []string) {
	c.add(validation.IsFullyQualifiedName(at.Child("name"), name)...)
	c.unique(at.Child("name"), name, names)
	c.requiredIf(len(chosen(client)) != 1, at.Child("clientConfig"), "give either a url or a service")
	requiredOneOf(c, at.Child("sideEffects"), printed(sideEffects, ""), "None", "NoneOnDryRun")
	c.requiredIf(len(versions) == 0, at.Child("admissionReviewVersions"), "name at least v1")
}

func admissionPolicies() apiserver.Resource {
	type policy = registrationv1.ValidatingAdmissionPolicy
	resource := admissionResource("validatingadmissionpolicies")
	resource.HasStatus = true
	return rules[policy]{
		defaults: func(p *policy) {
			fillPointer(&p.Spec.FailurePolicy, registrationv1.Fail)
			defaultMatchResources(p.Spec.MatchConstraints)
		},
		columns: []column[policy]{
			number("Validations", func(p *policy) int { return len(p.Spec.Validations) }),
			text("ParamKind", func(p *policy) string {
				if p.Spec.ParamKind == nil {
					return unset
				}
				return p.Spec.ParamKind.APIVersion + "/" + p.Spec.ParamKind.Kind
			}),
			age[policy](),
		},
	}.of(resource)
}

func admissionPolicyBindings() apiserver.Resource {
	type binding = registrationv1.ValidatingAdmissionPolicyBinding
	return rules[binding]{
		defaults: func(b *binding) { defaultMatchResources(b.Spec.MatchResources) },
		columns: []column[binding]{
			text("PolicyName", func(b *binding) string { return b.Spec.PolicyName }),
			text("ParamRef", func(b *binding) string {
				switch ref := b.Spec.ParamRef; {
				case ref == nil:
					return unset
				case ref.Name == "":
					return metav1.FormatLabelSelector(ref.Selector)
				default:
					return cmp.Or(ref.Namespace, "*") + "/" + ref.Name
				}
			}),
			age[binding](),
		},
	}.of(admissionResource("validatingadmissionpolicybindings"))
}

func defaultMatchResources(match *registrationv1.MatchResources) {
	if match == nil {
		return
	}
	defaultMatch(&match.MatchPolicy, &match.NamespaceSelector, &match.ObjectSelector)
	for _, matched := range [][]registrationv1.NamedRuleWithOperations{match.ResourceRules, match.ExcludeResourceRules} {
		for i := range matched {
			fillPointer(&matched[i].Scope, registrationv1.AllScopes)
		}
	}
}
