package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/atoll-fleet/atoll/internal/pods/qos"
)

// nodeReport has CPU in thousandths of a core, and all else in bytes.
type nodeReport struct {
	Name        string `json:"name"`
	Pods        int    `json:"pods"`
	AssumedPods int    `json:"assumedPods"`
	Overcommit  struct {
		CPU    commitment `json:"cpu"`
		Memory commitment `json:"memory"`
		Disk   commitment `json:"disk"`
	} `json:"overcommit"`
	Eviction       []string       `json:"eviction"`
	MemoryPressure pressureReport `json:"memoryPressure"`
	DiskEviction   []string       `json:"diskEviction"`
	DiskPressure   pressureReport `json:"diskPressure"`
	NeverEvicted   []string       `json:"neverEvicted"`
	OverDiskLimit  []string       `json:"overDiskLimit"`
	OOMKilled      []limitKill    `json:"oomKilled"`
	OOM            []oomEntry     `json:"oom"`
	CPU            []cpuEntry     `json:"cpu"`

	memoryOrder, diskOrder []qos.EvictionCandidate
}

type commitment struct {
	Allocatable int64 `json:"allocatable"`
	Requests    int64 `json:"requests"`
	Usage       int64 `json:"usage"`
	Limits      int64 `json:"limits"`
	// Ratio is Limits to Allocatable.
	Ratio         float64 `json:"ratio"`
	UnlimitedPods int     `json:"unlimitedPods,omitempty"`
}

func newCommitment(allocatable, requests, usage, limits int64, unlimited int) commitment {
	return commitment{allocatable, requests, usage, limits, math.Round(1000*fractionOf(limits, allocatable)) / 1000, unlimited}
}

func fractionOf(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

func commitmentsOf(node *qos.Node) (cpu, memory, disk commitment) {
	sum := node.Overcommit()
	return newCommitment(node.Allocatable.CPU, sum.Requests.CPU, sum.Usage.CPU, sum.Limits.CPU, sum.CPUUncapped),
		newCommitment(node.Allocatable.Memory, sum.Requests.Memory, sum.Usage.Memory, sum.Limits.Memory, sum.MemoryUncapped),
		newCommitment(node.Allocatable.Disk, sum.Requests.Disk, sum.Usage.Disk, sum.Limits.Disk, 0)
}

type pressureReport struct {
	Available int64    `json:"available"`
	Threshold int64    `json:"threshold"`
	Evicted   []string `json:"evicted"`
	Cleared   bool     `json:"cleared"`
}

func newPressureReport(p qos.Pressure) (order []string, report pressureReport) {
	order = make([]string, len(p.Order))
	for i, candidate := range p.Order {
		order[i] = candidate.Pod.Key()
	}
	return order, pressureReport{p.Available, p.Threshold, order[:p.Evictions], p.Cleared}
}

type limitKill struct {
	Pod       string `json:"pod"`
	Container string `json:"container"`
	Wanted    int64  `json:"wanted"`
	Limit     int64  `json:"limit"`
	PodLimit  bool   `json:"podLimit,omitempty"`
}

type oomEntry struct {
	Pod         string             `json:"pod"`
	Container   string             `json:"container"`
	QOSClass    corev1.PodQOSClass `json:"qosClass"`
	Usage       int64              `json:"usage"`
	OOMScoreAdj int                `json:"oomScoreAdj"`
	Score       int                `json:"score"`
	Badness     int                `json:"badness"`
}

type cpuEntry struct {
	Pod       string `json:"pod"`
	Container string `json:"container"`
	cpuSettings
	Request   int64 `json:"request"`
	Usage     int64 `json:"usage"`
	Contended int64 `json:"contended"`
	Shortfall int64 `json:"shortfall"`
	AtLimit   bool  `json:"atLimit"`
}

func (v *pressureView) report(node *qos.Node) *nodeReport {
	r := &nodeReport{
		Name: node.Name, Pods: len(node.Pods), AssumedPods: node.Assumed, OOMKilled: append([]limitKill{}, v.supposed[node]...),
		NeverEvicted: []string{}, OverDiskLimit: []string{}, OOM: []oomEntry{}, CPU: []cpuEntry{},
	}
	r.Overcommit.CPU, r.Overcommit.Memory, r.Overcommit.Disk = commitmentsOf(node)
	memory, disk := node.MemoryPressure(v.options.memoryThreshold.Threshold), node.DiskPressure(v.options.diskThreshold.Threshold)
	r.memoryOrder, r.diskOrder = memory.Order, disk.Order
	r.Eviction, r.MemoryPressure = newPressureReport(memory)
	r.DiskEviction, r.DiskPressure = newPressureReport(disk)
	for _, pod := range node.Pods {
		if pod.Critical() {
			r.NeverEvicted = append(r.NeverEvicted, pod.Key())
		} else if pod.OverDiskLimit() {
			r.OverDiskLimit = append(r.OverDiskLimit, pod.Key())
		}
	}
	for _, c := range qos.OOMOrder(node.Pods, node.Capacity.Memory) {
		r.OOM = append(r.OOM, oomEntry{c.Pod.Key(), c.Container.Name, c.Pod.Class, c.Container.Usage.Memory, c.Adjustment, c.Score(), int(math.Floor(c.Badness))})
	}
	for _, p := range node.CPUContention() {
		c := p.Container
		r.CPU = append(r.CPU, cpuEntry{p.Pod.Key(), c.Name, cpuSettingsOf(c), c.Requests.CPU, c.Usage.CPU, p.MilliCPU, p.Shortfall(), p.AtLimit})
	}
	return r
}

const diskUsageNote = "disk usage is in no snapshot, and is assumed to be zero; suppose some with --add-disk POD=SIZE"

// printStructured writes node by node, since the whole of a large cluster would be hundreds of megabytes.
func (v *pressureView) printStructured(w io.Writer) error {
	out := bufio.NewWriter(w)
	warnings := slices.Concat(v.warnings, []string{diskUsageNote})
	if v.options.output.format == formatYAML {
		fmt.Fprintln(out, "nodes:")
		for _, node := range v.nodes {
			if err := printYAML(out, []*nodeReport{v.report(node)}); err != nil {
				return err
			}
		}
		if err := printYAML(out, map[string]any{"warnings": warnings}); err != nil {
			return err
		}
		return out.Flush()
	}
	separator := "{\n  \"nodes\": [\n    "
	for _, node := range v.nodes {
		text, err := json.MarshalIndent(v.report(node), "    ", "  ")
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s%s", separator, text)
		separator = ",\n    "
	}
	text, err := json.MarshalIndent(warnings, "  ", "  ")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n  ],\n  \"warnings\": %s\n}\n", text)
	return out.Flush()
}
