package change

import (
	"fmt"
	"slices"
	"strings"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/fleet"
)

// noteMisplaced warns of objects that will not end up where their author is likely to expect them.
func (c *checker) noteMisplaced() {
	fed, namesakes := map[appsapi.ObjectRef]bool{}, map[appsapi.ObjectRef]string{}
	for _, sub := range c.after.Subscriptions {
		for _, template := range c.after.subjects[fleet.RefTo(sub)].templates {
			fed[template.Ref], namesakes[withoutNamespace(template.Ref)] = true, template.Ref.Namespace
		}
	}
	for _, step := range c.Steps {
		if step.Own {
			if step.StatedNamespace != "" && step.StatedNamespace != step.Ref.Namespace {
				c.report(false, "%s: the cluster joined in namespace %s and stays there; correct or remove metadata.namespace (%s)",
					step.Item, step.Ref.Namespace, step.StatedNamespace)
			}
			continue
		}
		if other := namesakes[withoutNamespace(step.Ref)]; other != "" && !fed[step.Ref] && c.Input.Mode == Apply {
			remedy := "-n " + other
			if step.StatedNamespace != "" {
				remedy = "metadata.namespace: " + other
			}
			c.report(false, "%s: no Subscription feeds on it, but one does on its namesake in namespace %s; did you mean %s?", step.Item, other, remedy)
		}
		switch names := step.ManifestNames(); {
		case len(names) > 1:
			c.report(false, "%s: Manifests %s hold this same object, and each gets this version; keep one, with 'atoll delete manifest NAME'",
				step.Item, strings.Join(names, " and "))
		case step.ManifestName != "" && !slices.Contains(names, step.ManifestName):
			c.report(false, "%s: Manifest %s already holds this object, so it gets this version and Manifest %s is not created", step.Item, names[0], step.ManifestName)
		}
	}
}

func withoutNamespace(ref appsapi.ObjectRef) appsapi.ObjectRef {
	ref.Namespace = ""
	return ref
}

// namespaceAdvice says what to do about a Localization in a namespace that is no cluster's.
func (c *checker) namespaceAdvice(namespace string) string {
	for _, name := range []string{strings.TrimPrefix(namespace, clustersapi.NamespacePrefix), namespace} {
		if i, found := slices.BinarySearchFunc(c.after.Clusters, name, func(c fleet.Cluster, name string) int { return strings.Compare(c.Name, name) }); found {
			return fmt.Sprintf("that of cluster %s is %s", name, c.after.Clusters[i].Namespace)
		}
	}
	return "'atoll clusters' lists those that are"
}
