package scheduler

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/atoll-fleet/atoll/internal/testenv"
	"github.com/atoll-fleet/atoll/internal/testenv/kube"
)

// scheduler is a running kube-scheduler, whose log tells what it has seen and why it chose as it did.
type scheduler struct {
	process *testenv.Process
	entries []logEntry
}

type logEntry struct {
	message string
	fields  map[string]string
}

var (
	logMessage = regexp.MustCompile(`\] "([^"]*)"(.*)`)
	logField   = regexp.MustCompile(`(\w+)=(?:"((?:[^"\\]|\\.)*)"|(\S+))`)
)

// startScheduler keeps the default profile and changes only timing: a pod is tried once, since its
// backoff never ends, and its victims are evicted before the attempt is reported.
func startScheduler(t *testing.T, server *kube.APIServer) *scheduler {
	t.Helper()
	config := filepath.Join(t.TempDir(), "config.yaml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 5000, burst: 5000}
podInitialBackoffSeconds: 86400
podMaxBackoffSeconds: 86400
`, server.Kubeconfig), 0o600))
	s := &scheduler{process: kube.StartScheduler(t, server, "--config="+config,
		"--feature-gates=SchedulerPopFromBackoffQ=false,SchedulerAsyncPreemption=false",
		"-v=2", "--vmodule=schedule_one=10,default_preemption=5,eventhandlers=4")}
	for _, kind := range []string{"*v1.Node", "*v1.Pod"} {
		s.await(t, "type", kind, "Caches populated")
	}
	return s
}

// await returns the first entry that has the field and one of the messages.
func (s *scheduler) await(t *testing.T, field, value string, messages ...string) (found logEntry) {
	t.Helper()
	testenv.Eventually(t, func() error {
		lines, err := s.process.NewLogLines()
		check(t, err)
		for _, line := range lines {
			if parts := logMessage.FindStringSubmatch(line); parts != nil {
				entry := logEntry{parts[1], map[string]string{}}
				for _, pair := range logField.FindAllStringSubmatch(parts[2], -1) {
					entry.fields[pair[1]] = pair[2] + pair[3]
				}
				s.entries = append(s.entries, entry)
			}
		}
		for _, found = range s.entries {
			if found.fields[field] == value && slices.Contains(messages, found.message) {
				return nil
			}
		}
		return fmt.Errorf("the scheduler has not logged %q for %s", messages, value)
	})
	return found
}

func (s *scheduler) logged(message string) (all []map[string]string) {
	for _, entry := range s.entries {
		if entry.message == message {
			all = append(all, entry.fields)
		}
	}
	return all
}

// scores holds the weighted score by node and plugin. It is empty unless several nodes passed the filters.
type scores map[string]map[string]int

func (s *scheduler) scores(t *testing.T) scores {
	t.Helper()
	all := scores{}
	for _, fields := range s.logged("Plugin scored node for pod") {
		score, err := strconv.Atoi(fields["score"])
		check(t, err)
		if all[fields["node"]] == nil {
			all[fields["node"]] = map[string]int{}
		}
		all[fields["node"]][fields["plugin"]] = score
	}
	return all
}

// leads returns how far each node scores above the worst, with one plugin's scores left out.
func (s scores) leads(without string) map[string]int64 {
	totals, lowest := map[string]int64{}, int64(math.MaxInt64)
	for node, plugins := range s {
		for plugin, score := range plugins {
			if plugin != without {
				totals[node] += int64(score)
			}
		}
		lowest = min(lowest, totals[node])
	}
	for node := range totals {
		totals[node] -= lowest
	}
	return totals
}

// best returns the nodes that tie for the highest total, by name.
func (s scores) best(without string) []string {
	leads, highest := s.leads(without), int64(0)
	for _, lead := range leads {
		highest = max(highest, lead)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(leads)), func(node string) bool { return leads[node] < highest })
}
