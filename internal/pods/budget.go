package pods

import (
	"cmp"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

type budget struct {
	name      string
	selector  labelSelector
	coversAll bool
	allowed   int32
	disrupted sets.Set[string] // pods already taken off the allowance
	spent     int32            // within one trial
}

// SetBudget adds or replaces a disruption budget. Its status says how many disruptions it allows.
func (c *Cluster) SetBudget(from *policyv1.PodDisruptionBudget) {
	b := &budget{
		name: from.Name, selector: newLabelSelector(compile(from.Spec.Selector)),
		allowed: from.Status.DisruptionsAllowed, disrupted: sets.KeySet(from.Status.DisruptedPods),
	}
	b.coversAll = b.selector.Empty()
	budgets := c.budgets[from.Namespace]
	at, found := slices.BinarySearchFunc(budgets, b, func(x, y *budget) int { return cmp.Compare(x.name, y.name) })
	if found {
		budgets[at] = b
	} else {
		c.budgets[from.Namespace] = slices.Insert(budgets, at, b)
	}
	c.budgetsSet++
}

func (c *Cluster) budgetsOf(g *group) []*budget {
	if g.budgetsSet != c.budgetsSet {
		g.budgets, g.budgetsSet = nil, c.budgetsSet
		for _, b := range c.budgets[g.namespace] {
			if b.selector.matches(&g.labels) {
				g.budgets = append(g.budgets, b)
			}
		}
	}
	return g.budgets
}

// protectedFirst appends pods in the order in which preemption tries to spare them, and returns how many of
// them lead because the scheduler thinks that a budget protects them. It charges every pod, even one that it
// will spare, and overlooks empty selectors and pods without labels.
func (c *Cluster) protectedFirst(order, pods []*pod) (_ []*pod, protected int) {
	for _, p := range pods {
		over := false
		for _, b := range c.budgetsOf(p.group) {
			if !b.coversAll && p.group.labels.text != "" && !b.disrupted.Has(p.name) {
				b.spent++
				over = over || b.spent > b.allowed
			}
		}
		if over {
			order = slices.Insert(order, protected, p)
			protected++
		} else {
			order = append(order, p)
		}
	}
	for _, p := range pods {
		for _, b := range p.group.budgets {
			b.spent = 0
		}
	}
	return order, protected
}

// chargedFor returns the budgets whose allowance really falls when a pod is evicted.
func (c *Cluster) chargedFor(p *pod) []*budget {
	if p.group.terminating {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.budgetsOf(p.group)), func(b *budget) bool { return b.disrupted.Has(p.name) })
}
