package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/atoll-fleet/atoll/internal/pods/qos"
)

// Without --node, only this many nodes are shown in detail, with this many rows in each order.
const (
	detailedNodes = 3
	detailedRows  = 10
)

// nodeSummary is a line of the overview.
type nodeSummary struct {
	node        *qos.Node
	cpu, memory commitment
	supposed    int
	evictions   int
}

func (v *pressureView) worstFirst() []nodeSummary {
	summaries := make([]nodeSummary, len(v.nodes))
	for i, node := range v.nodes {
		s := nodeSummary{node: node, evictions: node.MemoryPressure(v.options.memoryThreshold.Threshold).Evictions}
		s.cpu, s.memory, _ = commitmentsOf(node)
		if _, grown := v.supposed[node]; grown {
			s.supposed = 1
		}
		summaries[i] = s
	}
	slices.SortStableFunc(summaries, func(a, b nodeSummary) int {
		return cmp.Or(b.supposed-a.supposed,
			cmp.Compare(fractionOf(b.memory.Usage, b.memory.Allocatable), fractionOf(a.memory.Usage, a.memory.Allocatable)),
			cmp.Compare(b.memory.Ratio, a.memory.Ratio))
	})
	return summaries
}

func (v *pressureView) printTables(w io.Writer) error {
	out := bufio.NewWriter(w)
	summaries := v.worstFirst()
	detailed, rows := len(summaries), math.MaxInt
	if len(v.options.nodes) == 0 {
		// The question was about the nodes whose pods grow, if any do.
		detailed, rows = min(detailed, cmp.Or(len(v.supposed), detailedNodes)), detailedRows
	}
	if len(summaries) > 1 {
		printOverview(out, summaries, cmp.Or(v.options.top, len(summaries)))
	}
	for _, s := range summaries[:detailed] {
		nodePrinter{out, v.report(s.node), rows}.print()
	}
	if detailed < len(summaries) {
		fmt.Fprintf(out, "Details are shown for %d of %d nodes; --node NAME shows any other.\n", detailed, len(summaries))
	}
	if len(v.options.addDisk) == 0 {
		fmt.Fprintf(out, "Note: %s.\n", diskUsageNote)
	}
	// The tables' errors are the buffer's, which keeps the first.
	return out.Flush()
}

func printOverview(out *bufio.Writer, summaries []nodeSummary, top int) {
	const width = 10
	t := newTable(out, "NODE", "PODS", "MEMORY REQUESTS", "MEMORY USAGE", "MEMORY LIMITS", "CPU REQUESTS/USAGE/LIMITS", "EVICTIONS")
	for _, s := range summaries[:min(top, len(summaries))] {
		m, c := s.memory, s.cpu
		t.row(s.node.Name, len(s.node.Pods), bar(m.Requests, m.Allocatable, width), bar(m.Usage, m.Allocatable, width), bar(m.Limits, m.Allocatable, width),
			percentText(c.Requests, c.Allocatable)+"/"+percentText(c.Usage, c.Allocatable)+"/"+percentText(c.Limits, c.Allocatable), s.evictions)
	}
	_ = t.flush()
	if top < len(summaries) {
		evicting := 0
		for _, s := range summaries[top:] {
			evicting += min(s.evictions, 1)
		}
		fmt.Fprintf(out, "... and %d more, of which %d must evict; --top 0 lists all.\n", len(summaries)-top, evicting)
	}
	fmt.Fprintln(out)
}

func percentText(part, whole int64) string { return fmt.Sprintf("%.0f%%", 100*fractionOf(part, whole)) }

// bar draws part of whole. It ends in an arrow if part is more.
func bar(part, whole int64, width int) string {
	filled := int(math.Round(min(fractionOf(part, whole), 1) * float64(width)))
	end := "]"
	if part > whole {
		end = ">"
	}
	return fmt.Sprintf("[%s%s%s %4s", strings.Repeat("█", filled), strings.Repeat("·", width-filled), end, percentText(part, whole))
}

// nodePrinter writes one node's details.
type nodePrinter struct {
	out *bufio.Writer
	*nodeReport
	rows int
}

func (p nodePrinter) line(format string, args ...any) {
	fmt.Fprintln(p.out, printable(fmt.Sprintf(format, args...)))
}

// list writes an indented table of at most p.rows rows, and an empty line.
func (p nodePrinter) list(length int, headers []string, row func(i int) []any) {
	if length > 0 {
		t := newTable(p.out, append([]string{"  #"}, headers...)...)
		for i := range min(length, p.rows) {
			t.row(append([]any{fmt.Sprint("  ", i+1)}, row(i)...)...)
		}
		_ = t.flush()
	}
	if length > p.rows {
		p.line("  ... and %d more; --node %s lists all.", length-p.rows, p.Name)
	}
	p.line("")
}

func (p nodePrinter) print() {
	p.line("Node %s (pods: %d, with assumed usage: %d)", p.Name, p.Pods, p.AssumedPods)
	onDisk := p.Overcommit.Disk.Usage > 0
	t := newTable(p.out)
	drawCommitment(t, "memory", p.Overcommit.Memory, bytesText)
	drawCommitment(t, "cpu", p.Overcommit.CPU, milliCPUText)
	if disk := p.Overcommit.Disk; onDisk || disk.Requests+disk.Limits > 0 {
		drawCommitment(t, "disk", disk, bytesText)
	}
	_ = t.flush()
	p.line("")
	if p.Pods == 0 {
		return
	}
	for _, kill := range p.OOMKilled {
		whose := "its"
		if kill.PodLimit {
			whose = "the pod's"
		}
		p.line("OOM-killed: container %s of %s, as %s is past %s limit of %s. It restarts, and the pod is not evicted.\n", kill.Container, kill.Pod, bytesText(kill.Wanted), whose, bytesText(kill.Limit))
	}
	for _, pod := range p.OverDiskLimit {
		p.line("Evicted: %s is past its ephemeral-storage limit, however much the node has free.\n", pod)
	}
	p.evictions("memory", p.MemoryPressure, p.memoryOrder)
	if onDisk {
		p.evictions("disk", p.DiskPressure, p.diskOrder)
	}
	p.line("OOM order, if memory runs out before the kubelet acts:")
	p.list(len(p.OOM), []string{"POD", "CONTAINER", "QOS", "USAGE", "OOM_SCORE_ADJ", "SCORE", "BADNESS"}, func(i int) []any {
		e := p.OOM[i]
		return []any{e.Pod, e.Container, e.QOSClass, bytesText(e.Usage), e.OOMScoreAdj, e.Score, e.Badness}
	})
	p.line("CPU, if every container is busy:")
	p.list(len(p.CPU), []string{"POD", "CONTAINER", "SHARES", "WEIGHT (RUNC)", "QUOTA", "USES", "GETS", "THROTTLED"}, func(i int) []any {
		e, throttled := p.CPU[i], "no"
		if e.AtLimit {
			throttled = "at its limit"
		} else if e.Shortfall > 0 {
			throttled = "loses " + milliCPUText(e.Shortfall)
		}
		return []any{e.Pod, e.Container, e.Shares, e.weightText(), e.quotaText(), milliCPUText(e.Usage), milliCPUText(e.Contended), throttled}
	})
}

func drawCommitment(t *table, name string, c commitment, text func(int64) string) {
	const width = 30
	limits := text(c.Limits)
	if c.UnlimitedPods > 0 {
		limits += fmt.Sprintf(" (pods without one: %d)", c.UnlimitedPods)
	}
	t.row("  "+name, "requests", bar(c.Requests, c.Allocatable, width), text(c.Requests)+" of "+text(c.Allocatable))
	t.row("", "usage", bar(c.Usage, c.Allocatable, width), text(c.Usage))
	t.row("", "limits", bar(c.Limits, c.Allocatable, width), limits)
}

func (p nodePrinter) evictions(name string, r pressureReport, order []qos.EvictionCandidate) {
	short := r.Threshold - r.Available
	verdict := fmt.Sprintf("evictions start after %s more is used", bytesText(-short))
	switch {
	case !r.Cleared:
		verdict = fmt.Sprintf("%s past the threshold, which evicting all %d would not clear", bytesText(short), len(order))
	case len(r.Evicted) > 0:
		verdict = fmt.Sprintf("%s past the threshold, so the kubelet evicts the first %d", bytesText(short), len(r.Evicted))
	case short > 0 || r.Available == 0:
		verdict = "no pod has to go"
	}
	p.line("Eviction order for %s (threshold %s): %s.", name, bytesText(r.Threshold), verdict)
	if len(p.NeverEvicted) > 0 {
		p.line("  Critical pods are never evicted, and are not listed (%d).", len(p.NeverEvicted))
	}
	p.list(len(order), []string{"POD", "QOS", "PRIORITY", "REQUEST", "USAGE", "OVER REQUEST", "EVICTED"}, func(i int) []any {
		c, over, evicted := order[i], "no", "no"
		if c.Pod.Unmeasured {
			over = "no statistics"
		} else if c.Usage > c.Request {
			over = "by " + bytesText(c.Usage-c.Request)
		}
		if i < len(r.Evicted) {
			evicted = "yes"
		}
		return []any{c.Pod.Key(), c.Pod.Class, c.Pod.Priority, bytesText(c.Request), bytesText(c.Usage), over, evicted}
	})
}
