package demo

// story is what the demo shows, in order.
func story() []step {
	return []step{
		chapter("Three clusters", "The hub stores what you apply, and delivers it to its members."),
		atoll("clusters"),

		chapter("One application, different in each cluster",
			"shop.yaml has ordinary manifests, with 3 replicas, and a Subscription to all clusters.",
			"differences.yaml asks for 5 replicas in the US, 7 in cluster-03, and a sidecar in cluster-01."),
		atoll("apply -f shop.yaml -f differences.yaml --wait"),
		atoll("status shop"),
		showWeb("cluster-01 3 nginx:1.27 memcached:1.6", "cluster-02 5 nginx:1.27", "cluster-03 7 nginx:1.27"),

		chapter("Why does cluster-03 run 7?", "Every field remembers who set it, and whom that beat."),
		atoll("explain deploy/web -n shop --cluster cluster-03"),

		chapter("Change one cluster, and undo it", "canary.yaml tries a new image in cluster-02 alone."),
		atoll("apply -f canary.yaml --wait"),
		showWeb("cluster-01 3 nginx:1.27 memcached:1.6", "cluster-02 5 nginx:1.28", "cluster-03 7 nginx:1.27"),
		atoll("delete -f canary.yaml"),
		showWeb("cluster-01 3 nginx:1.27 memcached:1.6", "cluster-02 5 nginx:1.27", "cluster-03 7 nginx:1.27"),

		chapter("Stop a bad release at the canary",
			"release.yaml has an image that never becomes ready, and sends changes to cluster-02 first."),
		atollExiting(1, "diff -f release.yaml"),
		atollExiting(1, "apply -f release.yaml --wait"),
		showWeb("cluster-01 3 nginx:1.27 memcached:1.6", "cluster-02 5 nginx:1.27", "cluster-03 7 nginx:1.27"),
		say("The hub rolled cluster-02 back, and the others never saw the image. Now correct the template:"),
		atoll("apply -f shop.yaml --wait"),

		chapter("Know who will be preempted, before it happens", "Batch workers of low priority fill the nodes of cluster-01."),
		atoll("subscribe batch -f batch.yaml --clusters region=eu --wait"),
		say("The checkout service needs 2 cores, and no node has them free. What would it cost?"),
		foretell("plan -f checkout.yaml --cluster cluster-01"),
		say("Nothing has changed yet. Now for real:"),
		atoll("subscribe checkout -f checkout.yaml --clusters region=eu --wait"),
		confirmPreemption("cluster-01"),

		chapter("Divide replicas by room, and let priority decide", "reports.yaml has 6 replicas of priority 10, which fill the two US clusters."),
		atoll("apply -f reports.yaml --wait"),
		say("payments.yaml has 2 replicas of priority 1000, and neither cluster has room for one."),
		atoll("apply -f payments.yaml --wait"),
		showVictim("reports", 2),
		say("Victims return when room does:"),
		atoll("delete -f payments.yaml"),
		atoll("status reports --wait"),
	}
}

// suggestions are shown once the story is over: each is a purpose, and then its commands. These carry
// no comments, which zsh would take for arguments.
func suggestions() [][]string {
	return [][]string{
		{"The preempted worker waits for room. Give it some:", "atoll status batch", "atoll sandbox add-node cluster-01"},
		{"See who would be evicted if a node ran out of memory:", "atoll pressure --cluster cluster-01 --node node-2"},
		{"Cut a cluster off, change it meanwhile, and let it catch up:",
			"atoll sandbox disconnect cluster-02", "atoll apply -f canary.yaml", "atoll sandbox reconnect cluster-02", "atoll status shop --wait"},
		{"Edit differences.yaml, and apply it again:", "atoll apply -f differences.yaml --wait"},
		{"Use kubectl or Helm on a member, if you have them:", "kubectl --context cluster-03 get pods -A"},
	}
}
