package placement

import (
	"fmt"
	"slices"
	"strings"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// The functions here write YAML, as users do. A "field" is one entry of a spec, such as "priority: 10".
// An app is a Subscription, and the templates that have its name in their label "app".

// pool is the label and the taint that keep a scenario's nodes to itself.
const pool = "example.com/pool"

func stream(documents ...string) string { return strings.Join(documents, "\n---\n") }

func document(apiVersion, kind, app string, fields ...string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, labels: {app: %[3]s}}\nspec: {%s}", apiVersion, kind, app, strings.Join(fields, ", "))
}

func selector(app string) string { return "selector: {matchLabels: {app: " + app + "}}" }

func container(name string, cpu int) string {
	return fmt.Sprintf("{name: %s, image: 'nginx:1.27', resources: {requests: {cpu: '%d'}}}", name, cpu)
}

func (s *scenario) template(app string, cpu int, fields ...string) string {
	fields = append(fields, "containers: ["+container("main", cpu)+"]",
		fmt.Sprintf("nodeSelector: {%s: %s}, tolerations: [{key: %[1]s, value: %[2]s}]", pool, s.ns))
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {%s}}", app, strings.Join(fields, ", "))
}

func (s *scenario) deployment(app string, replicas, cpu int) string {
	return document("apps/v1", "Deployment", app, fmt.Sprint("replicas: ", replicas), selector(app), s.template(app, cpu))
}

// subscription selects every cluster and divides by room, unless the fields say otherwise.
func (s *scenario) subscription(app string, fields ...string) string {
	for _, fallback := range []string{"subscribers: [{clusterAffinity: {}}]", "dividingScheduling: {type: Dynamic}"} {
		key, _, _ := strings.Cut(fallback, ":")
		if !slices.ContainsFunc(fields, func(field string) bool { return strings.HasPrefix(field, key) }) {
			fields = append(slices.Clip(fields), fallback)
		}
	}
	return document("apps.clusternet.io/v1alpha1", "Subscription", app, strings.Join(fields, ", "), "schedulingStrategy: Dividing",
		fmt.Sprintf("feeds: [{kind: '*', namespace: %s, labelSelector: {matchLabels: {app: %s}}}]", s.ns, app))
}

// app is a Deployment whose pods each ask for that many CPUs, with its Subscription.
func (s *scenario) app(name string, replicas, cpu int, fields ...string) string {
	return stream(s.deployment(name, replicas, cpu), s.subscription(name, fields...))
}

func dynamic(fields ...string) string {
	return "dividingScheduling: {type: Dynamic, dynamicDividing: {" + strings.Join(fields, ", ") + "}}"
}

const static = "dividingScheduling: {type: Static}"

func affinity(members ...*rig.Cluster) string {
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	return fmt.Sprintf("matchExpressions: [{key: %s, operator: In, values: [%s]}]", clustersapi.LabelClusterName, strings.Join(names, ", "))
}

func to(members ...*rig.Cluster) string {
	return "subscribers: [{clusterAffinity: {" + affinity(members...) + "}}]"
}

// weights has one for each of the first members.
func (s *scenario) weights(weights ...int) string {
	var subscribers []string
	for i, weight := range weights {
		subscribers = append(subscribers, fmt.Sprintf("{weight: %d, clusterAffinity: {%s}}", weight, affinity(s.Members[i])))
	}
	return "subscribers: [" + strings.Join(subscribers, ", ") + "]"
}

// addToPod is a Localization that adds a value to the pod spec of an app's Deployment.
func (s *scenario) addToPod(member *rig.Cluster, app, path, value string) string {
	return fmt.Sprintf(`apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata: {name: %s, namespace: %s}
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: %[1]s, name: %[3]s}
  overrides: [{type: JSONPatch, value: "[{op: add, path: /spec/template/spec/%s, value: %s}]"}]`, s.ns, member.Namespace, app, path, value)
}
