package fault

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/test/fault/model"
)

// annotationEdit says which edit wrote an object on the hub.
const annotationEdit = "example.com/edit"

type object = map[string]any

// begin records an edit, and returns the state before it.
func (w *world) begin(text string, change func(next model.State, edit int)) (before model.State) {
	w.edits++
	before, w.state = w.state, w.state.Clone()
	change(w.state, w.edits)
	w.history.add(model.Event{Kind: model.Edit, Text: fmt.Sprintf("%d: %s", w.edits, text), State: w.state})
	return before
}

// apply makes one change of all the objects that the edit writes.
func (w *world) apply(text string, change func(next model.State, edit int)) {
	w.insist(w.prepare(text, change), "apply", "-f", "-")
}

// prepare records an edit, and returns its objects.
func (w *world) prepare(text string, change func(next model.State, edit int)) string {
	w.begin(text, change)
	var documents []string
	stored := w.state.Stored()
	for _, key := range model.Keys(stored) {
		if stored[key] == w.edits {
			documents = append(documents, w.document(w.state, key))
		}
	}
	return strings.Join(documents, "\n---\n")
}

// delete takes KIND/NAME of a Subscription or an override.
func (w *world) delete(key string) {
	before := w.begin("delete "+key, func(next model.State, _ int) {
		delete(next.Subscriptions, strings.TrimPrefix(key, "subscription/"))
		delete(next.Overrides, strings.TrimPrefix(key, "override/"))
	})
	w.insist(w.document(before, key), "delete", "-f", "-", "--ignore-not-found", "--wait=false")
}

// sync records each attempt as an edit, since each that takes effect makes the clusters due again.
func (w *world) sync(name string) {
	w.repeat(func() error {
		w.begin("sync "+name, changeSubscription(name, func(sub *model.Subscription, edit int) { sub.Synced = edit }))
		_, err := w.try("", "sync", name, "-n", namespace)
		return err
	})
}

// rollback changes a template between two rests, so that the change to be undone is known.
func (w *world) rollback(name, cluster string) {
	w.rest()
	w.apply("a change to roll back", func(next model.State, edit int) { next.Templates[next.Subscriptions[name].Feeds[0]] = edit })
	w.rest()
	w.hold(name, cluster, "rollback", name, "--cluster", cluster)
}

func (w *world) resume(name string) { w.hold(name, "", "resume", name) }

// hold looks before it repeats a command: a second rollback would go further back, and a second resume is an error.
func (w *world) hold(name, cluster string, args ...string) {
	w.begin(strings.Join(args, " "), changeSubscription(name, func(sub *model.Subscription, _ int) { sub.Held = cluster }))
	w.repeat(func() error {
		var sub appsapi.Subscription
		err := w.client.Get(w.t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &sub)
		if err == nil && (sub.Annotations[appsapi.AnnotationHold] == "") != (cluster == "") {
			_, err = w.try("", append(args, "-n", namespace)...)
		}
		return err
	})
}

func changeSubscription(name string, change func(*model.Subscription, int)) func(model.State, int) {
	return func(next model.State, edit int) {
		sub := next.Subscriptions[name]
		change(&sub, edit)
		next.Subscriptions[name] = sub
	}
}

// document returns the object that a key of State.Stored names.
func (w *world) document(state model.State, key string) string {
	kind, name, _ := strings.Cut(key, "/")
	edit := strconv.Itoa(state.Stored()[key])
	metadata := object{"name": name, "namespace": namespace, "annotations": object{annotationEdit: edit}}
	o := object{"apiVersion": appsapi.GroupVersion.String(), "metadata": metadata}
	switch kind {
	case "template":
		o["apiVersion"], o["kind"], o["data"] = "v1", kindOf(name), dataFor(name, model.KeyTemplate, edit)
	case "cluster":
		o["apiVersion"], o["kind"] = clustersapi.GroupVersion.String(), "ManagedCluster"
		metadata["namespace"], metadata["labels"] = clustersapi.NamespacePrefix+name, object{"ring": state.Clusters[name].Ring}
	case "subscription":
		sub := state.Subscriptions[name]
		var feeds []object
		for _, template := range sub.Feeds {
			feeds = append(feeds, feed(template))
		}
		o["kind"], o["spec"] = "Subscription", object{"feeds": feeds, "subscribers": []object{{"clusterAffinity": inRings(sub.Rings)}}, "confirmRemovals": false}
	case "override":
		override := state.Overrides[name]
		patch := must(json.Marshal(object{"data": dataFor(override.Template, name, override.Value())}))(w.t)
		spec := object{"feed": feed(override.Template), "overridePolicy": appsapi.ApplyLater, "overrides": []object{{"name": name, "type": "MergePatch", "value": string(patch)}}}
		if override.Now {
			spec["overridePolicy"] = appsapi.ApplyNow
		}
		o["kind"], o["spec"], metadata["namespace"] = "Localization", spec, clustersapi.NamespacePrefix+override.Cluster
		if override.Cluster == "" {
			o["kind"], spec["clusterAffinity"] = "Globalization", inRings(override.Rings)
			delete(metadata, "namespace")
		}
	}
	return string(must(json.Marshal(o))(w.t))
}

func inRings(rings []string) object {
	return object{"matchExpressions": []object{{"key": "ring", "operator": "In", "values": rings}}}
}

func feed(template string) object {
	return object{"apiVersion": "v1", "kind": kindOf(template), "namespace": namespace, "name": template}
}

// kindOf goes by the name. Secrets travel in payload Secrets, beside their Descriptions.
func kindOf(template string) string {
	if strings.HasPrefix(template, "secret") {
		return "Secret"
	}
	return "ConfigMap"
}

func dataFor(template, key, value string) object {
	if kindOf(template) == "Secret" {
		value = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return object{key: value}
}

// handmade returns a member's object whose template key has a value.
func handmade(name, value string) client.Object {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	if kindOf(name) == "Secret" {
		return &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{model.KeyTemplate: []byte(value)}}
	}
	return &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{model.KeyTemplate: value}}
}
