package apiserver_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	applyapps "k8s.io/client-go/applyconfigurations/apps/v1"
	applyscale "k8s.io/client-go/applyconfigurations/autoscaling/v1"
)

func TestSpecAndStatusAreWrittenApart(t *testing.T) {
	s, namespace := shared(t)
	client, ctx := s.Client.AppsV1().Deployments(namespace), t.Context()
	type state struct {
		Generation int64
		Paused     bool
		Ready      int32
		Label      string
	}
	expect := func(step string, d *appsv1.Deployment, want state) {
		t.Helper()
		if diff := cmp.Diff(want, state{d.Generation, d.Spec.Paused, d.Status.Replicas, d.Labels["l"]}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", step, diff)
		}
	}
	d := deployment("web")
	d.Status.Replicas = 9
	d = must(client.Create(ctx, d, metav1.CreateOptions{}))(t)
	expect("create", d, state{Generation: 1})

	d.Spec.Paused, d.Status.Replicas, d.Labels = true, 2, map[string]string{"l": "a"}
	d = must(client.UpdateStatus(ctx, d, metav1.UpdateOptions{}))(t)
	expect("update the status", d, state{Generation: 1, Ready: 2})

	d.Status.Replicas, d.Labels = 5, map[string]string{"l": "b"}
	d = must(client.Update(ctx, d, metav1.UpdateOptions{}))(t)
	expect("update a label", d, state{Generation: 1, Ready: 2, Label: "b"})

	d.Spec.Paused = true
	d = must(client.Update(ctx, d, metav1.UpdateOptions{}))(t)
	expect("update the spec", d, state{Generation: 2, Paused: true, Ready: 2, Label: "b"})

	if again := must(client.Update(ctx, d, metav1.UpdateOptions{}))(t); again.ResourceVersion != d.ResourceVersion {
		t.Error("an update that changes nothing was stored")
	}
	status := applyapps.Deployment("absent", namespace).WithStatus(applyapps.DeploymentStatus().WithReplicas(1))
	if _, err := client.ApplyStatus(ctx, status, metav1.ApplyOptions{FieldManager: "m"}); !apierrors.IsNotFound(err) {
		t.Errorf("applying the status of an absent object: %v", err)
	}
}

func TestListsMergeByKeyAndOwnersConflict(t *testing.T) {
	s, namespace := shared(t)
	client, ctx := s.Client.AppsV1().Deployments(namespace), t.Context()
	must(client.Create(ctx, deployment("web"), metav1.CreateOptions{FieldManager: "first"}))(t)
	patch := func(kind types.PatchType, name, image string, force *bool) (string, error) {
		body := `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},` +
			`"spec":{"template":{"spec":{"containers":[{"name":"` + name + `","image":"` + image + `"}]}}}}`
		d, err := client.Patch(ctx, "web", kind, []byte(body), metav1.PatchOptions{FieldManager: "second", Force: force})
		var images []string
		for _, c := range d.Spec.Template.Spec.Containers {
			images = append(images, c.Image)
		}
		return strings.Join(images, " "), err
	}
	if got := must(patch(types.StrategicMergePatchType, "proxy", "proxy:2", nil))(t); got != "app:1 proxy:2" {
		t.Errorf("after a strategic merge: %s", got)
	}
	if _, err := patch(types.ApplyPatchType, "app", "app:2", nil); !apierrors.IsConflict(err) {
		t.Errorf("applying another's field: %v", err)
	}
	if got := must(patch(types.ApplyPatchType, "app", "app:2", new(true)))(t); got != "app:2 proxy:2" {
		t.Errorf("after a forced apply: %s", got)
	}
}

func TestScaleSharesTheOwnershipOfReplicas(t *testing.T) {
	s, namespace := shared(t)
	client, ctx := s.Client.AppsV1().Deployments(namespace), t.Context()
	must(client.Create(ctx, deployment("web"), metav1.CreateOptions{}))(t)
	scale := must(client.GetScale(ctx, "web", metav1.GetOptions{}))(t)
	scale.Spec.Replicas = 4
	must(client.UpdateScale(ctx, "web", scale, metav1.UpdateOptions{FieldManager: "autoscaler"}))(t)
	if d := must(client.Get(ctx, "web", metav1.GetOptions{}))(t); *d.Spec.Replicas != 4 || d.Generation != 2 {
		t.Errorf("%d replicas in generation %d, want 4 in 2", *d.Spec.Replicas, d.Generation)
	}
	if _, err := client.UpdateScale(ctx, "web", scale, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		t.Errorf("a stale scale: %v", err)
	}
	user := metav1.ApplyOptions{FieldManager: "user"}
	if _, err := client.Apply(ctx, applyapps.Deployment("web", namespace).WithSpec(applyapps.DeploymentSpec().WithReplicas(2)), user); !apierrors.IsConflict(err) {
		t.Errorf("applying the autoscaler's replicas: %v", err)
	}
	replicas := func(n int32) *applyscale.ScaleApplyConfiguration {
		return applyscale.Scale().WithName("web").WithSpec(applyscale.ScaleSpec().WithReplicas(n))
	}
	if _, err := client.ApplyScale(ctx, "web", replicas(2), user); !apierrors.IsConflict(err) {
		t.Errorf("applying the autoscaler's scale: %v", err)
	}
	user.Force = true
	if _, err := client.ApplyScale(ctx, "web", replicas(-1), user); !apierrors.IsInvalid(err) {
		t.Errorf("a negative scale: %v", err)
	}
	if got := must(client.ApplyScale(ctx, "web", replicas(0), user))(t); got.Spec.Replicas != 0 {
		t.Errorf("%d replicas after a forced apply of 0", got.Spec.Replicas)
	}
}

func TestBadInputAndDryRunsStoreNothing(t *testing.T) {
	s, namespace := shared(t)
	client, ctx := s.Client.CoreV1().ConfigMaps(namespace), t.Context()
	if _, err := client.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("Bad_Name")}, metav1.CreateOptions{}); !apierrors.IsInvalid(err) {
		t.Errorf("a bad name: %v", err)
	}
	err := s.Client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("configmaps").Param("fieldValidation", "Strict").
		SetHeader("Content-Type", "application/json").Body([]byte(`{"metadata":{"name":"a"},"dta":{}}`)).Do(ctx).Error()
	if !apierrors.IsBadRequest(err) {
		t.Errorf("an unknown field: %v", err)
	}
	if _, err := client.List(ctx, metav1.ListOptions{FieldSelector: "data.a=b"}); !apierrors.IsBadRequest(err) {
		t.Errorf("an unknown field selector: %v", err)
	}
	must(client.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("a")}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))(t)
	if list := must(client.List(ctx, metav1.ListOptions{}))(t); len(list.Items) > 0 {
		t.Errorf("stored %v", list.Items)
	}
}

func TestPropagationPolicyBecomesAFinalizer(t *testing.T) {
	s, namespace := shared(t)
	client, ctx := s.Client.BatchV1().Jobs(namespace), t.Context()
	for _, c := range []struct {
		policy *metav1.DeletionPropagation
		want   []string
	}{
		{nil, []string{metav1.FinalizerOrphanDependents}},
		{new(metav1.DeletePropagationForeground), []string{metav1.FinalizerDeleteDependents}},
		{new(metav1.DeletePropagationBackground), nil},
	} {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{GenerateName: "job-"}}
		job.Spec.Template.Spec = podSpec()
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		name := must(client.Create(ctx, job, metav1.CreateOptions{}))(t).Name
		check(t, client.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: c.policy}))
		job, err := client.Get(ctx, name, metav1.GetOptions{})
		if !slices.Equal(job.Finalizers, c.want) || apierrors.IsNotFound(err) != (c.want == nil) {
			t.Errorf("got %v, %v; want the finalizers %v", job.Finalizers, err, c.want)
		}
	}
}

func TestSelectorsTablesAndGracefulDeletion(t *testing.T) {
	s, namespace := shared(t)
	client, ctx := s.Client.CoreV1().Pods(namespace), t.Context()
	for name, node := range map[string]string{"bound": "node-1", "pending": ""} {
		pod := &corev1.Pod{ObjectMeta: named(name), Spec: podSpec()}
		pod.Spec.NodeName = node
		must(client.Create(ctx, pod, metav1.CreateOptions{}))(t)
	}
	body := must(s.Client.CoreV1().RESTClient().Get().Namespace(namespace).Resource("pods").Param("limit", "1").
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(ctx))(t)
	var table metav1.Table
	check(t, json.Unmarshal(body, &table))
	if len(table.Rows) != 1 || table.Rows[0].Cells[0] != "bound" || len(table.Rows[0].Cells) != len(table.ColumnDefinitions) || table.Continue == "" {
		t.Errorf("the first page of the table is %s", body)
	}

	onNode := must(client.Watch(ctx, metav1.ListOptions{
		FieldSelector: "spec.nodeName=node-1", AllowWatchBookmarks: true,
		SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	}))(t)
	defer onNode.Stop()
	seen := []watch.EventType{(<-onNode.ResultChan()).Type, (<-onNode.ResultChan()).Type}
	check(t, client.DeleteCollection(ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(7))}, metav1.ListOptions{}))
	left := must(client.List(ctx, metav1.ListOptions{}))(t).Items
	if len(left) != 1 || left[0].Name != "bound" || *left[0].DeletionGracePeriodSeconds != 7 {
		t.Fatalf("want only the bound pod left, with 7 seconds: %v", left)
	}
	check(t, client.Delete(ctx, "bound", *metav1.NewDeleteOptions(0)))
	for event := range onNode.ResultChan() {
		if event.Type != watch.Bookmark {
			seen = append(seen, event.Type)
		}
		if event.Type == watch.Deleted {
			break
		}
	}
	if want := []watch.EventType{watch.Added, watch.Bookmark, watch.Modified, watch.Deleted}; !slices.Equal(slices.Compact(seen), want) {
		t.Errorf("watched %v, want %v", seen, want)
	}
}
