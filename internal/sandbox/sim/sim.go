// Package sim reads the annotations that say how a simulated pod or node behaves.
package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Prefix begins the name of every annotation and label of the simulation.
const Prefix = "sandbox.clusternet.io/"

// The annotations of a pod. docs/simulation.md describes them.
const (
	Memory         = Prefix + "memory"
	CPU            = Prefix + "cpu"
	NeverReady     = Prefix + "never-ready"
	RunFor         = Prefix + "run-for"
	ExitCode       = Prefix + "exit-code"
	TerminateAfter = Prefix + "terminate-after"
)

// RecoverAfter says how long a node reports memory pressure after its last eviction.
const RecoverAfter = Prefix + "recover-after"

// NeverReadyTag is the image tag of a container that never becomes ready.
const NeverReadyTag = "never-ready"

// What holds without an annotation.
const (
	DefaultRunFor         = 2 * time.Second
	DefaultTerminateAfter = time.Second
	DefaultRecoverAfter   = time.Minute
)

// Behaviour is what a pod's containers would do if they ran.
type Behaviour struct {
	// Memory, in bytes, and CPU, in thousandths of a core, have the containers whose use is stated.
	Memory, CPU map[string]int64
	// If Exits is set, the regular containers end with ExitCode once they have run for RunFor.
	Exits    bool
	RunFor   time.Duration
	ExitCode int32
	// TerminateAfter is how long the pod takes to stop, if its grace period allows.
	TerminateAfter time.Duration

	neverReady bool
}

// OfPod reads a pod's annotations. One that is malformed or unknown counts as absent, and is among the problems.
func OfPod(pod *corev1.Pod) (b Behaviour, problems []error) {
	policy := pod.Spec.RestartPolicy
	b = Behaviour{
		Exits:  policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure,
		RunFor: DefaultRunFor, TerminateAfter: DefaultTerminateAfter,
	}
	problems = readAll(pod.Annotations, func(name, value string) (err error) {
		switch name {
		case Memory:
			b.Memory, err = parseUse(value, &pod.Spec, corev1.ResourceMemory)
		case CPU:
			b.CPU, err = parseUse(value, &pod.Spec, corev1.ResourceCPU)
		case NeverReady:
			if b.neverReady = value == "true"; !b.neverReady && value != "false" {
				err = errors.New(`write "true" or "false"`)
			}
		case RunFor:
			err = parseDuration(value, &b.RunFor)
			b.Exits = b.Exits || err == nil
		case ExitCode:
			code, err := strconv.ParseUint(value, 10, 8)
			if err != nil {
				return errors.New("write a whole number from 0 to 255")
			}
			b.Exits, b.ExitCode = true, int32(code)
		case TerminateAfter:
			err = parseDuration(value, &b.TerminateAfter)
		default:
			err = errors.New("after " + Prefix + ", a pod takes memory, cpu, never-ready, run-for, exit-code or terminate-after")
		}
		return err
	})
	return b, problems
}

// OfNode reads a node's annotations as OfPod does.
func OfNode(node *corev1.Node) (recoverAfter time.Duration, problems []error) {
	recoverAfter = DefaultRecoverAfter
	problems = readAll(node.Annotations, func(name, value string) error {
		if name != RecoverAfter {
			return errors.New("a node takes only " + RecoverAfter)
		}
		return parseDuration(value, &recoverAfter)
	})
	return recoverAfter, problems
}

// Ready tells whether one of the pod's containers is ready while it runs.
func (b *Behaviour) Ready(container *corev1.Container) bool {
	image, _, _ := strings.Cut(container.Image, "@")
	return !b.neverReady && !strings.HasSuffix(image, ":"+NeverReadyTag)
}

func readAll(annotations map[string]string, read func(name, value string) error) (problems []error) {
	for _, name := range slices.Sorted(maps.Keys(annotations)) {
		if !strings.HasPrefix(name, Prefix) {
			continue
		}
		if err := read(name, annotations[name]); err != nil {
			problems = append(problems, fmt.Errorf("annotation %s: %.80q is ignored; %w", name, annotations[name], err))
		}
	}
	return problems
}

func parseDuration(value string, into *time.Duration) error {
	duration, err := time.ParseDuration(value)
	if err != nil || duration < 0 {
		return errors.New("write a duration such as 0s, 30s or 1h")
	}
	*into = duration
	return nil
}
