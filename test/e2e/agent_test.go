package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// token returns the path of a new bootstrap kubeconfig, and the token's ID.
func (a *app) token(flags ...string) (path, id string) {
	a.t.Helper()
	made := a.Atoll(a.t, append([]string{"token", "create"}, flags...)...)
	path = filepath.Join(a.t.TempDir(), "bootstrap")
	must(a.t, os.WriteFile(path, []byte(made.Stdout), 0o600))
	return path, regexp.MustCompile(`Token (\w+)`).FindStringSubmatch(made.Stderr)[1]
}

func agentIn(member *rig.Cluster, name, token string, flags ...string) rig.Command {
	return rig.Command{Args: append([]string{"agent", "--name", name, "--bootstrap-kubeconfig", token}, flags...), Kubeconfig: member.Kubeconfig}
}

const (
	alone           = "--leader-elect=false"
	agentCredential = "Secret/atoll-agent-credential"
)

func (a *app) forgetCredential(member *rig.Cluster) {
	a.t.Helper()
	must(a.t, client.IgnoreNotFound(member.Client.Delete(context.Background(), a.at(member, systemNamespace, agentCredential).stub())))
}

func TestAnAgentJoinsOnlyAsItsTokenAllows(t *testing.T) {
	a := newApp(t)
	member := a.three
	a.Vacate(t, member)
	a.forgetCredential(member)
	refused := func(name, token string, fragments ...string) {
		t.Helper()
		mustFail(t, agentIn(member, name, token, alone).Try(t), fragments...)
	}

	expired, expiredID := a.token("--ttl", "1s")
	revoked, revokedID := a.token()
	a.Atoll(t, "token", "revoke", revokedID)
	refused(member.Name, revoked, revokedID, "was revoked", "atoll token create")
	stranger, _, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, err)
	authority := filepath.Join(t.TempDir(), "ca.crt")
	must(t, os.WriteFile(authority, stranger, 0o600))
	mistrusting, _ := a.token("--certificate-authority", authority)
	refused(member.Name, mistrusting, "is not the hub that the bootstrap kubeconfig pins")
	forAnother, _ := a.token("--cluster", "another")
	refused(member.Name, forAnother, "is for cluster another alone")
	time.Sleep(time.Second)
	refused(member.Name, expired, expiredID, "expired at")

	token, id := a.token("--label", "site=store")
	refused(a.one.Name, token, "the name "+a.one.Name+" belongs to another cluster")
	refused("reserved", token, "clusternet-reserved is reserved")
	declared := "declared-" + a.ns[len(a.ns)-3:]
	a.create(a.Hub, namespace("clusternet-"+declared), document("ManagedCluster", "name: "+declared+", namespace: clusternet-"+declared+", labels: {env: prod}", spec("syncMode: Pull")))
	refused(declared, token, "is in use", "atoll token create --cluster "+declared)
	a.Atoll(t, "leave", declared)

	// The refusals have not spent the token.
	agent := agentIn(member, member.Name, token, alone).Start(t)
	defer agent.Kill()
	a.AwaitMember(t, member, true)
	a.managed(member).has(label("site")+" {.spec.syncMode}", "store Pull")
	a.managed(member).says("{.status.k8sVersion}", "v1.")
	testenv.Eventually(t, func() error {
		nodes, _ := a.managed(member).read("{.status.capacity.nodes}")
		return mentions(nodes+" nodes", fmt.Sprint(len(a.list(member, "Node")), " nodes"))
	})
	if tokens := a.Atoll(t, "token", "list").Stdout; !regexp.MustCompile(id + ` +Spent .* 1/1 .*site=store`).MatchString(tokens) {
		t.Errorf("the token is not listed as spent:\n%s", tokens)
	}
	second, _ := a.token()
	refused("second-name", token, "already joined as "+member.Name)
	refused("second-name", second, "already joined as "+member.Name)

	// A cluster that has left is refused, and its token does not bring it back.
	a.Atoll(t, "leave", member.Name)
	if code := agent.ExitCode(); code != 1 {
		t.Errorf("the agent of a cluster that has left exited with %d", code)
	}
	mustMention(t, agent.LogTail(), "has left the hub", "atoll token create --cluster "+member.Name)
	a.forgetCredential(member)
	refused(member.Name, token, id, "is spent")
	a.managed(member).isAbsent()
}

func TestAnAgentHasNoRightsBeyondItsOwnStatus(t *testing.T) {
	a := newApp(t)
	a.Pull(t, a.three)
	a.deliver(secret("login", "value"), a.subscription("app"))
	var credential corev1.Secret
	must(t, a.three.Client.Get(t.Context(), client.ObjectKey{Namespace: systemNamespace, Name: "atoll-agent-credential"}, &credential))
	config := rest.AnonymousClientConfig(a.Hub.Config)
	config.BearerToken = string(credential.Data["token"])
	asAgent := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, kube.WriteKubeconfig(asAgent, "agent", config))
	asBootstrap, _ := a.token()
	kubectl := func(kubeconfig, args string) rig.Result {
		return rig.Command{Program: testenv.Program(t, "kubectl"), Args: strings.Fields(args), Kubeconfig: kubeconfig}.Try(t)
	}

	own, other := " -n "+a.three.Namespace, " -n "+a.one.Namespace
	if read := kubectl(asAgent, "get descriptions"+own); read.Code != 0 || !strings.Contains(read.Stdout, a.ns+".app") {
		t.Fatalf("the agent cannot read its own Descriptions: %+v", read)
	}
	for _, args := range []string{
		"get descriptions" + other, "get descriptions -A", "get secret atoll-credential" + other, "get secrets" + own, "get manifests -n clusternet-reserved",
		"get subscriptions -n " + a.ns, "get lease atoll-agent" + other, "get secrets -n atoll-agents",
		"label managedcluster " + a.three.Name + " env=prod" + own,
		"patch managedcluster " + a.three.Name + ` --subresource status --type merge -p {"metadata":{"labels":{"env":"prod"}}}` + own,
		"patch description " + a.ns + `.app --type merge -p {"spec":{"suspend":true}}` + own, "delete description " + a.ns + ".app" + own,
		"create token default" + own, "create token atoll-agent" + other, "annotate serviceaccount atoll-agent a=b" + own,
		"get clusterregistrationrequests",
	} {
		for _, kubeconfig := range []string{asAgent, asBootstrap} {
			if result := kubectl(kubeconfig, args); result.Code == 0 || !strings.Contains(strings.ToLower(result.Stderr), "forbidden") {
				t.Errorf("kubectl %s is not forbidden: %+v", args, result)
			}
		}
	}
	// The status subresource is allowed, and changes nothing else.
	kubectl(asAgent, "patch description "+a.ns+`.app --subresource status --type merge -p {"spec":{"suspend":true},"metadata":{"labels":{"a":"b"}}}`+own)
	description, err := a.at(a.Hub, a.three.Namespace, "Description/"+a.ns+".app").get()
	must(t, err)
	if text, _ := json.Marshal(description.Object["spec"]); strings.Contains(string(text), `"suspend":true`) || description.GetLabels()["a"] != "" {
		t.Errorf("the agent changed its Description through the status: %v", description)
	}
}

func TestAPartitionedAgentRepairsDriftDeletesNothingAndCatchesUp(t *testing.T) {
	a := newApp(t)
	member, proxy := a.three, rig.NewProxy(t, a.Hub)
	agent := a.Pull(t, member)
	agent.Start(t, proxy.Kubeconfig)
	a.deliver(deployment("web", 3), secret("login", "value"), configMap("dropped", "{}"), configMap("doomed", "{}"),
		a.subscription("app", a.feeds("Deployment/web", "Secret/login", "ConfigMap/dropped")), a.subscription("doomed", a.feeds("ConfigMap/doomed")))
	web := a.in(member, "Deployment/web")
	survived, seen := web.remember(), len(member.AtollWrites(t))

	proxy.CutOff()
	a.apply(deployment("web", 5), a.subscription("app", a.feeds("Deployment/web", "Secret/login")))
	a.sub("doomed").delete()
	a.managed(member).reports(appsapi.ConditionReady, appsapi.ReasonUnreachable, "no heartbeat") // so it has outlasted every timeout
	web.patch("spec: {replicas: 1}")
	web.gets(replicas, "3")
	a.in(member, "Secret/login").delete()
	a.in(member, "Secret/login").arrives()

	// A restart finds no hub, and must not take that for a hub without Descriptions.
	agent.Start(t, proxy.Kubeconfig)
	agent.AwaitReady(t)
	testenv.Eventually(t, func() error { return mentions(agent.Log(), "Heartbeats do not reach the hub") })
	for _, write := range member.AtollWrites(t)[seen:] {
		if write.Verb == "delete" {
			t.Errorf("during the partition: %v", write)
		}
	}

	proxy.SetHook(nil)
	a.AwaitMember(t, member, true)
	a.await("app")
	a.sub("doomed").goes()
	survived()
	web.has(replicas, "5")
	a.in(member, "ConfigMap/dropped").isAbsent()
	a.in(member, "ConfigMap/doomed").isAbsent()
	a.unsubscribe("app")
}

func TestAnAgentRenewsItsTokenAndAStandbyTakesOver(t *testing.T) {
	a := newApp(t)
	member := a.three
	agent := a.Pull(t, member)
	agent.Stop()
	credential := a.at(member, systemNamespace, agentCredential)
	old := credential.field("{.data.token}")
	credential.patch("stringData: {token-issued: '2000-01-01T00:00:00Z'}")
	agent.Start(t, a.Hub.Kubeconfig)
	testenv.Eventually(t, func() error {
		if credential.field("{.data.token}") == old {
			return fmt.Errorf("the token is not renewed:\n%s", agent.LogTail())
		}
		return nil
	})

	standby := rig.Command{Args: []string{"agent", "--name", member.Name}, Kubeconfig: member.Kubeconfig}.Start(t)
	defer standby.Kill()
	testenv.Eventually(t, func() error { return mentions(standby.Log(), "Another agent holds the Lease") })
	a.deliver(configMap("settings", "{mode: first}"), a.subscription("app", to(member)))
	if log := standby.Log(); strings.Contains(log, "The agent is running") {
		t.Errorf("two agents run:\n%s", log)
	}
	must(t, agent.Signal(syscall.SIGTERM))
	if code := agent.ExitCode(); code != 0 {
		t.Errorf("the leader exited with %d:\n%s", code, agent.LogTail())
	}
	a.deliver(configMap("settings", "{mode: second}"))
	a.in(member, "ConfigMap/settings").has(mode, "second")
	a.unsubscribe("app")
	must(t, standby.Signal(syscall.SIGTERM)) // so that it gives up the Lease
	standby.ExitCode()
}
