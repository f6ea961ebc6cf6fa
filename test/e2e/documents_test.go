package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// The functions here write YAML, as users do. A "field" is one entry of a spec, such as "priority: 300".

const (
	now      = "overridePolicy: ApplyNow"
	replicas = "{.spec.replicas}"
	images   = "{.spec.template.spec.containers[*].image}"
	uid      = "{.metadata.uid}"
	mode     = "{.data.mode}"
)

func label(key string) string { return "{.metadata.labels." + strings.ReplaceAll(key, ".", `\.`) + "}" }

func stream(documents ...string) string { return strings.Join(documents, "\n---\n") + "\n" }

func document(kind, metadata string, fields ...string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {%s}\n%s", apiVersion(kind), kind, metadata, strings.Join(fields, "\n"))
}

func spec(fields ...string) string { return "spec: {" + strings.Join(fields, ", ") + "}" }

func apiVersion(kind string) string {
	switch kind {
	case "Deployment":
		return "apps/v1"
	case "Job":
		return "batch/v1"
	case "HorizontalPodAutoscaler":
		return "autoscaling/v2"
	case "Lease":
		return "coordination.k8s.io/v1"
	case "CustomResourceDefinition":
		return "apiextensions.k8s.io/v1"
	case "ManagedCluster":
		return "clusters.clusternet.io/v1beta1"
	case "Subscription", "Globalization", "Localization", "HelmChart", "Manifest", "Revision", "Description":
		return "apps.clusternet.io/v1alpha1"
	}
	return "v1"
}

func namespace(name string) string { return document("Namespace", "name: "+name) }

func configMap(name, data string) string { return document("ConfigMap", "name: "+name, "data: "+data) }

func secret(name, password string) string {
	return document("Secret", "name: "+name, "stringData: {password: "+password+"}")
}

func deployment(name string, replicas int, podFields ...string) string {
	pod := spec(append(podFields, "containers: [{name: main, image: 'nginx:1.27'}]")...)
	return document("Deployment", "name: "+name, spec(
		fmt.Sprint("replicas: ", replicas),
		"selector: {matchLabels: {app: "+name+"}}",
		"template: {metadata: {labels: {app: "+name+"}}, "+pod+"}"))
}

func annotated(document, key, value string) string {
	return strings.Replace(document, "metadata: {", fmt.Sprintf("metadata: {annotations: {%s: %q}, ", key, value), 1)
}

// subscription sends every template of the app's namespace to every cluster, unless the fields say otherwise.
func (a *app) subscription(name string, fields ...string) string {
	for _, fallback := range []string{to(), a.feeds("*")} {
		key, _, _ := strings.Cut(fallback, ":")
		if !slices.ContainsFunc(fields, func(field string) bool { return strings.HasPrefix(field, key) }) {
			fields = append(fields, fallback)
		}
	}
	return document("Subscription", "name: "+name, spec(fields...))
}

// to selects the given clusters, by default all.
func to(clusters ...*rig.Cluster) string {
	if len(clusters) == 0 {
		return "subscribers: [{clusterAffinity: {}}]"
	}
	var names []string
	for _, cluster := range clusters {
		names = append(names, cluster.Name)
	}
	return fmt.Sprintf("subscribers: [{clusterAffinity: {matchExpressions: [{key: %s, operator: In, values: [%s]}]}}]",
		clustersapi.LabelClusterName, strings.Join(names, ", "))
}

// feed takes KIND/NAME or "*".
func (a *app) feed(template string) string {
	kind, name, _ := strings.Cut(template, "/")
	switch kind {
	case "*":
		return "{kind: '*', namespace: " + a.ns + "}"
	case "Namespace":
		return "{apiVersion: v1, kind: Namespace, name: " + cmp.Or(name, a.ns) + "}"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, namespace: %s, name: %s}", apiVersion(kind), kind, a.ns, name)
}

func (a *app) feeds(templates ...string) string {
	var feeds []string
	for _, template := range templates {
		feeds = append(feeds, a.feed(template))
	}
	return "feeds: [" + strings.Join(feeds, ", ") + "]"
}

func (a *app) localization(member *rig.Cluster, name, template string, fields ...string) string {
	return document("Localization", fmt.Sprintf("name: %s-%s, namespace: %s", a.ns, name, member.Namespace),
		spec(append(fields, "feed: "+a.feed(template))...))
}

func (a *app) globalization(name, template string, fields ...string) string {
	return document("Globalization", fmt.Sprintf("name: %s-%s", a.ns, name), spec(append(fields, "feed: "+a.feed(template))...))
}

func overrides(entries ...string) string { return "overrides: [" + strings.Join(entries, ", ") + "]" }

func entry(kind, value string, fields ...string) string {
	return "{" + strings.Join(append(fields, "type: "+kind, fmt.Sprintf("value: %q", value)), ", ") + "}"
}

func setMode(value string) string { return overrides(entry("MergePatch", "data: {mode: '"+value+"'}")) }

func setReplicas(count int) string {
	return overrides(entry("JSONPatch", fmt.Sprintf("[{op: replace, path: /spec/replicas, value: %d}]", count)))
}
