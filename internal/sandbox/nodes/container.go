package nodes

import (
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/atoll-fleet/atoll/internal/wake"
)

// The exit codes of a process that SIGKILL or SIGTERM ends.
const (
	exitKilled     = 137
	exitTerminated = 143
)

const (
	reasonOOMKilled = "OOMKilled"
	reasonBackOff   = "CrashLoopBackOff"
)

// The kubelet's pauses between restarts.
const (
	firstBackOff   = 10 * time.Second
	longestBackOff = 5 * time.Minute
)

// fate is what becomes of a container each time that it runs.
type fate struct {
	// oom kills it at once. Otherwise, if exits is set, it ends with code after a while.
	oom, exits bool
	after      time.Duration
	code       int32
	restart    corev1.RestartPolicy
	// init is set for an init container other than a sidecar, which counts as ready once it has ended.
	init bool
}

func (f *fate) restartsAfter(code int32) bool {
	return f.restart != corev1.RestartPolicyNever && (code != 0 || f.restart != corev1.RestartPolicyOnFailure)
}

// loops tells whether a run would end in another restart.
func (f *fate) loops() bool {
	return f.oom && f.restartsAfter(exitKilled) || f.exits && f.restartsAfter(f.code)
}

// container is one's status on its way to the present.
type container struct {
	corev1.ContainerStatus
	// id sets it apart from every other container.
	id  string
	now metav1.Time
}

// advance takes the container as far as it gets by now, and returns when it next changes, if ever.
// It never catches up on the restarts that fell due while the sandbox was stopped.
func (c *container) advance(f *fate) (next time.Time) {
	for {
		switch state := c.State; {
		case state.Running != nil:
			end := state.Running.StartedAt.Add(f.after)
			switch {
			case f.oom:
				c.stop(exitKilled, reasonOOMKilled)
			case !f.exits:
				return time.Time{}
			case c.now.Time.Before(end):
				return end
			default:
				c.stop(f.code, "")
			}
		case state.Terminated != nil:
			if !f.restartsAfter(state.Terminated.ExitCode) {
				return time.Time{}
			}
			c.LastTerminationState, c.State = state, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{
				Reason: reasonBackOff, Message: fmt.Sprintf("simulated container %s restarts after a pause of %s", c.Name, backOff(c.RestartCount)),
			}}
		default:
			if last := c.LastTerminationState.Terminated; last != nil {
				// Whoever has mended the cause need not sit out the pause.
				if due := last.FinishedAt.Add(backOff(c.RestartCount)); f.loops() && c.now.Time.Before(due) {
					return due
				}
				c.RestartCount++
			}
			c.start()
		}
	}
}

// backOff returns the pause before a container's next restart.
func backOff(restarts int32) time.Duration {
	if restarts <= 0 {
		return 0
	}
	return wake.BackOff(firstBackOff, int(restarts-1), longestBackOff)
}

func (c *container) start() {
	c.ContainerID = fmt.Sprintf("simulated://%x", sha256.Sum256(fmt.Appendf(nil, "%s/%d", c.id, c.RestartCount)))
	c.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: c.now}}
}

// stop ends the container for good, unless advance restarts it. An empty reason follows from the code.
func (c *container) stop(code int32, reason string) {
	if c.State.Running == nil {
		if c.State.Waiting != nil && c.LastTerminationState.Terminated != nil {
			c.State, c.LastTerminationState = c.LastTerminationState, corev1.ContainerState{}
		}
		return
	}
	c.Ready, c.Started = false, new(bool)
	if reason == "" {
		reason = "Error"
		if code == 0 {
			reason = "Completed"
		}
	}
	c.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, StartedAt: c.State.Running.StartedAt, FinishedAt: c.now, ContainerID: c.ContainerID,
	}}
}

// useImage replaces a container whose image has been changed in the pod's spec.
func (c *container) useImage(image string) {
	if c.Image != image && c.State.Running != nil {
		c.stop(exitTerminated, "")
		c.LastTerminationState = c.State
		c.RestartCount++
		c.start()
	}
	c.Image, c.ImageID = image, "simulated://"+image
}
