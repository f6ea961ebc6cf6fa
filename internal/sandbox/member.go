package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/auth"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/apiserver/lifecycle"
	"github.com/atoll-fleet/atoll/internal/sandbox/admission"
	"github.com/atoll-fleet/atoll/internal/sandbox/metrics"
	"github.com/atoll-fleet/atoll/internal/sandbox/nodes"
	"github.com/atoll-fleet/atoll/internal/sandbox/scheduler"
	"github.com/atoll-fleet/atoll/internal/sandbox/workloads"
)

// userAgent sets the sandbox's own requests apart from Atoll's in audit logs.
const userAgent = "sandbox"

// member is one simulated cluster.
type member struct {
	name string
	// labels are those with which it first joins.
	labels  map[string]string
	record  record
	options Options
	log     logr.Logger

	id, server string
	authority  *auth.Authority
	gate       *gate
	// client does not pass the gate, and neither do the controllers.
	client kubernetes.Interface
}

func (m *member) administrator() *rest.Config {
	admin := m.authority.Admin()
	return &rest.Config{Host: m.server, TLSClientConfig: rest.TLSClientConfig{CAData: admin.CA, CertData: admin.Certificate, KeyData: admin.Key}}
}

func (m *member) start(ctx context.Context, running *tasks) (err error) {
	ctx, options := logr.NewContext(ctx, m.log.V(1)), m.options
	prefix := options.Prefix + membersFolder + m.name
	if m.authority, err = auth.Open(ctx, options.Store.Client(), prefix, auth.Options{RevokeAdmin: options.RevokeAdmin, Log: m.log}); err != nil {
		return err
	}
	if err := m.listen(ctx); err != nil {
		return err
	}
	config := apiserver.Config{
		Name: m.name, Listener: m.gate, Storage: options.Store.Transport(), Prefix: prefix,
		Resources: append(builtin.Member(), metrics.Resources()...), Access: m.authority.Access,
		Admission: []func(*apiserver.Env) (k8sadmission.Interface, error){admission.New},
		Warning:   m.name + " is simulated; no container runs",
	}
	if options.AuditDir != "" {
		config.AuditLog = filepath.Join(options.AuditDir, m.name+".log")
	}
	server, err := apiserver.Start(ctx, config)
	if err != nil {
		return errors.Join(err, m.gate.Close())
	}
	running.await("simulated cluster "+m.name, server.Wait)
	if m.client, err = kubernetes.NewForConfig(loopback(server, userAgent)); err != nil {
		return err
	}
	if err := m.runControllers(server, running); err != nil {
		return err
	}
	return m.furnish(ctx)
}

// listen takes the member's port of last time if it can.
func (m *member) listen(ctx context.Context) (err error) {
	if m.gate, err = newGate(m.record.Port); err != nil {
		return err
	}
	if m.record.Disconnected {
		m.gate.shut()
		m.log.Info("The simulated cluster is still disconnected; 'atoll sandbox reconnect' ends that")
	}
	m.server = "https://" + m.gate.address.String()
	if last := m.record.Port; last != 0 && last != m.gate.address.Port {
		m.log.Info("The simulated cluster's port is taken, so it has another; copies of the kubeconfig are out of date", "taken", last, "server", m.server)
	}
	if err := m.remember(ctx, func(r *record) { r.Port = m.gate.address.Port }); err != nil {
		return errors.Join(err, m.gate.Close())
	}
	return nil
}

func (m *member) runControllers(server *apiserver.Server, running *tasks) error {
	run := func(name string, controller func(context.Context) error) {
		running.run(fmt.Sprintf("simulated cluster %s: %s", m.name, name), func(ctx context.Context) error {
			return controller(logr.NewContext(ctx, m.log))
		})
	}
	run("lifecycle", func(ctx context.Context) error { return lifecycle.Run(ctx, loopback(server, userAgent+"-lifecycle")) })
	for name, controller := range map[string]func(context.Context, kubernetes.Interface, informers.SharedInformerFactory) error{
		"workloads": workloads.Run, "scheduler": scheduler.Run, "nodes": nodes.Run,
	} {
		client, err := kubernetes.NewForConfig(loopback(server, userAgent+"-"+name))
		if err != nil {
			return err
		}
		run(name, func(ctx context.Context) error { return controller(ctx, client, server.Informers()) })
	}
	return nil
}

func loopback(server *apiserver.Server, agent string) *rest.Config {
	config := rest.CopyConfig(server.Loopback())
	config.UserAgent, config.WarningHandler = agent, rest.NoWarnings{}
	return config
}

// furnish marks the cluster as simulated where joining looks, and gives a new cluster its nodes.
func (m *member) furnish(ctx context.Context) error {
	mark := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"true"}}}`, clustersapi.LabelSimulated)
	system, err := m.client.CoreV1().Namespaces().Patch(ctx, metav1.NamespaceSystem, types.MergePatchType, mark, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("mark it as simulated: %w", err)
	}
	m.id = string(system.UID)
	if m.record.Furnished {
		return nil
	}
	for i := range firstNodes {
		node := DefaultNode()
		node.Name = nodeName(i + 1)
		if _, err := m.addNode(ctx, node); err != nil {
			return err
		}
	}
	return m.remember(ctx, func(r *record) { r.Furnished = true })
}
