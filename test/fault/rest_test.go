package fault

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/test/fault/model"
)

// rest lets the fleet settle by itself, and has the checker judge it. No fault may be under way.
func (w *world) rest() {
	w.t.Helper()
	began := time.Now()
	w.history.add(model.Event{Kind: model.Stored, Stored: w.stored()})
	var err error
	for ; ; time.Sleep(50 * time.Millisecond) {
		late := time.Since(began) > w.patience
		if len(w.history.unsettled()) > 0 && !late {
			continue
		}
		// The members look right. They stay so only if no write is still on its way.
		err = w.idle()
		for _, m := range w.members {
			w.flush(m)
		}
		if late && (err == nil || time.Since(began) > testenv.Deadline) || err == nil && len(w.history.unsettled()) == 0 {
			break
		}
	}
	w.slowest = max(w.slowest, time.Since(began))
	w.history.add(model.Event{Kind: model.Settled, Text: time.Since(began).Round(time.Millisecond).String()})
	if err != nil {
		w.t.Fatalf("the fleet does not come to rest: %v\n%s", err, w.violations())
	}
}

func (w *world) violations() string {
	violations, _ := w.history.verdict()
	var text strings.Builder
	for _, v := range violations {
		fmt.Fprintln(&text, v)
	}
	return text.String()
}

// idle returns nil if the hub says that it has seen everything, and that every member has answered.
func (w *world) idle() error {
	if err := w.descriptionsAnswered(); err != nil { // first, since it starts no process
		return err
	}
	printed, err := w.try("", "status", "-o", "json")
	if err != nil {
		return err
	}
	var status struct {
		Subscriptions []struct {
			Name, Reason, Message string
			Current               bool
		}
	}
	check(w.t, json.Unmarshal(printed, &status))
	// Delivery fails where a stranger stands, and where two Subscriptions render a shared object differently.
	lasting := []string{appsapi.ReasonReady, appsapi.ReasonNoClusters, appsapi.ReasonHeld, appsapi.ReasonDeliveryFailed}
	for _, sub := range status.Subscriptions {
		if !sub.Current || !slices.Contains(lasting, sub.Reason) {
			time.Sleep(200 * time.Millisecond)
			return fmt.Errorf("the status of Subscription %s is %+v", sub.Name, sub)
		}
	}
	return w.descriptionsAnswered()
}

func (w *world) descriptionsAnswered() error {
	var list appsapi.DescriptionList
	if err := w.client.List(w.t.Context(), &list); err != nil {
		return err
	}
	answered := map[string]bool{}
	for _, d := range list.Items {
		ready := meta.FindStatusCondition(d.Status.Conditions, appsapi.ConditionReady)
		failedForGood := len(d.Status.Unready) > 0 && !slices.ContainsFunc(d.Status.Unready, func(u appsapi.ObjectStatus) bool { return u.Reason != "NotOwned" && u.Reason != "Clash" })
		if d.Spec.Remove || len(d.Spec.Retain) > 0 || d.Status.ObservedGeneration != d.Generation || ready == nil || ready.Status != metav1.ConditionTrue && !failedForGood {
			return fmt.Errorf("generation %d of Description %s/%s has remove=%t, retain=%v and the status %+v", d.Generation, d.Namespace, d.Name, d.Spec.Remove, d.Spec.Retain, d.Status)
		}
		answered[strings.TrimPrefix(d.Namespace, clustersapi.NamespacePrefix)+"/"+d.Spec.Subscription.Name] = true
	}
	for cluster := range w.state.Clusters {
		for name := range w.state.Subscriptions {
			if want := w.state.Selects(name, cluster); answered[cluster+"/"+name] != want {
				return fmt.Errorf("whether Subscription %s has a Description for %s should be %t", name, cluster, want)
			}
		}
	}
	return w.clustersReady()
}

func (w *world) clustersReady() error {
	var list clustersapi.ManagedClusterList
	if err := w.client.List(w.t.Context(), &list); err != nil {
		return err
	}
	for _, cluster := range list.Items {
		if !meta.IsStatusConditionTrue(cluster.Status.Conditions, clustersapi.ConditionReady) {
			return fmt.Errorf("cluster %s has the conditions %v", cluster.Name, cluster.Status.Conditions)
		}
	}
	if len(list.Items) != len(w.members) {
		return fmt.Errorf("%d of %d clusters have joined", len(list.Items), len(w.members))
	}
	return nil
}

// stored reads the hub in the form of State.Stored.
func (w *world) stored() map[string]int {
	var list struct {
		Items []metav1.PartialObjectMetadata
	}
	check(w.t, json.Unmarshal(w.insist("", "get", "configmaps,secrets,subscriptions,globalizations,localizations,managedclusters", "-A", "-o", "json"), &list))
	kinds := map[string]string{"ConfigMap": "template", "Secret": "template", "Subscription": "subscription", "Globalization": "override", "Localization": "override", "ManagedCluster": "cluster"}
	stored := map[string]int{}
	for _, item := range list.Items {
		if edit, err := strconv.Atoi(item.Annotations[annotationEdit]); err == nil && item.DeletionTimestamp == nil {
			stored[path.Join(kinds[item.Kind], item.Name)] = edit
		}
	}
	return stored
}

// finish resumes and syncs everything, compares the fleet with 'atoll render', and then deletes every Subscription.
func (w *world) finish() {
	for _, name := range model.Keys(w.state.Subscriptions) {
		if w.state.Subscriptions[name].Held != "" {
			w.resume(name)
		}
		w.sync(name)
	}
	w.rest()
	w.render()
	for _, name := range model.Keys(w.state.Subscriptions) {
		w.delete("subscription/" + name)
	}
	w.rest()
	testenv.Eventually(w.t, w.hubIsEmpty)
}

func (w *world) render() {
	var report struct {
		Clusters []struct {
			Name    string
			Objects []json.RawMessage
		}
	}
	check(w.t, json.Unmarshal(w.insist("", "render", "-o", "json"), &report))
	rendered := map[string]map[string]model.Data{}
	for _, cluster := range report.Clusters {
		rendered[cluster.Name] = map[string]model.Data{}
		for _, text := range cluster.Objects {
			o := must(runtime.Decode(clientscheme.Codecs.UniversalDeserializer(), text))(w.t)
			rendered[cluster.Name][o.(client.Object).GetName()] = dataOf(o)
		}
	}
	for _, m := range w.members {
		w.history.add(model.Event{Kind: model.Rendered, Cluster: m.name, Rendered: rendered[m.name]})
	}
}

// hubIsEmpty looks for orphans on the hub, when no Subscription is left.
func (w *world) hubIsEmpty() error {
	for _, kind := range []string{appsapi.KindSubscription, appsapi.KindDescription, appsapi.KindRevision, "Secret"} {
		list := &metav1.PartialObjectMetadataList{}
		if list.SetGroupVersionKind(appsapi.GroupVersion.WithKind(kind + "List")); kind == "Secret" {
			list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
		}
		if err := w.client.List(w.t.Context(), list); err != nil {
			return err
		}
		for _, item := range list.Items {
			if kind != "Secret" || item.Labels[appsapi.LabelSubscription] != "" {
				return fmt.Errorf("the hub still has %s %s/%s", kind, item.Namespace, item.Name)
			}
		}
	}
	return nil
}
