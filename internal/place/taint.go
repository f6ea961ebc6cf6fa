package place

import (
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// tolerates follows the rule for pods: the first toleration that matches decides, and says for how long.
func (s *Selector) tolerates(taint corev1.Taint, now time.Time) (tolerated bool, until time.Time) {
	for _, t := range s.tolerations {
		if t.Effect != "" && t.Effect != taint.Effect || t.Key != "" && t.Key != taint.Key ||
			t.Operator != corev1.TolerationOpExists && t.Value != taint.Value {
			continue
		}
		if taint.Effect != corev1.TaintEffectNoExecute || t.TolerationSeconds == nil {
			return true, time.Time{}
		}
		added := now // the hub is about to stamp a taint that has no time yet
		if taint.TimeAdded != nil {
			added = taint.TimeAdded.Time
		}
		until = added.Add(time.Duration(max(0, min(*t.TolerationSeconds, math.MaxInt32))) * time.Second)
		return now.Before(until), until
	}
	return false, time.Time{}
}

// checkToleration refuses what would silently tolerate nothing, since that can remove an application.
func checkToleration(t corev1.Toleration) error {
	switch t.Effect {
	case "", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
	default:
		return fmt.Errorf("effect %q must be NoSchedule, PreferNoSchedule or NoExecute", t.Effect)
	}
	switch t.Operator {
	case corev1.TolerationOpExists:
		return nil
	case "", corev1.TolerationOpEqual:
		if t.Key == "" {
			return errors.New("a toleration without a key needs operator Exists")
		}
		return nil
	default:
		return fmt.Errorf("operator %q must be Equal or Exists", t.Operator)
	}
}
