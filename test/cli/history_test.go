package cli_test

import (
	"encoding/json"
	"errors"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/fleet"
	"github.com/atoll-fleet/atoll/internal/history"
	"github.com/atoll-fleet/atoll/internal/testenv"
)

const applyNow = "overridePolicy: ApplyNow"

func TestHistoryTellsWhatChangedAndWhy(t *testing.T) {
	s := newScene(t)
	s.apply(cluster, second, deployment("web:1"), configMap("old", "1"), localization("base", replicas(5), "priority: 1"), subscription("app", everything, ""))
	s.ok("", "history app -n SCENE").prints("no history yet")
	s.settle()
	s.deliver(deployment("web:2"))
	s.ok("", "delete cm old -n SCENE")
	s.settle()
	s.deliver(localization("sale", replicas(50), applyNow))
	s.ok("", "delete loc sale -n clusternet-SCENE")
	s.settle()
	s.ok("", "history app -n SCENE --cluster SCENE").omits("SCENE-b").
		hasLine("1 base - the cluster was selected").
		hasLine("2 base - Deployment SCENE/web: image web:1 to web:2").
		hasLine("3 base - ConfigMap SCENE/old removed").
		hasLine("3 base, sale rollback target Localization sale: replicas 5 to 50").
		hasLine("3 base current Localization sale removed: replicas 50 to 5").
		hasLine("0 rollback target Deployment SCENE/web: image web:1 to web:2").
		hasLine("2 - ConfigMap SCENE/old removed")

	s.ask("rollback --cluster SCENE")
	s.ok("", "history app -n SCENE").
		hasLine("current, held rolled back to change 4; Localization sale: replicas 5 to 50").
		hasLine("base rollback target ConfigMap SCENE/old removed").
		hasLine("Held until 'atoll resume app -n SCENE': SCENE")

	var report history.Report
	s.must(json.Unmarshal([]byte(s.ok("", "history app -n SCENE --cluster SCENE -o json").out), &report))
	if n := len(report.Changes); n != 6 || !report.Changes[n-1].Clusters[0].Held || report.Revisions[2].Clusters != 2 {
		t.Errorf("the report is %+v", report)
	}

	s.must(s.hub.Delete(t.Context(), &appsapi.Revision{ObjectMeta: metav1.ObjectMeta{Namespace: s.ns, Name: fleet.RevisionName("app", 1)}}))
	s.ok("", "history app -n SCENE --cluster SCENE-b").hasLine("SCENE-b 2 -", "a template changed")
}

func TestHistoryAndApplyKeepSecrets(t *testing.T) {
	s := newScene(t)
	s.deliver(cluster, second, secret("hunter2"), staged(""))
	s.ask("promote")
	s.deliver(secret("hunter3"))
	s.ok("", "history app -n SCENE").omits("hunter", "aHVudGVy").hasLine("SCENE, SCENE-b 1").hasLine("rolling out Secret SCENE/login: stringData.password changed")
	s.ok("", "history app -n SCENE -o yaml").omits("hunter", "aHVudGVy")
	// Only the Secret's head is read, which must not pass for a new Revision.
	s.ok(staged("adopt: true"), "apply -f - -n SCENE --dry-run").omits("replaces")

	name := metav1.ObjectMeta{Name: s.ns}
	s.must(s.hub.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"apps.clusternet.io", "clusters.clusternet.io"}, Resources: []string{"*"}, Verbs: []string{"*"}}}}))
	s.must(s.hub.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: s.ns}, Subjects: []rbacv1.Subject{{Kind: "User", Name: s.ns}}}))
	user := s.as(s.ns)
	testenv.Eventually(t, func() error {
		if r := user.run("", "history app -n SCENE"); r.status != 0 {
			return errors.New(r.errOut)
		}
		return nil
	})
	user.ok("", "history app -n SCENE").says("cannot be read").hasLine("current a template changed")
	user.ok(configMap("more", "1"), "apply -f - -n SCENE --dry-run").says("is not known, as revision 2 cannot be read")

	// A Secret that the user may not read does not stop the diff of an unrelated Subscription.
	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: plain, namespace: SCENE-plain}}`, subscription("plain", `{kind: "*", namespace: SCENE-plain}`, ""))
	user.run("", "diff plain -n SCENE").exits(1).prints("ConfigMap SCENE-plain/plain would be created")
	user.run("", "diff app -n SCENE").exits(2).says("forbidden")
}

func TestRequestsThatMakeNoSenseChangeNothing(t *testing.T) {
	s := newScene(t)
	refused := func(cases map[string]string) {
		t.Helper()
		s.writesNothing(func() {
			for line, want := range cases {
				s.run("", line+" -n SCENE").exits(1).says(want)
			}
		})
	}
	s.deliver(cluster, second, deployment("web:1"), staged(""))
	refused(map[string]string{
		"history nope":                   "there is no Subscription nope",
		"rollback nope":                  "there is no Subscription nope",
		"resume nope":                    "there is no Subscription nope",
		"promote nope":                   "there is no Subscription nope",
		"abort nope":                     "there is no Subscription nope",
		"history app --cluster nowhere":  "no cluster nowhere",
		"history app --cluster SCENE-b":  "does not have Subscription SCENE/app",
		"rollback app --to 9":            "there is no revision 9",
		"rollback app":                   "there is no revision before 1",
		"rollback app --cluster nowhere": `there is no cluster "nowhere"`,
		"rollback app --cluster SCENE":   "nothing else to go back to",
		"rollback app --cluster SCENE-b": "does not have Subscription SCENE/app",
		"resume app":                     "to approve the stage that waits",
		"resume app --cluster nowhere":   `there is no cluster "nowhere"`,
		"resume app --cluster SCENE":     "is not held",
		"promote app --stage nope":       `there is no stage "nope"`,
		"promote app --stage canary":     "is prod, not canary",
		"abort app":                      "none to go back to",
	})
	s.run("", "rollback app -n SCENE --to 0").exits(2)
	s.ask("promote")
	s.deliver(localization("sale", replicas(50), applyNow))
	refused(map[string]string{
		"promote app": "nothing waits for approval",
		"abort app":   "no rollout is under way",
		"resume app":  "no cluster is held and no rollout has stopped",
		"rollback app --cluster SCENE --cluster nowhere": `there is no cluster "nowhere"`,
	})
}
