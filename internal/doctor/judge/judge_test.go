package judge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/condition"
)

var (
	now      = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	longAgo  = now.Add(-time.Hour)
	justNow  = now.Add(-time.Second)
	web      = appsapi.SubscriptionRef{Namespace: "shop", Name: "web"}
	defaults = Options{StuckAfter: 5 * time.Minute, Limit: 5}
)

func definition(category string, fields ...string) *unstructured.Unstructured {
	properties := map[string]any{}
	for _, field := range fields {
		name, kind, _ := strings.Cut(field, ":")
		properties[name] = map[string]any{"type": kind}
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"kind": kindDefinition, "metadata": map[string]any{"name": "things"},
		"spec": map[string]any{
			"names":    map[string]any{"categories": []any{category}},
			"versions": []any{map[string]any{"name": "v1", "schema": map[string]any{"openAPIV3Schema": map[string]any{"properties": properties}}}},
		},
		"status": map[string]any{"storedVersions": []any{"v1"}, "conditions": []any{map[string]any{"type": "Established", "status": "True"}}},
	}}
}

func ready(reason string) *metav1.Condition {
	c := condition.New(appsapi.ConditionReady, reason == appsapi.ReasonReady, reason, "a message")
	c.LastTransitionTime.Time = longAgo
	return &c
}

func healthy() *Facts {
	sub := &appsapi.Subscription{ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: web.Name, CreationTimestamp: metav1.NewTime(longAgo)}}
	sub.Status.Conditions = []metav1.Condition{*ready(appsapi.ReasonReady)}
	member := func(name string, mode clustersapi.SyncMode) Member {
		return Member{
			Name: name, Namespace: "of-" + name, Mode: mode, Created: longAgo, Ready: ready(appsapi.ReasonReady),
			Kubernetes: "v1.34.1-eks", Agent: "v1.2.0", TokenIssued: longAgo, TokenExpires: now.Add(2 * time.Hour),
		}
	}
	return &Facts{
		Now: now, Atoll: "v1.2.0", Kubernetes: "v1.37.2",
		Installation: []Installed{{definition("atoll", "a"), definition("atoll", "a")}, {definition("atoll", "a"), definition("atoll", "a")}},
		HubAccount:   &Access{User: "hub"}, Leader: &Leader{Identity: "one", Version: "v1.2.0", Renewed: justNow},
		Members: []Member{member("east", clustersapi.Push), member("edge", clustersapi.Pull)}, Subscriptions: []*appsapi.Subscription{sub},
	}
}

type edit func(*Facts, *appsapi.Subscription)

func installed(live *unstructured.Unstructured) edit {
	return func(f *Facts, _ *appsapi.Subscription) { f.Installation[0].Live = live }
}

func memberIs(i int, reason string) edit {
	return func(f *Facts, _ *appsapi.Subscription) { f.Members[i].Ready = ready(reason) }
}

func subscriptionIs(reason string) edit {
	return func(_ *Facts, s *appsapi.Subscription) { s.Status.Conditions[0] = *ready(reason) }
}

func delivery(reason string, since time.Time) edit {
	return func(f *Facts, _ *appsapi.Subscription) {
		f.Deliveries = append(f.Deliveries, Delivery{Subscription: web, Namespace: "of-east", Reason: reason, Since: since})
	}
}

func deleted(since time.Time, finalizer string) edit {
	return func(_ *Facts, s *appsapi.Subscription) {
		s.DeletionTimestamp, s.Finalizers = &metav1.Time{Time: since}, []string{finalizer}
	}
}

func applying(mark string) edit {
	return func(_ *Facts, s *appsapi.Subscription) {
		s.Annotations = map[string]string{appsapi.AnnotationApplyingPrefix + "x": mark}
	}
}

func rolloutIs(phase appsapi.RolloutPhase, stage appsapi.StageState) edit {
	return func(_ *Facts, s *appsapi.Subscription) {
		s.Status.Rollout = &appsapi.RolloutStatus{Phase: phase, Stages: []appsapi.StageStatus{{State: stage}}}
	}
}

func fact(change func(*Facts)) edit { return func(f *Facts, _ *appsapi.Subscription) { change(f) } }

func TestFindings(t *testing.T) {
	const status = "atoll status web -n shop"
	stopped := fact(func(f *Facts) { f.Leader.Stopped = true })
	for name, tc := range map[string]struct {
		edits []edit
		// want has a line for each finding.
		want string
	}{
		"all is well": {},

		"a missing CRD":    {[]edit{installed(nil)}, "failure Missing: " + installCRDs},
		"an outdated CRD":  {[]edit{installed(definition("atoll"))}, "failure Outdated: " + installCRDs},
		"a newer CRD":      {[]edit{installed(definition("atoll", "a", "b"))}, "warning Newer: atoll version"},
		"other rules":      {[]edit{installed(definition("atoll", "a:string"))}, "warning Differs: " + installCRDs},
		"Clusternet's CRD": {[]edit{installed(definition("clusternet", "a")), stopped}, "failure Clusternet: atoll import clusternet --output-dir DIR"},
		"no CRD":           {[]edit{fact(func(f *Facts) { f.Installation, f.Leader = []Installed{{Wanted: definition("atoll")}}, nil })}, "failure NotInstalled: " + installCRDs},
		"CRDs out of sight": {
			[]edit{stopped, fact(func(f *Facts) { f.Installation, f.Gaps = nil, []Gap{{Check: CheckInstallation, Denied: true}} })},
			"warning NotChecked: atoll doctor --context ADMINISTRATOR\nfailure NotRunning: atoll hub",
		},

		"a reader":       {[]edit{fact(func(f *Facts) { f.Caller.Denied = []Right{{For: "apply"}, {For: "apply"}} })}, "warning CallerDenied: kubectl auth can-i --list"},
		"a stranger":     {[]edit{fact(func(f *Facts) { f.Caller.Denied = []Right{{For: ForDoctor}} })}, "failure CallerDenied: kubectl auth can-i --list"},
		"a hub's rights": {[]edit{fact(func(f *Facts) { f.HubAccount.Denied, f.Deployment = []Right{{}}, &Deployment{2, 2} })}, "failure HubDenied: atoll install"},

		"no Lease":           {[]edit{fact(func(f *Facts) { f.Leader = nil })}, "failure NotRunning: atoll hub"},
		"an unread Lease":    {[]edit{fact(func(f *Facts) { f.Leader, f.Gaps = nil, []Gap{{Check: CheckHub}} })}, "failure ReadFailed: kubectl get --raw '/readyz?verbose'"},
		"a late Lease":       {[]edit{fact(func(f *Facts) { f.Leader.Renewed = now.Add(-30 * time.Second) })}, "warning LeaseLate: atoll hub"},
		"a hub scaled to 0":  {[]edit{stopped, fact(func(f *Facts) { f.Deployment = &Deployment{} })}, "failure NotRunning: kubectl -n atoll-system scale deploy/atoll-hub --replicas 2"},
		"a hub with no twin": {[]edit{fact(func(f *Facts) { f.Deployment = &Deployment{2, 1} })}, "warning ReplicasUnavailable: kubectl -n atoll-system describe pods -l app.kubernetes.io/component=hub"},

		"old Kubernetes":      {[]edit{fact(func(f *Facts) { f.Kubernetes, f.Members[0].Kubernetes = "v1.9.0", "v1.33.9" })}, "warning KubernetesUntested: atoll clusters\nwarning KubernetesUntested: kubectl version"},
		"an old binary":       {[]edit{fact(func(f *Facts) { f.Atoll = "v1.1.9" })}, "warning BinaryOlder: atoll version"},
		"an old hub":          {[]edit{fact(func(f *Facts) { f.Atoll = "v1.10.0" })}, "warning HubOlder: atoll hub"},
		"an old embedded hub": {[]edit{fact(func(f *Facts) { f.Atoll, f.Kubernetes = "v2.0.0", "v1.37.2+embedded" })}, "warning HubOlder: atoll up --data-dir DIR"},
		"an unnamed build":    {[]edit{fact(func(f *Facts) { f.Atoll, f.Members[1].Agent = "devel", "" })}, ""},
		"a new agent":         {[]edit{fact(func(f *Facts) { f.Members[1].Agent, f.Deployment = "v1.3.0", &Deployment{2, 2} })}, "failure AgentNewer: atoll install --image IMAGE"},
		"an old agent":        {[]edit{fact(func(f *Facts) { f.Members[1].Agent = "v1.2.0-rc.1" })}, "warning AgentOlder: atoll install --agent --image IMAGE --kubeconfig MEMBER"},
		"new formats": {[]edit{fact(func(f *Facts) {
			f.Unreadable, f.Members[0].BadCredential = map[appsapi.SubscriptionRef]string{web: "format 2"}, "version 2"
			f.Installation[0].Live.Object["status"].(map[string]any)["storedVersions"] = []any{"v1", "v2"}
		})}, "failure UnknownFormat: atoll version\nfailure UnknownFormat: atoll version\nwarning UnknownFormat: atoll version"},

		"a silent agent":  {[]edit{memberIs(1, "Unreachable")}, "failure Unreachable: " + agentLogs},
		"a refused token": {[]edit{memberIs(0, "Unauthorized")}, "failure Unauthorized: atoll join east --member-kubeconfig MEMBER"},
		"a child with no agent": {
			[]edit{memberIs(1, "NoCredential"), fact(func(f *Facts) { f.Members[1].Hub = true })}, "failure NoCredential: atoll token create --cluster edge --hub",
		},
		"a twin":              {[]edit{memberIs(0, "Duplicate")}, "failure Duplicate: atoll leave east"},
		"a newcomer":          {[]edit{fact(func(f *Facts) { f.Members[1].Ready, f.Members[1].Created = nil, justNow })}, ""},
		"a member never seen": {[]edit{fact(func(f *Facts) { f.Members[1].Ready = nil })}, "failure NeverSeen: " + agentLogs},
		"an unrenewed token":  {[]edit{fact(func(f *Facts) { f.Members[0].TokenExpires = now.Add(59 * time.Minute) })}, "warning CredentialExpiring: atoll join east --member-kubeconfig MEMBER"},
		"an expired token":    {[]edit{fact(func(f *Facts) { f.Members[1].TokenExpires = justNow })}, "failure CredentialExpired: atoll token create --cluster edge"},

		"an apply under way":   {[]edit{subscriptionIs("ApplyUnfinished"), applying(`{"since":"2027-01-01T11:59:00Z"}`)}, ""},
		"an abandoned apply":   {[]edit{applying(`{"since":"2027-01-01T11:00:00Z"}`)}, "failure ApplyUnfinished: atoll sync web -n shop"},
		"a mark made by hand":  {[]edit{applying("yes")}, "failure ApplyUnfinished: atoll sync web -n shop"},
		"a missing template":   {[]edit{subscriptionIs("FeedNotFound")}, "failure FeedNotFound: atoll apply -f TEMPLATES"},
		"unplaced replicas":    {[]edit{subscriptionIs("Unplaced")}, "warning Unplaced: " + status},
		"a suspension":         {[]edit{subscriptionIs("Suspended"), delivery("Suspended", longAgo)}, `warning Suspended: atoll patch subscription web -n shop --type merge -p '{"spec":{"suspend":false}}'`},
		"the hub is refused":   {[]edit{subscriptionIs("DeliveryFailed")}, "failure DeliveryFailed: " + status},
		"a failure, told once": {[]edit{subscriptionIs("DeliveryFailed"), delivery("DeliveryFailed", justNow), delivery("DeliveryFailed", justNow)}, "failure DeliveryFailed: " + status},
		"a fresh change":       {[]edit{subscriptionIs("Progressing"), delivery("", justNow), delivery("Progressing", justNow)}, ""},
		"a slow change":        {[]edit{delivery("", longAgo), delivery("Progressing", longAgo)}, "warning Progressing: " + status + "\nwarning Unreported: " + status},
		"a change and no hub":  {[]edit{stopped, delivery("", longAgo)}, "failure NotRunning: atoll hub"},
		"a paused rollout":     {[]edit{subscriptionIs("RolloutPaused"), rolloutIs(appsapi.RolloutPaused, appsapi.StageFailed)}, "failure RolloutPaused: " + status},
		"a rollout gone back":  {[]edit{rolloutIs(appsapi.RolloutRolledBack, appsapi.StageAwaitingApproval)}, "failure RolledBack: " + status},
		"a waiting stage":      {[]edit{rolloutIs(appsapi.RolloutProgressing, appsapi.StageAwaitingApproval)}, "warning AwaitingApproval: atoll promote web -n shop"},
		"a hold and a removal": {
			[]edit{func(_ *Facts, s *appsapi.Subscription) {
				s.Status.HeldClusters, s.Status.AwaitingRemoval = 1, &appsapi.AwaitingRemoval{Count: 9}
			}}, "warning AwaitingApproval: atoll promote web -n shop\nwarning Held: atoll resume web -n shop",
		},
		"a fresh deletion": {[]edit{deleted(justNow, appsapi.Finalizer)}, ""},
		"a deletion and an outage": {
			[]edit{deleted(longAgo, appsapi.Finalizer), memberIs(0, "Unreachable"), delivery("", longAgo)},
			"failure Unreachable: kubectl --kubeconfig MEMBER get --raw /readyz\nfailure DeletionStuck: atoll leave east --force",
		},
		"a stranger's finalizer": {[]edit{deleted(longAgo, "example.com/x")}, "failure DeletionStuck: kubectl edit subscriptions.apps.clusternet.io web -n shop"},
		"other objects": {[]edit{fact(func(f *Facts) {
			f.Objects = []Object{{Resource: "namespace", Name: "a", Deleted: longAgo}, {Deleted: justNow}, {Resource: "r", Name: "b", Reason: "NoMatch"}, {Reason: "FetchingChart"}}
		})}, "failure DeletionStuck: kubectl describe namespace a\nwarning NoMatch: kubectl describe r b"},
	} {
		t.Run(name, func(t *testing.T) {
			facts := healthy()
			for _, edit := range tc.edits {
				edit(facts, facts.Subscriptions[0])
			}
			report := Hub(facts, defaults)
			var got []string
			for _, check := range report.Checks {
				for _, f := range check.Findings {
					got = append(got, fmt.Sprintf("%s %s: %s", f.Status, f.Reason, f.Command))
				}
			}
			if diff := cmp.Diff(tc.want, strings.Join(got, "\n")); diff != "" {
				t.Error(diff)
			}
			if report.Failures != strings.Count(tc.want, "failure ") || report.Warnings != strings.Count(tc.want, "warning ") {
				t.Errorf("counted %d failures and %d warnings", report.Failures, report.Warnings)
			}
		})
	}
}

func TestACommonFindingHidesNoRareOne(t *testing.T) {
	facts := healthy()
	for i := range 10_000 {
		facts.Members = append(facts.Members, Member{Name: fmt.Sprint("c", i), Mode: clustersapi.Push, Ready: ready("Unreachable")})
	}
	facts.Members[0].Ready = ready("WrongCluster")
	report := Hub(facts, defaults)
	members := report.Checks[4]
	if report.Failures != 10_001 || members.Status != Failure || len(members.Findings) != 6 || members.Findings[5].Reason != "WrongCluster" || members.Omitted["Unreachable"] != 9995 {
		t.Errorf("%d failures, and %+v", report.Failures, members)
	}
	if all := Hub(facts, Options{}).Checks[4]; len(all.Findings) != 10_001 || all.Omitted != nil {
		t.Errorf("without a limit, %d findings are listed", len(all.Findings))
	}
}
