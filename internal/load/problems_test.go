package load

import (
	"slices"
	"testing"
)

func own(kind, rest string) string {
	return "apiVersion: apps.clusternet.io/v1alpha1\nkind: " + kind + "\nmetadata: {name: a}\n" + rest
}

func cluster(metadata, rest string) string {
	return "apiVersion: clusters.clusternet.io/v1beta1\nkind: ManagedCluster\nmetadata: {" + metadata + "}\n" + rest
}

func TestProblems(t *testing.T) {
	typed := func(apiVersion, kind string) string {
		return "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: a}\n"
	}
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"every document is read": {"a: [\n---\n" + configMap("a") + "data: {k: 1}\n---\nhello\n", at(
			":1: invalid YAML", ":7: ConfigMap default/a: data.k must be a string, not the number 1; put it in quotes", ":9: this is not an object")},
		"not UTF-8":           {configMap("a") + "# caf\xe9\n", at(":5: the text is not UTF-8")},
		"binary":              {"PK\x03\x04\x00\x00", at(":1: a NUL byte")},
		"values file":         {"replicas: 3\n", at(":1: this has no apiVersion and no kind")},
		"JSON patch":          {"- op: add\n- op: remove\n", at(":1: this has no apiVersion and no kind")},
		"miscased key":        {"kind: Pod\napiversion: v1\nmetadata: {name: a}", at(`:2: Pod a: "apiversion" is not a field; did you mean "apiVersion"?`)},
		"missing marker":      {configMap("a") + configMap("b"), at(":5: …put a line with --- between objects")},
		"full-width colon":    {"apiVersion: v1\nkind: Pod\nmetadata:\n  name：a\n", at(":3: Pod: metadata must be a map", ":4: a full-width colon")},
		"typographic quotes":  {configMap("“a”"), at(":4: …metadata.name must be", ":4: typographic quotes")},
		"slashes":             {configMap("a // note"), at(":4: …metadata.name must be", ":4: // and /* do not start a comment")},
		"Helm in a name":      {configMap("a-{{ .Release.Name }}"), at(":4: …metadata.name must be", ":4: …unrendered template")},
		"non-breaking space":  {"apiVersion:\u00a0v1\nkind: Pod\n", at(":1: a non-breaking")},
		"generateName":        {"apiVersion: batch/v1\nkind: Job\nmetadata:\n  generateName: a-", at(":4: Job: metadata.generateName cannot be used")},
		"numeric namespace":   {configMap("a") + "  namespace: 12", at(":5: ConfigMap a: metadata.namespace must be a string")},
		"terminal escapes":    {configMap(`"a\e[2J"`), at(`:4: ConfigMap default/a\x1b[2J: metadata.name must be`)},
		"wrong group":         {typed("v1", "Deployment"), at(`:1: Deployment a: apiVersion "v1" has no Deployment; write apps/v1`)},
		"mistyped version":    {typed("scheduling.k8s.io/vlbetal", "PriorityClass"), at(":1: …write scheduling.k8s.io/v1")},
		"mistyped kind":       {typed("apps/v1", "deployment"), at(`:2: …did you mean "Deployment"?`)},
		"mistyped own kind":   {own("Subscriptions", ""), at(`:2: …did you mean "Subscription"?`)},
		"mistyped own group":  {typed("app.clusternet.io/v1alpha1", "Subscription"), at(":1: …write apps.clusternet.io/v1alpha1")},
		"the hub's own kinds": {own("Description", "---\n") + own("Base", ""), at(":2: …the hub writes Descriptions", ":6: …Atoll has no Bases")},
		"item of a List": {"kind: List\nitems:\n- apiVersion: v1\n  kind: Pod\n  metadata: {name: a}\n  spec:\n    containers:\n    - image: 1\n", at(
			":8: Pod default/a: spec.containers[0].image must be a string")},
		"two versions of an object": {configMap("a") + "---\n" + configMap("a") + "data: {}", at(":6: ConfigMap default/a is also at <stdin>:1, with different content")},
		"override": {own("Localization", `spec:
  priority: 1001
  overridePolicy: applynow
  fed: {}
  feed: {kind: Pod}
  overrides:
  - {type: FieldMergePatch, value: x}
  - {type: MergePatch, value: {a: 1}}
  - {type: Other}
`), at(":5: Localization default/a: spec.priority must be at most 1000, not 1001", `:6: …did you mean "ApplyNow"?`,
			`:7: …spec.fed is not a field of OverrideSpec; did you mean "feed"?`, ":8: …spec.feed: apiVersion is required", ":10: …fieldPath is required",
			":11: …write 'value: |'", ":12: …write JSONPatch, MergePatch", ":12: …spec.overrides[2].value is required")},
		"Subscription": {own("Subscription", `spec:
  feeds: [{kind: '*', name: ''}]
  ignoreFields: [spec]
  clusterTolerations: [{operator: Maybe}]
  subscribers:
  - clusterAffinity:
  - clusterAffinity: {matchLabels: {a: 'b c'}}
  - clusterAffinity: {matchExpressions: [{key: a, operator: in}]}
  - clusterAffinity: {matchLabels: {env: }}
`), at(":5: …spec.feeds[0].name is empty", ":6: …write a JSON pointer", ":7: …spec.clusterTolerations[0]", ":9: …clusterAffinity is required; write {}",
			":10: …matchLabels.a is invalid", `:11: …did you mean "In"?`, ":12: …matchLabels.env has no value")},
		"feeds left empty": {own("Subscription", "spec:\n  subscribers: []\n  feeds:\n"), at(":6: …spec.feeds is required")},
		"cluster": {cluster("name: a, labels: {zone: 'a b'}", "spec:\n  taints: [{key: k, effect: Never}]"), at(
			":3: …metadata.labels.zone must be", ":5: …a taint's effect must be")},
		"clusters share a namespace": {cluster("name: a, namespace: x", "---\n") + cluster("name: b, namespace: x", ""), at(
			":5: ManagedCluster x/b: namespace x belongs to cluster a")},
	} {
		t.Run(name, func(t *testing.T) { expectProblems(t, stdin(c.text), c.want...) })
	}
}

func TestWarnings(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"unknown field": {configMap("a") + "dta: {}", at(`:5: ConfigMap default/a: dta is not a field of ConfigMap, so members will refuse the object; did you mean "data"?`)},
		"pasted values": {configMap("a") + "data:\n  a: “x”\n  b: x // note\n  c: x\u00a0\n  d: '{{ .Values.d }}'", at(
			":6: typographic quotes", ":7: // does not start a comment", ":8: a non-breaking", ":9: …unrendered Helm template")},
		"a key that became a value": {"apiVersion: a.io/v1\nkind: X\nmetadata: {name: a}\nspec:\n  size:\u00a03", at(":5: a non-breaking")},
		"the same, meant":           {configMap("a") + "data:\n  a: '“x”'\n  b: http://x // note\n  c: '{{ $labels.x }}'\n  d: |\n    {{ .Values.d }}", at(":7: //")},
		"unsupported": {own("Subscription", "spec:\n  feeds: []\n  subscribers: []\n  schedulerName: other"), at(
			":7: Subscription default/a: spec.schedulerName: there is no scheduler")},
	} {
		t.Run(name, func(t *testing.T) { expectMessages(t, mustLoad(t, stdin(c.text)).Warnings, c.want...) })
	}
}

func TestEverythingThatTheCRDsCheckIsChecked(t *testing.T) {
	understood := at("description", "type", "format", "default", "properties", "additionalProperties", "items", "required", "enum", "pattern",
		"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems",
		"x-kubernetes-validations", "x-kubernetes-list-type", "x-kubernetes-map-type", "x-kubernetes-preserve-unknown-fields",
		"x-kubernetes-int-or-string", "anyOf") // decoding checks these two, which only say that a field is a number or text
	seen := map[string]bool{}
	var visit func(path string, schema map[string]any)
	visit = func(path string, schema map[string]any) {
		for keyword := range schema {
			if !slices.Contains(understood, keyword) {
				t.Errorf("%s: %s is not checked", path, keyword)
			}
		}
		for _, rule := range listAt(schema, "x-kubernetes-validations") {
			if seen[stringAt(rule, "rule")] = true; rules[stringAt(rule, "rule")] == nil {
				t.Errorf("%s: add the rule %q to rules", path, stringAt(rule, "rule"))
			}
		}
		for name, property := range mapAt(schema, "properties") {
			if name != "status" {
				visit(path+"."+name, mapAt(property))
			}
		}
		for _, keyword := range at("items", "additionalProperties") {
			if inner := mapAt(schema, keyword); inner != nil {
				visit(path+"[]", inner)
			}
		}
	}
	byKind, err := schemas()
	if err != nil {
		t.Fatal(err)
	}
	for kind, schema := range byKind {
		if refusedKinds[kind] == "" {
			visit(kind, schema)
		}
	}
	if len(seen) != len(rules) {
		t.Errorf("the CRDs have %d rules, but %d are restated", len(seen), len(rules))
	}
}
