package cli_test

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/release"
	"github.com/atoll-fleet/atoll/internal/store"
)

// second is a cluster to go with cluster. Stages tell them apart by its label.
const second = `{apiVersion: clusters.clusternet.io/v1beta1, kind: ManagedCluster, metadata: {name: SCENE-b, labels: {scene: SCENE, tier: prod}}, spec: {syncMode: Push}}`

// staged is the Subscription "app". Its first stage has cluster, and its second waits for approval.
func staged(more string) string {
	return subscription("app", everything, `rollout: {stages: [
  {name: canary, clusterAffinity: {matchExpressions: [{key: tier, operator: DoesNotExist}]}},
  {name: prod, clusterAffinity: {matchLabels: {tier: prod}}, approval: Manual}]}, `+more)
}

func replicas(n int) string {
	return fmt.Sprintf(`{"op": "add", "path": "/spec/replicas", "value": %d}`, n)
}

func inSecond(localization string) string {
	return strings.Replace(localization, "clusternet-SCENE", "clusternet-SCENE-b", 1)
}

// settle does for the Subscription "app" what a hub and prompt members would. The image web:bad fails in a member.
func (s *scene) settle() {
	s.Helper()
	stored, err := store.Read(s.Context(), s.hub)
	s.must(err)
	state, err := stored.State()
	s.must(err)
	for i, head := range state.Templates {
		if head.Ref.Namespace == s.ns {
			state.Templates[i], err = store.OpenTemplate(s.Context(), s.hub, stored.Holders[head.Ref][0])
			s.must(err)
		}
	}
	for quiet := 0; quiet < 3; quiet++ {
		if s.pass(state) {
			quiet = 0
		}
	}
}

// pass carries out one plan, and tells whether it wrote a Description.
func (s *scene) pass(state fleet.State) (wrote bool) {
	s.Helper()
	ctx, sub := s.Context(), s.subscription("app")
	records, err := store.ReadRecords(ctx, s.hub, fleet.RefTo(sub))
	s.must(err)
	in := release.NewInput(release.SubjectIn(state, sub), records, store.Unpacker(ctx, s.hub), time.Now())
	in.Awake = time.Time{}
	plan := release.Decide(in)
	if plan.Trigger.Token != "" {
		if in.Confirmed.Token = plan.Trigger.Token; plan.Trigger.Cuts {
			in.Confirmed.Revision = s.cut(in)
		} else {
			in.Confirmed.Revision = sub.Status.Rollout.Revision
		}
		plan = release.Decide(in)
	}
	sub.Status = release.Summarize(in, plan, nil)
	s.must(s.hub.Status().Update(ctx, sub))
	for _, step := range plan.Steps {
		if step.Action == release.Stay {
			continue
		}
		if step.Action == release.Move && step.Target.Revision == 0 {
			step.Target.Revision = s.cut(in)
		}
		d, secrets, err := in.Describe(&step)
		s.must(err)
		s.save(d, secrets)
		ready := metav1.Condition{Type: appsapi.ConditionReady, Status: metav1.ConditionTrue, Reason: appsapi.ReasonReady, LastTransitionTime: metav1.Now()}
		objects, err := in.Unpack(d.Namespace, d.Spec.Payload)
		if s.must(err); strings.Contains(string(objects), "web:bad") {
			ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, appsapi.ReasonUnhealthy, "it crashes"
		}
		d.Status.ObservedGeneration, d.Status.Conditions = d.Generation, []metav1.Condition{ready}
		s.must(s.hub.Status().Update(ctx, d))
		wrote = true
	}
	return wrote
}

func (s *scene) cut(in *release.Input) int64 {
	s.Helper()
	revision, secrets, err := in.Cut(func(*appsapi.Revision) bool { return true })
	s.must(err)
	if in.Revisions[revision.Spec.Number] == nil {
		s.save(revision, secrets)
		in.Revisions[revision.Spec.Number] = revision
	}
	return revision.Spec.Number
}

func (s *scene) save(object client.Object, secrets []*corev1.Secret) {
	s.Helper()
	s.must(client.IgnoreAlreadyExists(s.hub.Create(s.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.GetNamespace()}})))
	for _, secret := range secrets {
		s.must(client.IgnoreAlreadyExists(s.hub.Create(s.Context(), secret)))
	}
	if object.GetUID() == "" {
		s.must(s.hub.Create(s.Context(), object))
	} else {
		s.must(s.hub.Update(s.Context(), object))
	}
}

func (s *scene) deliver(documents ...string) result {
	s.Helper()
	defer s.settle()
	return s.apply(documents...)
}

// ask runs a command on the Subscription "app", and lets the hub act on it.
func (s *scene) ask(command string) {
	s.Helper()
	s.ok("", command+" app -n SCENE")
	s.settle()
}

// hasLine wants one line of the output to have all the parts.
func (r result) hasLine(parts ...string) result {
	r.Helper()
	for line := range strings.Lines(r.out) {
		line, all := strings.Join(strings.Fields(line), " "), true
		for _, part := range parts {
			all = all && strings.Contains(line, part)
		}
		if all {
			return r
		}
	}
	r.Errorf("no line has %q in:\n%s", parts, r.out)
	return r
}
