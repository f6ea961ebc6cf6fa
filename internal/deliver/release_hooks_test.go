package deliver

import (
	"fmt"
	"testing"
	"time"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
)

var migration = inRelease("batch/v1", "Job", "migrate")

// migrating feeds the chart with a Job that runs before each installation and upgrade.
func (w *world) migrating(policy, image, spec string) edit {
	return w.shop(fmt.Sprintf(`{extra: [{apiVersion: batch/v1, kind: Job,
		metadata: {name: migrate, labels: {image: %[2]s}, annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: %[1]s}},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: m, image: %[2]s}]}}}}]}`, policy, image), spec)
}

// endMigration does what a Job controller would.
func (w *world) endMigration(succeeds bool) {
	w.t.Helper()
	now := time.Now().UTC().Format(time.RFC3339)
	status := `"failed": 1, "conditions": [{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]`
	if succeeds {
		status = `"succeeded": 1, "completionTime": "` + now + `", "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`
	}
	w.patch(migration, `{"status": {"startTime": "`+now+`", `+status+`}}`, "status")
}

const migrationImage = "metadata.labels.image"

func TestAFailedHookDoesNotBlockItsCure(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.set("a", w.migrating("hook-succeeded", "bad", "{}"))
	w.wantSoon(migration, migrationImage, "bad")
	w.endMigration(false)
	w.await("a", appsapi.ReasonDeliveryFailed, "migrate", "attempt 1 of 3")
	w.want(shopSettings, uidField, "absent")

	w.set("a", w.migrating("hook-succeeded", "good", "{}"))
	w.wantSoon(migration, migrationImage, "good")
	w.endMigration(true)
	w.await("a", appsapi.ReasonReady)
	w.want(migration, uidField, "absent")
}

func TestAHookThatOutlivesACrashRunsToItsEnd(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"before-hook-creation", "hook-succeeded"} {
		w := newWorld(t)
		w.set("a", w.migrating(policy, "one", "{}"))
		w.wantSoon(migration, migrationImage, "one")
		w.stop()
		w.set("a", w.migrating(policy, "two", "{}"))
		w.start()
		w.await("a", appsapi.ReasonProgressing, "earlier hook Job migrate")
		w.want(migration, migrationImage, "one")

		w.endMigration(true)
		w.wantSoon(migration, migrationImage, "two")
		w.endMigration(true)
		w.await("a", appsapi.ReasonReady)
		w.wantHistory("failed", "deployed")
	}
}

func TestAHookThatHasHadItsTimeIsReplaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.set("a", w.migrating("hook-succeeded", "stuck", "{timeoutSeconds: 3}"))
	w.await("a", appsapi.ReasonDeliveryFailed, "migrate", "attempt 1 of 3")
	w.set("a", w.migrating("hook-succeeded", "good", "{timeoutSeconds: 3}"))
	w.wantSoon(migration, migrationImage, "good")
}

func TestATestNeedsNoName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.deliver("a", appsapi.ReasonReady, w.shop("{extra: [{apiVersion: v1, kind: Secret, metadata: {generateName: t-, annotations: {helm.sh/hook: test}}}]}", "{}"))
	w.wantHistory("deployed")
}
