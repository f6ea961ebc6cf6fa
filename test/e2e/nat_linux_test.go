package e2e

import (
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/tools/clientcmd"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
	"github.com/atoll-fleet/atoll/internal/testenv/rig"
)

// The outer test tells the inner one where their files are, which addresses it may dial, and where atoll is.
const (
	envFiles   = "ATOLL_TEST_NAT_FILES"
	envOutward = "ATOLL_TEST_NAT_OUTWARD"
	envBinary  = "ATOLL_TEST_NAT_BINARY"
)

// The member has a network namespace with nothing but a loopback device. Its one way out is a pair of Unix sockets,
// which carry connections in one direction, as NAT does.
func TestAMemberThatAcceptsNoConnectionIsDeliveredToAndReached(t *testing.T) {
	kubectl := testenv.Program(t, "kubectl")
	testenv.Program(t, "kube-apiserver")
	a := newApp(t)
	if a.Hub.Simulated {
		t.Skip("the controllers run without a gateway; set ATOLL_TEST_FLEET=real")
	}
	files, err := os.MkdirTemp("", "nat-") // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(files)) })
	var outward []string
	for i, server := range []string{a.Hub.Config.Host, a.GatewayURL} {
		address, err := url.Parse(server)
		must(t, err)
		outward = append(outward, address.Host)
		relay(t, "unix", filepath.Join(files, strconv.Itoa(i)), "tcp", address.Host)
	}
	token, _ := a.token()
	must(t, os.Rename(token, filepath.Join(files, "bootstrap")))

	inner := exec.Command(os.Args[0], "-test.run", "^TestInsideTheNetworkNamespace$", "-test.v")
	inner.Env = append(os.Environ(), envFiles+"="+files, envOutward+"="+strings.Join(outward, " "), envBinary+"="+rig.Binary(t))
	inner.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	var output strings.Builder
	inner.Stdout, inner.Stderr = &output, &output
	lifeline, err := inner.StdinPipe()
	must(t, err)
	if err := inner.Start(); err != nil {
		testenv.Missing(t, "this system allows no user namespace: "+err.Error())
	}
	edge := &rig.Cluster{Name: "behind-nat", Namespace: "clusternet-behind-nat"}
	defer func() {
		if err := errors.Join(lifeline.Close(), inner.Wait()); err != nil || t.Failed() {
			t.Errorf("inside the namespace: %v\n%s", err, &output)
		}
		a.Command("leave", edge.Name).Try(t)
	}()

	a.AwaitMember(t, edge, true)
	a.managed(edge).has("{.spec.syncMode}", "Dual")
	direct := rig.Command{Program: kubectl, Args: []string{"get", "namespaces"}, Kubeconfig: filepath.Join(files, "kubeconfig")}.Try(t)
	mustFail(t, direct, "refused")

	a.deliver(configMap("settings", "{mode: delivered}"), a.subscription("app", to(edge)))
	a.sub("app").reports(appsapi.ConditionReady, appsapi.ReasonReady)
	throughHub := filepath.Join(files, "through-hub")
	must(t, os.WriteFile(throughHub, []byte(a.Atoll(t, "kubeconfig", edge.Name).Stdout), 0o600))
	testenv.Eventually(t, func() error {
		got := rig.Command{Program: kubectl, Args: []string{"get", "configmap", "settings", "-n", a.ns, "-o", "jsonpath=" + mode}, Kubeconfig: throughHub}.Try(t)
		return mentions(got.Stdout+got.Stderr, "delivered")
	})
	a.unsubscribe("app")
}

func TestInsideTheNetworkNamespace(t *testing.T) {
	files := os.Getenv(envFiles)
	if files == "" {
		t.Skip("it is the inner half of TestAMemberThatAcceptsNoConnectionIsDeliveredToAndReached")
	}
	raiseLoopback(t)
	for i, address := range strings.Fields(os.Getenv(envOutward)) {
		relay(t, "tcp", address, "unix", filepath.Join(files, strconv.Itoa(i)))
	}
	member := kube.Server(t, "behind-nat")
	kubeconfig, err := clientcmd.LoadFromFile(member.Kubeconfig)
	must(t, err)
	must(t, clientcmd.WriteToFile(*kubeconfig, filepath.Join(files, "kubeconfig")))
	agent := rig.Command{
		Program: os.Getenv(envBinary), Kubeconfig: member.Kubeconfig,
		Args: []string{"agent", "--name", member.Name, "--bootstrap-kubeconfig", filepath.Join(files, "bootstrap"), "--tunnel"},
	}.Start(t)
	defer agent.Kill()
	_, err = io.Copy(io.Discard, os.Stdin)
	must(t, err)
	select {
	case <-agent.Exited():
		t.Errorf("the agent ended:\n%s", agent.LogTail())
	default:
		t.Log(agent.LogTail())
	}
}

func raiseLoopback(t *testing.T) {
	t.Helper()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	must(t, err)
	request, err := unix.NewIfreq("lo")
	must(t, err)
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	must(t, errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket)))
}

// relay passes each connection that it accepts to a target, until the test ends.
func relay(t *testing.T, network, address, targetNetwork, target string) {
	t.Helper()
	listener, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial(targetNetwork, target)
			if err != nil {
				_ = near.Close()
				continue
			}
			go pass(near, far)
			go pass(far, near)
		}
	}()
}
