package apiserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/auth"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/etcd"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
)

func get(t *testing.T, config *rest.Config, path string) (int, http.Header) {
	t.Helper()
	response := must(must(rest.HTTPClientFor(config))(t).Get(config.Host + path))(t) //nolint:bodyclose // it is, below
	check(t, response.Body.Close())
	return response.StatusCode, response.Header
}

// configOn describes a server with a hub's kinds on the given etcd.
func configOn(tb testing.TB, store *etcd.Store, prefix string) apiserver.Config {
	tb.Helper()
	return apiserver.Config{
		Name: "second", Storage: store.Transport(), Prefix: prefix, Resources: builtin.Hub(),
		Listener: must(net.Listen("tcp", "127.0.0.1:0"))(tb),
		Access:   must(auth.Open(tb.Context(), store.Client(), prefix, auth.Options{}))(tb).Access,
	}
}

func TestOnlyHealthChecksNeedNoCredentials(t *testing.T) {
	s, _ := shared(t)
	anonymous := rest.AnonymousClientConfig(s.Config)
	for want, paths := range map[int][]string{
		http.StatusOK: {"/healthz", "/livez", "/readyz"},
		http.StatusUnauthorized: {
			"/", "/version", "/api", "/apis", "/api/v1/namespaces", "/openapi/v2", "/openapi/v3", "/metrics", "/readyz/etcd", "/absent",
		},
	} {
		for _, path := range paths {
			if got, _ := get(t, anonymous, path); got != want {
				t.Errorf("%s answers %d, want %d", path, got, want)
			}
		}
	}
	if got, _ := get(t, s.Config, "/debug/pprof/heap"); got != http.StatusNotFound {
		t.Errorf("the profiler answers %d", got)
	}
}

func TestWritesAreAuditedAndAnswersCarryTheWarning(t *testing.T) {
	log := filepath.Join(t.TempDir(), "audit.log")
	s := embedded.Start(t, apiserver.Config{Resources: builtin.Hub(), AuditLog: log, Warning: `it is "simulated"`})
	if _, header := get(t, s.Config, "/version"); header.Get("Warning") != `299 - "it is \"simulated\""` {
		t.Errorf("the warning is %q", header.Get("Warning"))
	}
	if _, header := get(t, s.Loopback(), "/version"); header.Get("Warning") != "" {
		t.Error("the loopback client is warned")
	}
	secret := &corev1.Secret{ObjectMeta: named("a"), Data: map[string][]byte{"key": []byte("value")}}
	must(s.Client.CoreV1().Secrets("default").Create(t.Context(), secret, metav1.CreateOptions{}))(t)
	check(t, s.Stop())

	var event auditv1.Event
	check(t, json.Unmarshal(must(os.ReadFile(log))(t), &event)) // fails on a second line
	if event.Verb != "create" || event.ObjectRef.Resource != "secrets" || event.ResponseStatus.Code != http.StatusCreated || event.RequestObject != nil {
		t.Errorf("audited %+v", event)
	}
}

func TestServersShareObjectsOnlyUnderOnePrefix(t *testing.T) {
	first, namespace := shared(t)
	widgets := defineWidgets(t, first.Config, namespace+".example.com")
	widget := &unstructured.Unstructured{Object: map[string]any{"apiVersion": widgets.GroupVersion().String(), "kind": "Widget"}}
	widget.SetName("w")
	must(dynamic.NewForConfigOrDie(first.Config).Resource(widgets).Namespace(namespace).
		Apply(t.Context(), "w", widget, metav1.ApplyOptions{FieldManager: "test"}))(t)

	// One prefix starts with the other, and must not be mistaken for it.
	for prefix, visible := range map[string]bool{"/test": true, "/tes": false} {
		second := embedded.Start(t, configOn(t, first.Etcd, prefix))
		_, builtIn := kubernetes.NewForConfigOrDie(second.Loopback()).CoreV1().Namespaces().Get(t.Context(), namespace, metav1.GetOptions{})
		_, custom := dynamic.NewForConfigOrDie(second.Loopback()).Resource(widgets).Namespace(namespace).Get(t.Context(), "w", metav1.GetOptions{})
		for _, err := range []error{builtIn, custom} {
			if visible && err != nil || !visible && !apierrors.IsNotFound(err) {
				t.Errorf("under %s: %v", prefix, err)
			}
		}
	}
}

// deafListener hangs up on everybody.
type deafListener struct{ net.Listener }

func (l deafListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		err = conn.Close()
	}
	return conn, err
}

func TestLoopbackNeedsNoListenerAndWatchesDoNotDelayTheEnd(t *testing.T) {
	s := embedded.Start(t, apiserver.Config{Resources: builtin.Hub(), Listener: deafListener{must(net.Listen("tcp", "127.0.0.1:0"))(t)}})
	forever := metav1.ListOptions{TimeoutSeconds: new(int64(3600))}
	open := must(kubernetes.NewForConfigOrDie(s.Loopback()).CoreV1().Namespaces().Watch(t.Context(), forever))(t)
	if first := <-open.ResultChan(); first.Object.(*corev1.Namespace).Name != "default" {
		t.Errorf("watched %v", first)
	}
	stopped := make(chan error, 1)
	go func() { stopped <- s.Stop() }()
	testenv.Eventually(t, func() error {
		select {
		case err := <-stopped:
			return err
		default:
			return errors.New("the server still runs")
		}
	})
}

func TestLosingTheListenerEndsTheServerWithAnError(t *testing.T) {
	first, _ := shared(t)
	config := configOn(t, first.Etcd, "/lost")
	s := must(apiserver.Start(t.Context(), config))(t)
	check(t, config.Listener.Close())
	if err := s.Wait(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("it ended with %v", err)
	}
}

func TestFailedStartSaysWhyAndFreesThePort(t *testing.T) {
	first, _ := shared(t)
	for want, spoil := range map[string]func(*apiserver.Config, context.CancelFunc){
		"open the audit log":     func(c *apiserver.Config, _ context.CancelFunc) { c.AuditLog = t.TempDir() },
		"listed twice":           func(c *apiserver.Config, _ context.CancelFunc) { c.Resources = append(c.Resources, c.Resources[1]) },
		"must include Namespace": func(c *apiserver.Config, _ context.CancelFunc) { c.Resources = nil },
		"context canceled": func(c *apiserver.Config, cancel context.CancelFunc) {
			access := c.Access
			c.Access = func(env *apiserver.Env) (apiserver.Access, error) { cancel(); return access(env) }
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		config := configOn(t, first.Etcd, "/failed")
		spoil(&config, cancel)
		if _, err := apiserver.Start(ctx, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if err := config.Listener.Close(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("%s: the listener was left open", want)
		}
		cancel()
	}
}
