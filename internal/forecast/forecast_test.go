package forecast

import (
	"strings"
	"testing"
)

type scenario struct {
	cluster, input string
	options        Options
	// want is a sketch. Each of warnings is part of one warning, and there are no others.
	want     string
	warnings []string
}

func play(t *testing.T, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			plan, err := planOf(t, s.cluster, s.input, s.options)
			if err != nil {
				t.Fatal(err)
			}
			if got := sketch(plan); got != s.want {
				t.Errorf("got %q, want %q", got, s.want)
			}
			if len(plan.Warnings) != len(s.warnings) {
				t.Fatalf("got warnings %q, want %q", plan.Warnings, s.warnings)
			}
			for i, want := range s.warnings {
				if !strings.Contains(plan.Warnings[i], want) {
					t.Errorf("want %q in %q", want, plan.Warnings[i])
				}
			}
		})
	}
}

var (
	same, next, big = container("v1", 1), container("v2", 1), container("v2", 2)
	urgent          = "priorityClassName: high, " + next
	filler          = running("filler", "ReplicaSet/filler-1", "a")
)

func TestDeployments(t *testing.T) {
	two := replicas(2, "ReplicaSet/web-abc")
	// These run at the priority of urgent, and so cannot be its victims.
	twoUrgent := strings.ReplaceAll(two, "priority: 0", "priority: 100")
	const inPlace = "replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}},"
	deployment := func(spec, podSpec string) string { return web("Deployment", spec, podSpec) }
	play(t, map[string]scenario{
		"new":                     {cluster: node("a", 1, "") + node("b", 1, ""), input: deployment("replicas: 3,", next), want: "1@a 2@b 3?"},
		"room for the surge":      {cluster: node("a", 3, "") + two, input: deployment("replicas: 2,", next), want: "1@a 2@a (rolling-update 2)"},
		"no room for the surge":   {cluster: node("a", 2, "") + two, input: deployment("replicas: 2,", next), want: "1? 2! (rolling-update 0)", warnings: []string{"stalls at web-new-1"}},
		"the surge preempts":      {cluster: node("a", 3, "") + twoUrgent + filler, input: deployment("replicas: 2,", urgent), want: "1@a-filler 2@a (rolling-update 2)"},
		"the surge waits":         {cluster: node("a", 4, "") + replicas(4, "ReplicaSet/web-abc"), input: deployment("replicas: 4,", next), want: "1@a 2@a 3@a 4@a (rolling-update 4)"},
		"no surge":                {cluster: node("a", 3, "") + twoUrgent + filler, input: deployment(inPlace, urgent), want: "1@a 2@a (rolling-update 2)", warnings: []string{"still stopping"}},
		"bigger pods stall":       {cluster: node("a", 3, "") + two, input: deployment(inPlace, big), want: "1@a 2? (rolling-update 2)"},
		"its own pod is a victim": {cluster: node("a", 2, "") + two, input: deployment("replicas: 2,", urgent), want: "1@a-web-1 2@a-web-0 (rolling-update 0)"},
		"recreate":                {cluster: node("a", 2, "") + two, input: deployment("replicas: 2, strategy: {type: Recreate},", next), want: "1@a 2@a (recreate 2)"},
		"scale up":                {cluster: node("a", 3, "") + two, input: deployment("replicas: 3,", same), want: "1@a (scale 0)"},
		"scale down":              {cluster: node("a", 2, "") + two, input: deployment("replicas: 1,", same) + pod("p", next), want: "p@a (scale 1)"},
		"shrink and change":       {cluster: node("a", 2, "") + two, input: deployment("replicas: 1,", next), want: "1@a (rolling-update 2)"},
		"an unseen change":        {cluster: node("a", 3, "") + two, input: deployment("replicas: 2,", same), want: "1@a 2@a (rolling-update 2)"},
		"never":                   {cluster: node("a", 3, "") + two, input: deployment("replicas: 2,", next), options: Options{Rollout: RolloutNever}, want: "(none 0)"},
		"always":                  {cluster: node("a", 4, "") + two, input: deployment("replicas: 3,", same), options: Options{Rollout: RolloutAlways}, want: "1@a 2@a 3@a (rolling-update 2)"},
		"autoscaled":              {cluster: node("a", 3, "") + two, input: deployment("", next), want: "1@a 2@a (rolling-update 2)"},
		"paused":                  {cluster: node("a", 3, "") + two, input: deployment("replicas: 2, paused: true,", next), want: "(none 0)"},
		"another's pods":          {cluster: node("a", 2, "") + replicas(2, "ReplicaSet/web-api-abc"), input: deployment("", next), want: "1?"},
		"a name is taken":         {cluster: node("a", 2, "") + running("web-new-1", "", "a"), input: deployment("", next), want: "2@a"},
		"a ReplicaSet":            {cluster: node("a", 3, "") + replicas(2, "ReplicaSet/web"), input: web("ReplicaSet", "replicas: 3,", next), want: "1@a (scale 0)"},
		"a ReplicaSet adopts":     {cluster: node("a", 3, "") + replicas(2, ""), input: web("ReplicaSet", "replicas: 1,", next), want: "(scale 1)"},
	})
}

func TestStatefulSets(t *testing.T) {
	three := node("a", 3, "") + replicas(3, "StatefulSet/web")
	set := func(spec, podSpec string) string { return web("StatefulSet", spec, podSpec) }
	stalls := []string{"stalls"}
	play(t, map[string]scenario{
		"in order":     {cluster: node("a", 1, ""), input: set("replicas: 3,", next), want: "web-0@a web-1? web-2!", warnings: stalls},
		"in parallel":  {cluster: node("a", 1, ""), input: set("replicas: 3, podManagementPolicy: Parallel, ordinals: {start: 5},", next), want: "web-5@a web-6? web-7?"},
		"from the top": {cluster: three, input: set("replicas: 3,", next), want: "web-2@a web-1@a web-0@a (rolling-update 3)"},
		"stuck":        {cluster: three, input: set("replicas: 3,", big), want: "web-2? web-1! web-0! (rolling-update 1)", warnings: stalls},
		"a partition":  {cluster: three, input: set("replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}},", next), want: "web-2@a (rolling-update 1)"},
		"on delete":    {cluster: three, input: set("replicas: 4, updateStrategy: {type: OnDelete},", next), want: "web-3? (scale 0)"},
		"scale down":   {cluster: three, input: set("replicas: 1,", big), want: "web-0@a (rolling-update 3)"},
		"a gap":        {cluster: node("a", 3, "") + running("web-1", "StatefulSet/web", "a"), input: set("replicas: 2,", same), want: "web-0@a (scale 0)"},
		"claims":       {cluster: node("a", 3, ""), input: set("replicas: 2, volumeClaimTemplates: [{metadata: {name: data}}],", next), want: "web-0@a web-1@a", warnings: []string{`volume "data"`}},
	})
}

func TestDaemonSets(t *testing.T) {
	full := node("a", 1, "") + node("b", 1, "") + running("web-a", "DaemonSet/web", "a") + running("web-b", "DaemonSet/web", "b")
	const surge = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}},"
	set := func(spec, podSpec string) string { return web("DaemonSet", spec, podSpec) }
	stalls := []string{"stalls"}
	play(t, map[string]scenario{
		"eligible nodes": {
			cluster: node("a", 1, "") + node("b", 1, "unschedulable: true") + node("c", 1, "taints: [{key: gpu, effect: NoSchedule}]") +
				node("d", 1, "taints: [{key: node.kubernetes.io/disk-pressure, effect: NoSchedule}]"),
			input: set("", next), want: "1@a 2@b 3@d",
		},
		"each on its own node": {cluster: node("a", 1, "") + node("b", 9, "") + filler, input: set("", next), want: "1? 2@b"},
		"it preempts":          {cluster: node("a", 1, "") + node("b", 9, "") + filler, input: set("", urgent), want: "1@a-filler 2@b"},
		"no node":              {cluster: node("a", 1, ""), input: set("", "nodeSelector: {host: z}, "+next), want: "(none 0)", warnings: []string{"no node is eligible"}},
		"in place":             {cluster: full, input: set("", next), want: "1@a 2@b (rolling-update 2)"},
		"too big":              {cluster: full, input: set("", big), want: "1? 2! (rolling-update 1)", warnings: stalls},
		"no room to surge":     {cluster: full, input: set(surge, next), want: "1? 2! (rolling-update 0)", warnings: stalls},
		"room to surge":        {cluster: strings.ReplaceAll(full, "cpu: 1, ", "cpu: 2, "), input: set(surge, next), want: "1@a 2@b (rolling-update 2)"},
		"fewer nodes":          {cluster: full, input: set("updateStrategy: {type: OnDelete},", "nodeSelector: {host: a}, "+next), want: "(scale 1)"},
	})
}

func TestJobs(t *testing.T) {
	roomy := node("a", 9, "")
	done := strings.Replace(running("web-done", "Job/web", "a"), "Running", "Succeeded", 1)
	run := node("a", 1, "") + running("web-x", "Job/web-29000000", "a")
	play(t, map[string]scenario{
		"parallel":       {cluster: roomy, input: web("Job", "parallelism: 2, completions: 9,", next), want: "1@a 2@a"},
		"suspended":      {cluster: roomy + replicas(1, "Job/web"), input: web("Job", "suspend: true,", next), want: "(scale 1)"},
		"nearly done":    {cluster: roomy + done + replicas(1, "Job/web"), input: web("Job", "parallelism: 3, completions: 3,", next), want: "1@a (scale 0)"},
		"done":           {cluster: roomy + done, input: web("Job", "", next), want: "(none 0)"},
		"runs overlap":   {cluster: run, input: web("CronJob", "", next), want: "1?"},
		"a run replaces": {cluster: run, input: web("CronJob", "concurrencyPolicy: Replace,", next), want: "1@a (create 1)"},
		"no runs":        {cluster: run, input: web("CronJob", "suspend: true,", next), want: "(none 0)"},
	})
}

func TestQueueAndSettings(t *testing.T) {
	const near = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host, labelSelector: {matchLabels: {app: q}}}]}}, "
	const budget = "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: keep}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}\n"
	const limits = "---\n{apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: default}, spec: {limits: [{type: Container, default: {cpu: 2}}]}}\n"
	const bare = "containers: [{name: c, image: x}]"
	one := node("a", 1, "")
	waiting := strings.Replace(running("waiting", "", ""), "Running", "Pending", 1)
	nominated := strings.Replace(waiting, "Pending", "Pending, nominatedNodeName: a", 1)
	slip := "containers: [{name: c, image: x, resources: {requests: {memory: 512m}}}]"
	play(t, map[string]scenario{
		"priority goes first":      {cluster: one, input: pod("p", next) + pod("q", urgent), want: "q@a p?"},
		"then the input's order":   {cluster: one, input: pod("q", next) + pod("p", next), want: "q@a p?"},
		"a later pod helps":        {cluster: node("a", 2, ""), input: pod("p", near+next) + pod("q", next), want: "p@a q@a"},
		"preemption is off":        {cluster: one + filler, input: pod("p", urgent), options: Options{DisablePreemption: true}, want: "p?"},
		"a Job's pods":             {cluster: node("a", 2, "") + replicas(2, "Job/x"), input: pod("p", urgent) + pod("q", urgent), want: "p@a-web-1 q@a-web-0", warnings: []string{"2 victims of a Job"}},
		"no controller":            {cluster: one + replicas(1, ""), input: pod("p", urgent), want: "p@a-web-0", warnings: []string{"no controller"}},
		"a new budget is spent":    {cluster: node("a", 2, "") + replicas(2, "StatefulSet/web"), input: budget + pod("p", urgent) + pod("q", urgent), want: "p@a-web-0 q@a-web-1", warnings: []string{"1 victim would break PodDisruptionBudget default/keep: default/web-1"}},
		"the snapshot's defaults":  {cluster: one + limits, input: pod("p", bare), want: "p?"},
		"the input's defaults win": {cluster: one + limits, input: strings.Replace(limits, "cpu: 2", "cpu: 1", 1) + pod("p", bare), want: "p@a"},
		"the input's class":        {cluster: one + filler, input: strings.ReplaceAll(high+pod("p", urgent), "high", "new"), want: "p@a-filler"},
		"a pod is ahead":           {cluster: one + waiting, input: pod("p", next), want: "p@a", warnings: []string{"default/waiting"}},
		"a pod is behind":          {cluster: one + waiting, input: pod("p", urgent), want: "p@a"},
		"a nomination holds":       {cluster: one + nominated, input: pod("p", next), want: "p?"},
		"its own nomination":       {cluster: one + node("b", 9, "") + nominated, input: pod("waiting", next), want: "waiting@a"},
		"an existing pod":          {cluster: one + filler, input: pod("filler", "priority: 0, priorityClassName: deleted, "+next), want: "filler@a (replace 1)"},
		"warnings are grouped":     {cluster: one, input: pod("p", slip) + pod("q", slip), want: "p@a q@a", warnings: []string{"512Mi? (likewise Pod default/q)"}},
	})
}

func TestRefusals(t *testing.T) {
	for want, input := range map[string]string{
		`<stdin>:2: Pod default/p: priorityClassName: there is no PriorityClass "hihg"; did you mean "high"?`: pod("p", "priorityClassName: hihg, "+next),
		"<stdin>:2: PriorityClass high: it exists with value 100":                                             strings.Replace(high, "100", "7", 1),
		"<stdin>:2: Deployment default/web: with its 2000000000 pods the plan is over the limit of 100000":    web("Deployment", "replicas: 2000000000,", next),
	} {
		if _, err := planOf(t, node("a", 1, ""), input, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSlipsThatWouldMislead(t *testing.T) {
	a := node("a", 4, "")
	inShop := strings.ReplaceAll(replicas(1, "ReplicaSet/web-abc"), "namespace: default", "namespace: shop")
	const custom = "---\n{apiVersion: example.com/v1, kind: Database, metadata: {name: db}, spec: {replicas: 3}}\n"
	play(t, map[string]scenario{
		"the namespace is forgotten": {cluster: a + inShop, input: web("Deployment", "", next), want: "1@a", warnings: []string{"give -n shop"}},
		"it runs in both namespaces": {cluster: a + inShop + replicas(1, "ReplicaSet/web-abc"), input: web("Deployment", "", next), want: "1@a (rolling-update 1)"},
		"a custom kind has replicas": {cluster: a, input: custom + pod("p", next), want: "p@a", warnings: []string{"db: it has spec.replicas"}},
		"two strategies":             {cluster: a, input: web("Deployment", "strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}},", next), want: "1@a", warnings: []string{"although the type is Recreate"}},
		"a Job's restart policy":     {cluster: a, input: web("Deployment", "", "restartPolicy: Never, "+next), want: "1@a", warnings: []string{`restartPolicy is "Never"`}},
	})
	_, err := planOf(t, a, pod("p", "initContainers: [{name: i, image: x, restartPolicy: always}], "+next), Options{})
	if want := "write Always for a sidecar"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want %q in: %v", want, err)
	}
}
