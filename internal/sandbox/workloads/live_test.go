package workloads

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/atoll-fleet/atoll/internal/apiserver"
	"github.com/atoll-fleet/atoll/internal/apiserver/builtin"
	"github.com/atoll-fleet/atoll/internal/apiserver/lifecycle"
	sandboxadmission "github.com/atoll-fleet/atoll/internal/sandbox/admission"
	"github.com/atoll-fleet/atoll/internal/sandbox/nodes"
	"github.com/atoll-fleet/atoll/internal/sandbox/scheduler"
	"github.com/atoll-fleet/atoll/internal/sandbox/sim"
	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/embedded"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

func TestMain(m *testing.M) { os.Exit(kube.Main(m)) }

// cluster is an API server with a simulated scheduler and two simulated nodes, seen from one namespace.
type cluster struct {
	*testing.T
	config       *rest.Config
	kubeconfig   string
	root, client client.Client
	namespace    string
}

type runner func(context.Context, kubernetes.Interface, informers.SharedInformerFactory) error

// run keeps controllers going until the test ends, or stop is called.
func run(t *testing.T, config *rest.Config, runners ...runner) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	clients := kubernetes.NewForConfigOrDie(config)
	factory := informers.NewSharedInformerFactory(clients, 0)
	var running sync.WaitGroup
	for _, r := range runners {
		running.Go(func() {
			if err := r(ctx, clients, factory); err != nil {
				t.Error(err)
			}
		})
	}
	stop = func() { cancel(); running.Wait(); factory.Shutdown() }
	t.Cleanup(stop)
	return stop
}

func newCluster(t *testing.T, config *rest.Config, kubeconfig string) *cluster {
	c := &cluster{T: t, config: config, kubeconfig: kubeconfig}
	var err error
	c.root, err = client.New(config, client.Options{})
	c.must(err)
	c.client = c.root
	for _, name := range []string{"a", "b"} {
		c.must(c.client.Create(t.Context(), nodes.New(name, nodes.Size{}, nil)))
	}
	run(t, config, scheduler.Run, nodes.Run)
	return c
}

func simulatedCluster(t *testing.T) *cluster {
	server := embedded.Start(t, apiserver.Config{Resources: builtin.Member(), Admission: []func(*apiserver.Env) (admission.Interface, error){sandboxadmission.New}})
	run(t, server.Config, func(ctx context.Context, _ kubernetes.Interface, _ informers.SharedInformerFactory) error {
		return lifecycle.Run(ctx, server.Config)
	})
	return newCluster(t, server.Config, server.Kubeconfig)
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// within returns the cluster as seen from a new namespace.
func (c cluster) within(t *testing.T) *cluster {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	c.T = t
	c.must(c.root.Create(t.Context(), namespace))
	c.namespace, c.client = namespace.Name, client.NewNamespacedClient(c.root, namespace.Name)
	return &c
}

func (c *cluster) create(o object) {
	c.Helper()
	metav1.SetMetaDataAnnotation(&templateOf(o).ObjectMeta, sim.TerminateAfter, "0s")
	c.must(c.client.Create(c.Context(), o))
}

func (c *cluster) patch(o object, patch string) {
	c.Helper()
	c.must(c.client.Patch(c.Context(), o, client.RawPatch(types.StrategicMergePatchType, []byte(patch))))
}

func (c *cluster) setImage(o object, image string) {
	c.Helper()
	c.patch(o, fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"app","image":%q}]}}}}`, image))
}

// await waits until the object and the namespace's pods look as summary describes them.
func (c *cluster) await(o object, want string) {
	c.Helper()
	testenv.Eventually(c, func() error {
		var pods corev1.PodList
		c.must(c.client.Get(c.Context(), client.ObjectKeyFromObject(o), o))
		c.must(c.client.List(c.Context(), &pods))
		var images []string
		for _, pod := range pods.Items {
			images = append(images, strings.TrimPrefix(pod.Spec.Containers[0].Image, "app:"))
		}
		slices.Sort(images)
		if got := fmt.Sprint(healthOf(c, o), " ", images, " ", summary(o)); got != want {
			return fmt.Errorf("\ngot  %s\nwant %s", got, want)
		}
		return nil
	})
}

func summary(o object) string {
	var reasons []string
	switch o := o.(type) {
	case *appsv1.Deployment:
		for _, c := range o.Status.Conditions {
			reasons = append(reasons, c.Reason)
		}
		slices.Sort(reasons)
		s := o.Status
		return fmt.Sprintf("revision=%s updated=%d available=%d unavailable=%d %v", o.Annotations[revisionAnnotation], s.UpdatedReplicas, s.AvailableReplicas, s.UnavailableReplicas, reasons)
	case *appsv1.StatefulSet:
		return fmt.Sprintf("current=%d updated=%d available=%d", o.Status.CurrentReplicas, o.Status.UpdatedReplicas, o.Status.AvailableReplicas)
	case *appsv1.DaemonSet:
		return fmt.Sprintf("updated=%d available=%d unavailable=%d", o.Status.UpdatedNumberScheduled, o.Status.NumberAvailable, o.Status.NumberUnavailable)
	case *batchv1.Job:
		for _, c := range o.Status.Conditions {
			reasons = append(reasons, fmt.Sprint(c.Type, "=", c.Status, ":", c.Reason))
		}
		return fmt.Sprintf("succeeded=%d failed=%d indexes=%s %v", o.Status.Succeeded, o.Status.Failed, o.Status.CompletedIndexes, reasons)
	}
	return ""
}

const settledDeployment = "unavailable=0 [MinimumReplicasAvailable NewReplicaSetAvailable]"

// stories hold of the simulated controllers and of the real ones alike.
func stories() map[string]func(*cluster) {
	return map[string]func(*cluster){
		"a Deployment gets stuck and is rolled back": func(c *cluster) {
			d := deployment(4)
			c.create(d)
			c.await(d, "Current [v1 v1 v1 v1] revision=1 updated=4 available=4 "+settledDeployment)
			c.setImage(d, brokenImage)
			c.await(d, "InProgress [never-ready never-ready v1 v1 v1] revision=2 updated=2 available=3 unavailable=2 [MinimumReplicasAvailable ReplicaSetUpdated]")
			c.patch(d, `{"spec":{"progressDeadlineSeconds":1}}`)
			c.await(d, "Failed [never-ready never-ready v1 v1 v1] revision=2 updated=2 available=3 unavailable=2 [MinimumReplicasAvailable ProgressDeadlineExceeded]")
			c.setImage(d, "v1")
			c.await(d, "Current [v1 v1 v1 v1] revision=3 updated=4 available=4 "+settledDeployment)
		},
		"a Deployment is paused": func(c *cluster) {
			d := deployment(1)
			d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
			c.create(d)
			c.await(d, "Current [v1] revision=1 updated=1 available=1 "+settledDeployment)
			c.patch(d, `{"spec":{"paused":true,"replicas":2}}`)
			c.setImage(d, "v2")
			c.await(d, "InProgress [v1 v1] revision=1 updated=0 available=2 unavailable=0 [DeploymentPaused MinimumReplicasAvailable]")
			c.patch(d, `{"spec":{"paused":false}}`)
			c.await(d, "Current [v2 v2] revision=2 updated=2 available=2 "+settledDeployment)
		},
		"pods are refused until their class exists": func(c *cluster) {
			d := deployment(1)
			d.Spec.Template.Spec.PriorityClassName = c.namespace
			c.create(d)
			testenv.Eventually(c, func() error {
				c.must(c.client.Get(c.Context(), client.ObjectKeyFromObject(d), d))
				if refusal := deploymentCondition(d, appsv1.DeploymentReplicaFailure); refusal.Reason != "FailedCreate" || !strings.Contains(refusal.Message, "PriorityClass") {
					return fmt.Errorf("conditions: %v", d.Status.Conditions)
				}
				return nil
			})
			c.must(c.client.Create(c.Context(), &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: c.namespace}}))
			c.await(d, "Current [v1] revision=1 updated=1 available=1 "+settledDeployment)
		},
		"a StatefulSet has a partition, and adopts its predecessor's pods": func(c *cluster) {
			set := statefulSet(3)
			c.create(set)
			c.await(set, "Current [v1 v1 v1] current=3 updated=3 available=3")
			c.patch(set, `{"spec":{"updateStrategy":{"rollingUpdate":{"partition":2}}}}`)
			c.setImage(set, "v2")
			c.await(set, "Current [v1 v1 v2] current=2 updated=1 available=3")
			c.must(c.client.Delete(c.Context(), set, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
			c.awaitNone(&appsv1.StatefulSetList{})
			set = &appsv1.StatefulSet{ObjectMeta: web(), Spec: set.Spec}
			set.Spec.UpdateStrategy.RollingUpdate.Partition = new(int32)
			c.create(set)
			c.await(set, "Current [v2 v2 v2] current=3 updated=3 available=3")
		},
		"a DaemonSet gets stuck on one node": func(c *cluster) {
			set := daemonSet()
			c.create(set)
			c.await(set, "Current [v1 v1] updated=2 available=2 unavailable=0")
			c.setImage(set, brokenImage)
			c.await(set, "InProgress [never-ready v1] updated=1 available=1 unavailable=1")
			c.setImage(set, "v2")
			c.await(set, "Current [v2 v2] updated=2 available=2 unavailable=0")
			c.must(c.client.Delete(c.Context(), set, client.PropagationPolicy(metav1.DeletePropagationForeground)))
			c.awaitNone(&appsv1.DaemonSetList{}, &appsv1.ControllerRevisionList{}, &corev1.PodList{})
		},
		"a suspended Job completes and expires": func(c *cluster) {
			j := job(3, 2)
			j.Spec.Suspend, j.Spec.CompletionMode, j.Spec.Template.Annotations = new(true), new(batchv1.IndexedCompletion), map[string]string{sim.RunFor: "1ms"}
			c.create(j)
			c.await(j, "InProgress [] succeeded=0 failed=0 indexes= [Suspended=True:JobSuspended]")
			c.patch(j, `{"spec":{"suspend":false}}`)
			c.await(j, "Current [v1 v1 v1] succeeded=3 failed=0 indexes=0-2 [Suspended=False:JobResumed SuccessCriteriaMet=True:CompletionsReached Complete=True:CompletionsReached]")
			c.patch(j, `{"spec":{"ttlSecondsAfterFinished":0}}`)
			c.awaitNone(&batchv1.JobList{}, &corev1.PodList{})
		},
		"a Job fails": func(c *cluster) {
			j := job(1, 1)
			j.Spec.BackoffLimit, j.Spec.Template.Annotations = new(int32), map[string]string{sim.RunFor: "1ms", sim.ExitCode: "1"}
			c.create(j)
			c.await(j, "Failed [v1] succeeded=0 failed=1 indexes= [FailureTarget=True:BackoffLimitExceeded Failed=True:BackoffLimitExceeded]")
		},
		"a Job runs out of time": func(c *cluster) {
			j := job(1, 1)
			j.Spec.Template.Annotations = map[string]string{sim.RunFor: "1h"}
			c.create(j)
			c.await(j, "Current [v1] succeeded=0 failed=0 indexes= []")
			c.patch(j, `{"spec":{"activeDeadlineSeconds":1}}`)
			c.await(j, "Failed [] succeeded=0 failed=1 indexes= [FailureTarget=True:DeadlineExceeded Failed=True:DeadlineExceeded]")
		},
	}
}

func (c *cluster) awaitNone(lists ...client.ObjectList) {
	c.Helper()
	for _, list := range lists {
		testenv.Eventually(c, func() error {
			c.must(c.client.List(c.Context(), list))
			if n := meta.LenList(list); n > 0 {
				return fmt.Errorf("%T still has %d items", list, n)
			}
			return nil
		})
	}
}

func (c *cluster) tell(stories map[string]func(*cluster)) {
	for name, story := range stories {
		c.Run(name, func(t *testing.T) {
			t.Parallel()
			story(c.within(t))
		})
	}
}

func TestRealControllersAgree(t *testing.T) {
	server := kube.Server(t, "workloads")
	kube.StartControllerManager(t, server, "deployment-controller", "replicaset-controller", "statefulset-controller", "daemonset-controller",
		"job-controller", "ttl-after-finished-controller", "garbage-collector-controller", "serviceaccount-controller")
	c := newCluster(t, server.Config, server.Kubeconfig)
	for _, name := range []string{"a", "b"} { // a real server taints a new node, and leaves the rest to a controller that needs heartbeats
		c.patch(node(name), `{"spec":{"taints":null}}`)
	}
	c.tell(stories())
}

func TestSimulatedControllers(t *testing.T) {
	c := simulatedCluster(t)
	t.Run("with caches that lag, and across a restart", func(t *testing.T) { lagAndRestart(c.within(t)) })
	run(t, c.config, Run)
	c.tell(stories())
	c.tell(map[string]func(*cluster){"kubectl rollout": kubectlRollout, "helm --wait": helmWait, "published applications": publishedApplications})
}

// tap counts a client's writes, and can hold back what its watches of pods deliver.
type tap struct {
	gate   sync.RWMutex
	mu     sync.Mutex
	writes []string
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type gatedBody struct {
	io.ReadCloser
	gate *sync.RWMutex
}

func (b gatedBody) Read(p []byte) (int, error) {
	defer func() { b.gate.RLock(); defer b.gate.RUnlock() }()
	return b.ReadCloser.Read(p)
}

func (tap *tap) on(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/events") {
				tap.mu.Lock()
				tap.writes = append(tap.writes, r.Method+" "+path.Base(r.URL.Path))
				tap.mu.Unlock()
			}
			response, err := next.RoundTrip(r)
			if err == nil && r.Method == http.MethodGet && r.URL.Path == "/api/v1/pods" {
				response.Body = gatedBody{response.Body, &tap.gate}
			}
			return response, err
		})
	})
	return config
}

func (tap *tap) seen() []string {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return slices.Clone(tap.writes)
}

// roundTrip returns once the controllers have handled something that came after all else.
func (c *cluster) roundTrip() {
	account := client.ObjectKey{Namespace: c.namespace, Name: defaultAccount}
	exists := func() error { return c.client.Get(c.Context(), account, &corev1.ServiceAccount{}) }
	testenv.Eventually(c, exists)
	c.must(c.client.DeleteAllOf(c.Context(), &corev1.ServiceAccount{}))
	testenv.Eventually(c, exists)
}

func lagAndRestart(c *cluster) {
	var first, second tap
	stop := run(c.T, first.on(c.config), Run)
	c.roundTrip()
	d := deployment(3)
	func() {
		first.gate.Lock()
		defer first.gate.Unlock()
		c.create(d)
		for i := range 5 { // each change reaches the ReplicaSet, whose pods the cache lacks
			c.patch(d, fmt.Sprintf(`{"metadata":{"annotations":{"turn":"%d"}}}`, i))
			testenv.Eventually(c, func() error {
				var sets appsv1.ReplicaSetList
				c.must(c.client.List(c.Context(), &sets))
				if len(sets.Items) != 1 || sets.Items[0].Annotations["turn"] != d.Annotations["turn"] {
					return fmt.Errorf("ReplicaSets: %v", sets.Items)
				}
				return nil
			})
			c.roundTrip()
		}
	}()
	c.await(d, "Current [v1 v1 v1] revision=1 updated=3 available=3 "+settledDeployment)
	expect(c, "pods made", count(first.seen(), func(w string) bool { return w == "POST pods" }), 3)
	before := len(first.seen())
	c.setImage(d, "v2")
	c.await(d, "Current [v2 v2 v2] revision=2 updated=3 available=3 "+settledDeployment)
	c.Logf("a rollout of 3 pods took %d writes", len(first.seen())-before)

	stop()
	run(c.T, second.on(c.config), Run)
	c.roundTrip()
	// The old ReplicaSet may have yet to report that its last pod has gone.
	writes := slices.DeleteFunc(second.seen(), func(w string) bool { return w == "POST serviceaccounts" })
	if len(writes) > 1 || len(writes) == 1 && writes[0] != "PUT status" {
		c.Errorf("writes after a restart: %v", writes)
	}
}

func (c *cluster) command(program string, args ...string) string {
	c.Helper()
	cmd := exec.CommandContext(c.Context(), testenv.Program(c, program), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.kubeconfig, "HOME="+c.TempDir())
	output, err := cmd.CombinedOutput()
	if err != nil {
		c.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func kubectlRollout(c *cluster) {
	for _, o := range []object{deployment(2), statefulSet(2), daemonSet()} {
		c := c.within(c.T)
		rollout := func(verb string, args ...string) string {
			return c.command("kubectl", append([]string{"rollout", verb, "-n", c.namespace, kindName(o) + "/web"}, args...)...)
		}
		done := func() { rollout("status", "--timeout", testenv.Deadline.String()) }
		c.create(o)
		done()
		c.setImage(o, "v2")
		done()
		rollout("undo")
		done()
		expect(c, "history", strings.Fields(rollout("history"))[3:], []string{"2", "<none>", "3", "<none>"})
		expect(c, "images", c.command("kubectl", "get", "-n", c.namespace, kindName(o)+"/web", "-o=jsonpath={..image}"), "v1")
	}
}

func helmWait(c *cluster) {
	chart := c.TempDir() + "/web"
	c.command("helm", "create", chart)
	c.command("helm", "install", "web", chart, "-n", c.namespace, "--wait", "--timeout", testenv.Deadline.String())
	d := deployment(1)
	c.must(c.client.Get(c.Context(), client.ObjectKeyFromObject(d), d))
	expect(c, "available pods", d.Status.AvailableReplicas, 1)
}

func publishedApplications(c *cluster) {
	manifests := testenv.Shared(c, "manifests")
	c.command("kubectl", "apply", "-n", c.namespace, "-f", manifests+"/online-boutique/kubernetes-manifests.yaml")
	c.command("kubectl", "apply", "-f", manifests+"/ingress-nginx/deploy.yaml")
	for _, namespace := range []string{c.namespace, "ingress-nginx"} {
		for _, list := range []client.ObjectList{&appsv1.DeploymentList{}, &corev1.ServiceList{}} {
			testenv.Eventually(c, func() error {
				c.must(c.root.List(c.Context(), list, client.InNamespace(namespace)))
				expect(c, "any were applied", meta.LenList(list) > 0, true)
				return meta.EachListItem(list, func(item runtime.Object) error {
					service, _ := item.(*corev1.Service)
					noAddress := service != nil && service.Spec.Type == corev1.ServiceTypeLoadBalancer && len(service.Status.LoadBalancer.Ingress) == 0
					if health := healthOf(c, item.(object)); health != status.CurrentStatus || noAddress {
						return fmt.Errorf("%s is %s: %v", keyOf(item.(object)), health, item)
					}
					return nil
				})
			})
		}
		c.command("kubectl", "delete", "namespace", namespace, "--timeout", testenv.Deadline.String())
	}
	c.awaitNone(&corev1.PodList{})
}
