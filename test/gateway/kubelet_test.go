package gateway

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

const pod = "shell"

// kubelet stands in for a node's. It speaks the kubelet's protocols to a real API server, and runs no container:
// every command, and every port, sends back what it is sent.
type kubelet struct {
	// following holds a key for each log that is being followed: its tailLines, which tests use as a name.
	following sync.Map
}

func startKubelet(tb testing.TB, member cluster) *kubelet {
	tb.Helper()
	k := &kubelet{}
	mux := http.NewServeMux()
	mux.HandleFunc("/containerLogs/", k.logs)
	mux.HandleFunc("/exec/", k.command)
	mux.HandleFunc("/attach/", k.command)
	mux.HandleFunc("/portForward/", k.forward)
	address := httptest.NewTLSServer(mux).Listener.Addr().(*net.TCPAddr)

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port)
	must(tb, member.Create(tb.Context(), node))
	running := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: pod},
		Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "main", Image: "none", Stdin: true}}},
	}
	must(tb, member.Create(tb.Context(), running))
	running.Status.Phase = corev1.PodRunning
	must(tb, member.Status().Update(tb.Context(), running))
	return k
}

func (k *kubelet) logs(w http.ResponseWriter, request *http.Request) {
	fmt.Fprintln(w, "first line")
	if query := request.URL.Query(); query.Get("follow") == "true" {
		k.following.Store(query.Get("tailLines"), true)
		defer k.following.Delete(query.Get("tailLines"))
		w.(http.Flusher).Flush()
		<-request.Context().Done()
	}
}

// upgrade sends on each stream that the client opens, once it may be written to.
func upgrade(w http.ResponseWriter, request *http.Request, protocol string) (httpstream.Connection, <-chan httpstream.Stream) {
	if _, err := httpstream.Handshake(request, w, []string{protocol}); err != nil {
		return nil, nil
	}
	streams := make(chan httpstream.Stream, 16)
	return spdy.NewResponseUpgrader().UpgradeResponse(w, request, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			streams <- stream
		}()
		return nil
	}), streams
}

// command copies its input to its output, names itself on standard error, and fails if it is "false".
func (*kubelet) command(w http.ResponseWriter, request *http.Request) {
	conn, opened := upgrade(w, request, "v4.channel.k8s.io")
	if conn == nil {
		return
	}
	query, streams := request.URL.Query(), map[string]httpstream.Stream{}
	for len(streams) < 1+len(query[corev1.ExecStdinParam])+len(query[corev1.ExecStdoutParam])+len(query[corev1.ExecStderrParam]) {
		select {
		case stream := <-opened:
			streams[stream.Headers().Get(corev1.StreamType)] = stream
		case <-conn.CloseChan():
			return
		}
	}
	command := strings.Join(query[corev1.ExecCommandParam], " ")
	fmt.Fprintf(streams[corev1.StreamTypeStderr], "ran [%s]\n", command)
	if stdin := streams[corev1.StreamTypeStdin]; stdin != nil {
		_, _ = io.Copy(streams[corev1.StreamTypeStdout], stdin) // the test compares what arrives
	}
	status := `{"status": "Success"}`
	if command == "false" {
		status = `{"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": [{"reason": "ExitCode", "message": "3"}]}}`
	}
	fmt.Fprint(streams[corev1.StreamTypeError], status)
	for _, stream := range streams {
		_ = stream.Close() // likewise
	}
	<-conn.CloseChan()
}

func (*kubelet) forward(w http.ResponseWriter, request *http.Request) {
	conn, opened := upgrade(w, request, "portforward.k8s.io")
	for conn != nil {
		select {
		case <-conn.CloseChan():
			return
		case stream := <-opened:
			go func() {
				if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
					fmt.Fprintf(stream, "port %s\n", stream.Headers().Get(corev1.PortHeader))
					_, _ = io.Copy(stream, stream) // the test compares what arrives
				}
				_ = stream.Close() // likewise
			}()
		}
	}
}
