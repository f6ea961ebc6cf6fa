package gateway

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

func (w *world) adminKubeconfig(t *testing.T, r route) string {
	t.Helper()
	if r.url == w.front.url {
		return printedKubeconfig(t, w.hub.kubeconfig, r.member)
	}
	return printedKubeconfig(t, w.hub.kubeconfig, r.member, "--gateway-url", r.url)
}

func background(t *testing.T, command rig.Command) *testenv.Process {
	t.Helper()
	process := command.Start(t)
	t.Cleanup(process.Kill)
	return process
}

func awaitOutput(t *testing.T, process *testenv.Process, part string) {
	t.Helper()
	testenv.Eventually(t, func() error { return wantText(process.Log(), part) })
}

// numbered returns text that shows a piece lost or out of order. It is larger than a stream's window in the tunnel.
func numbered() string {
	var text strings.Builder
	for i := 0; text.Len() < 3<<20; i++ {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func TestKubectlAppliesWatchesAndFollowsLogs(t *testing.T) {
	eachRoute(t, func(t *testing.T, w *world, r route) {
		kubeconfig, namespace := w.adminKubeconfig(t, r), "kubectl-"+r.name
		w.member.namespace(t, namespace)
		apply := func(name string) {
			command := kubectl(t, kubeconfig, "apply", "-n", namespace, "-f", "-")
			command.Stdin = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}"
			command.Run(t)
		}
		apply("before")
		watch := background(t, kubectl(t, kubeconfig, "get", "configmaps", "-n", namespace, "--watch"))
		awaitOutput(t, watch, "before")
		apply("after")
		awaitOutput(t, watch, "after")

		name := strconv.Itoa(1 + slices.Index(w.routes(), r))
		logs := background(t, kubectl(t, kubeconfig, "logs", pod, "--follow", "--tail="+name))
		awaitOutput(t, logs, "first line")
		if _, following := w.kubelet.following.Load(name); !following {
			t.Fatal("the line arrived only when the log had ended")
		}
		logs.Kill()
		testenv.Eventually(t, func() error {
			if _, following := w.kubelet.following.Load(name); following {
				return errors.New("the kubelet is still sending to a caller who has gone")
			}
			return nil
		})
	})
}

func TestKubectlUpgrades(t *testing.T) {
	eachRoute(t, func(t *testing.T, w *world, r route) {
		kubeconfig, text := w.adminKubeconfig(t, r), numbered()
		// kubectl falls back to SPDY unasked, so its log must show which request was upgraded.
		for protocol, method := range map[string]string{"WebSocket": "GET", "SPDY": "POST"} {
			command := func(args ...string) rig.Command {
				c, on := kubectl(t, kubeconfig, append([]string{"-v=6"}, args...)...), strconv.FormatBool(protocol == "WebSocket")
				c.Env = []string{"KUBECTL_REMOTE_COMMAND_WEBSOCKETS=" + on, "KUBECTL_PORT_FORWARD_WEBSOCKETS=" + on}
				return c
			}
			wantUpgrade := func(t *testing.T, log string) {
				t.Helper()
				if !regexp.MustCompile(`\b` + method + `\b.*/pods/` + pod + `/.*101 Switching Protocols`).MatchString(log) {
					t.Errorf("no %s was upgraded:\n%s", method, log)
				}
			}
			t.Run("exec over "+protocol, func(t *testing.T) {
				exec := command("exec", "-i", pod, "--", "false")
				exec.Stdin = text
				result := exec.Try(t)
				if result.Code != 3 || result.Stdout != text {
					t.Errorf("status %d, and %d of %d bytes came back", result.Code, len(result.Stdout), len(text))
				}
				must(t, wantText(result.Stderr, "ran [false]"))
				wantUpgrade(t, result.Stderr)
			})
			t.Run("attach over "+protocol, func(t *testing.T) {
				attach := command("attach", "-i", pod)
				attach.Stdin = "hello\n"
				result := attach.Run(t)
				must(t, wantText(result.Stdout, "hello"))
				wantUpgrade(t, result.Stderr)
			})
			t.Run("port-forward over "+protocol, func(t *testing.T) {
				forward := background(t, command("port-forward", "--address=127.0.0.1", pod, ":80"))
				awaitOutput(t, forward, "-> 80")
				conn, err := net.Dial("tcp", regexp.MustCompile(`Forwarding from (\S+)`).FindStringSubmatch(forward.Log())[1])
				must(t, err)
				defer conn.Close() //nolint:errcheck // all has been read
				must(t, conn.SetDeadline(time.Now().Add(testenv.Deadline)))
				go fmt.Fprint(conn, text)
				want := "port 80\n" + text
				got := make([]byte, len(want))
				if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
					t.Errorf("other bytes came back than were sent: %v", err)
				}
				wantUpgrade(t, forward.Log())
			})
		}
	})
}

func TestClientsShowWhyTheyWereRefused(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	kubeconfig := writeKubeconfig(t, w.through(t, w.hub.config, "departed"))
	for _, command := range []rig.Command{
		kubectl(t, kubeconfig, "get", "pods"),
		{Program: testenv.Program(t, "helm"), Args: []string{"list"}, Kubeconfig: kubeconfig},
	} {
		if err := wantText(command.Try(t).Stderr, "cluster departed is not a member of this hub"); err != nil {
			t.Errorf("%s: %v", command.Program, err)
		}
	}
}

func TestAtollsOwnCommandsReadAMemberThroughItsTunnel(t *testing.T) {
	t.Parallel()
	w := sharedWorld(t)
	must(t, wantText(w.hub.atoll(t, "snapshot", "--cluster", tunnelled), pod))
}

func TestHelmInstallsUpgradesAndUninstalls(t *testing.T) {
	eachRoute(t, func(t *testing.T, w *world, r route) {
		chart, kubeconfig := t.TempDir(), w.adminKubeconfig(t, r)
		must(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
		for name, text := range map[string]string{
			"Chart.yaml":          "apiVersion: v2\nname: note\nversion: 1.0.0\n",
			"templates/note.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: note}\ndata: {text: {{ .Values.text }} }\n",
		} {
			must(t, os.WriteFile(filepath.Join(chart, name), []byte(text), 0o600))
		}
		key := client.ObjectKey{Namespace: "helm-" + r.name, Name: "note"}
		helm := func(args ...string) {
			rig.Command{Program: testenv.Program(t, "helm"), Args: append(args, "-n", key.Namespace), Kubeconfig: kubeconfig}.Run(t)
		}
		var note corev1.ConfigMap
		for _, text := range []string{"first", "second"} {
			helm("upgrade", "--install", "--create-namespace", "note", chart, "--set", "text="+text)
			if must(t, w.member.Get(t.Context(), key, &note)); note.Data["text"] != text {
				t.Errorf("the member has %v, want %s", note.Data, text)
			}
		}
		helm("uninstall", "note")
		if err := w.member.Get(t.Context(), key, &note); !apierrors.IsNotFound(err) {
			t.Errorf("after the uninstall: %v", err)
		}
	})
}
