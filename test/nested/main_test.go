// Package nested tests hubs that are members of hubs, through the built binary. The clusters at the bottom are simulated.
package nested

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
	"github.com/atoll-fleet/atoll/internal/testenv/swarm"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

const (
	everyCluster = "subscribers: [{clusterAffinity: {}}]"
	everyHub     = "subscribers: [{clusterAffinity: {matchLabels: {clusters.clusternet.io/hub: 'true'}}}]"
	shopFeed     = "{kind: '*', namespace: shop}"
)

func own(kind, name string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: apps.clusternet.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, strings.Join(spec, ", "))
}

func ownFeed(kind, name string) string {
	return fmt.Sprintf("{apiVersion: apps.clusternet.io/v1alpha1, kind: %s, name: %s}", kind, name)
}

func feeds(each ...string) string { return "feeds: [" + strings.Join(each, ", ") + "]" }

func configMap(name, version string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: shop}, data: {version: %s}}", name, version)
}

// colour sets a key in every ConfigMap.
func colour(name, value, policy string) string {
	return own("Globalization", name, "overridePolicy: "+policy, "feed: {apiVersion: v1, kind: ConfigMap}",
		fmt.Sprintf("overrides: [{type: MergePatch, value: 'data: {%s: %s}'}]", name, value))
}

func command(hub *rig.Hub, line string, documents ...string) rig.Command {
	c := hub.Command(strings.Fields(line)...)
	c.Stdin = strings.Join(documents, "\n---\n")
	return c
}

func run(t *testing.T, hub *rig.Hub, line string, documents ...string) string {
	t.Helper()
	return command(hub, line, documents...).Run(t).Stdout
}

func refuses(t *testing.T, hub *rig.Hub, why, line string, documents ...string) {
	t.Helper()
	if result := command(hub, line, documents...).Try(t); result.Code == 0 || !strings.Contains(result.Stderr, why) {
		t.Fatalf("atoll %s exited with %d, want a failure that says %q:\n%s", line, result.Code, why, result.Stderr)
	}
}

// shows waits until a command prints all the texts.
func shows(t *testing.T, hub *rig.Hub, line string, texts ...string) {
	t.Helper()
	testenv.Eventually(t, func() error { return mentions(run(t, hub, line), texts...) })
}

func mentions(output string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			return fmt.Errorf("%q is not in:\n%s", text, output)
		}
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func populate(t *testing.T, hub *rig.Hub, count int) *swarm.Swarm {
	t.Helper()
	members := swarm.New(t)
	members.Join(t, hub.Atoll(t, "token", "create", "--uses", strconv.Itoa(count)).Stdout, swarm.Names(hub.Name, 0, count)...)
	return members
}

// hold checks, without waiting, that every member's object has the texts or, with none, that it does not exist.
func hold(members *swarm.Swarm, resource, name string, texts ...string) error {
	for cluster, member := range members.Members {
		object := member.Get("v1", resource, "shop", name)
		if len(texts) == 0 && object != nil {
			return fmt.Errorf("%s still has %s", cluster, object)
		}
		if err := mentions(string(object), texts...); err != nil {
			return fmt.Errorf("%s: %w", cluster, err)
		}
	}
	return nil
}

func subscription(t *testing.T, hub *rig.Hub, name string) *appsapi.Subscription {
	t.Helper()
	sub := &appsapi.Subscription{}
	must(t, hub.Client.Get(context.Background(), client.ObjectKey{Namespace: "default", Name: name}, sub))
	return sub
}
