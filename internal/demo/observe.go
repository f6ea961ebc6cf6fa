package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	appsapi "github.com/atoll-fleet/atoll/api/apps/v1alpha1"
	clustersapi "github.com/atoll-fleet/atoll/api/clusters/v1beta1"
	"github.com/atoll-fleet/atoll/internal/forecast"
	"github.com/atoll-fleet/atoll/internal/pods"
	"github.com/atoll-fleet/atoll/internal/store"
)

// The steps in this file read the clusters themselves, and fail if the story is not true there.

const patience = 2 * time.Minute

// showWeb waits until each cluster runs the application as given: its name, the ready pods and their images.
func showWeb(want ...string) step {
	return func(ctx context.Context, s *stage) error {
		table := tabwriter.NewWriter(&indenter{out: s.out}, 0, 0, 3, ' ', 0)
		fmt.Fprintln(table, "CLUSTER\tPODS READY\tIMAGES")
		for _, row := range want {
			cluster, _, _ := strings.Cut(row, " ")
			var ready int32
			var images []string
			err := s.await(ctx, cluster, func(member client.Reader) error {
				web := &appsv1.Deployment{}
				if err := member.Get(ctx, client.ObjectKey{Namespace: "shop", Name: "web"}, web); err != nil {
					return err
				}
				ready, images = web.Status.ReadyReplicas, nil
				for _, container := range web.Spec.Template.Spec.Containers {
					images = append(images, container.Image)
				}
				rolledOut := web.Status.ObservedGeneration == web.Generation && web.Status.UpdatedReplicas == web.Status.Replicas
				if got := fmt.Sprintf("%s %d %s", cluster, ready, strings.Join(images, " ")); got != row || !rolledOut {
					return fmt.Errorf("the rollout of %q has not finished; there is %q", row, got)
				}
				return nil
			})
			if err != nil {
				return err
			}
			fmt.Fprintf(table, "%s\t%d\t%s\n", cluster, ready, strings.Join(images, ", "))
		}
		s.prompt("# Deployment shop/web, read from the clusters themselves")
		if err := table.Flush(); err != nil {
			return err
		}
		return s.afterText(ctx, 2)
	}
}

// foretell runs a plan in which one pod preempts, and keeps it for confirmPreemption.
func foretell(args string) step {
	return func(ctx context.Context, s *stage) error {
		text, err := s.output(ctx, args+" -o json")
		if err != nil {
			return err
		}
		var plan struct{ Pods []forecast.Pod }
		if err := json.Unmarshal(text, &plan); err != nil {
			return err
		}
		if len(plan.Pods) != 1 || plan.Pods[0].Outcome != pods.Preempts {
			return fmt.Errorf("the plan should have one pod that preempts, but is: %s", text)
		}
		s.foretold = plan.Pods[0]
		if err := atoll(args)(ctx, s); err != nil {
			return err
		}
		return s.afterText(ctx, 2)
	}
}

// confirmPreemption compares what the cluster's scheduler did with what was foretold.
func confirmPreemption(cluster string) step {
	return func(ctx context.Context, s *stage) error {
		var preempted []corev1.Event
		pod := &corev1.Pod{}
		err := s.await(ctx, cluster, func(member client.Reader) error {
			events := &corev1.EventList{}
			if err := member.List(ctx, events, client.InNamespace(s.foretold.Namespace)); err != nil {
				return err
			}
			if preempted = slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return e.Reason != "Preempted" }); len(preempted) < len(s.foretold.Victims) {
				return fmt.Errorf("no Event tells of the preemption of %v", s.foretold.Victims)
			}
			return member.Get(ctx, client.ObjectKey{Namespace: s.foretold.Namespace, Name: s.foretold.Name}, pod)
		})
		if err != nil {
			return err
		}
		s.prompt("# What the scheduler of " + cluster + " did, read from that cluster")
		var victims []string
		for _, event := range preempted {
			victims = append(victims, event.InvolvedObject.Namespace+"/"+event.InvolvedObject.Name)
		}
		slices.Sort(victims)
		s.text(indent+"preempted  "+strings.Join(victims, ", "), fmt.Sprintf("%sscheduled  %s/%s on %s", indent, pod.Namespace, pod.Name, pod.Spec.NodeName))
		if pod.Spec.NodeName != s.foretold.Node || !slices.Equal(victims, slices.Sorted(slices.Values(s.foretold.Victims))) {
			return fmt.Errorf("the plan was wrong: it foretold node %s and victims %v", s.foretold.Node, s.foretold.Victims)
		}
		return say("The same node and the same victim as the plan foretold.")(ctx, s)
	}
}

// showVictim waits until a Subscription lacks just so many replicas for having been preempted, and shows its status.
func showVictim(name string, lost int32) step {
	return func(ctx context.Context, s *stage) error {
		err := s.await(ctx, "hub", func(hub client.Reader) error {
			sub := &appsapi.Subscription{}
			if err := hub.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceDefault, Name: name}, sub); err != nil {
				return err
			}
			if !meta.IsStatusConditionTrue(sub.Status.Conditions, appsapi.ConditionPreempted) || sub.Status.UnplacedReplicas != lost {
				return fmt.Errorf("%s should have lost %d replicas to a preemption, but has %d unplaced", name, lost, sub.Status.UnplacedReplicas)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return atoll("status "+name)(ctx, s)
	}
}

func (s *stage) awaitMembers(ctx context.Context) error {
	return s.await(ctx, "hub", func(hub client.Reader) error {
		clusters, err := store.List[*clustersapi.ManagedCluster](ctx, hub, &clustersapi.ManagedClusterList{})
		for _, cluster := range clusters {
			if !meta.IsStatusConditionTrue(cluster.Status.Conditions, clustersapi.ConditionReady) {
				return fmt.Errorf("%s is not Ready", cluster.Name)
			}
		}
		return err
	})
}

// await repeats a check of the hub or a member until it passes.
func (s *stage) await(ctx context.Context, cluster string, check func(client.Reader) error) error {
	file, err := clientcmd.LoadFromFile(s.kubeconfig)
	if err != nil {
		return err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, cluster, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	reader, err := store.Connect(config)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if err = check(reader); err == nil {
			return nil
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("wait for %s: %w", cluster, err)
		}
	}
}
