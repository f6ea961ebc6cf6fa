# Example alerts, as a Prometheus rule file. The groups also fit into the spec of a PrometheusRule.
# They assume one hub for each Prometheus; with more, group each expression by a label that tells them apart.
# Each runbook is a section of the manual in this repository.
groups:
  - name: atoll-hub
    rules:
      - alert: AtollNoLeader
        expr: max(atoll_hub_leader) == 0 or absent(atoll_hub_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the hub leads, so no change is delivered.
          runbook: docs/troubleshooting.md#no-hub-is-running
      - alert: AtollNotReady
        expr: atoll_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs, and is not ready."
          runbook: docs/troubleshooting.md#a-process-is-not-ready
      - alert: AtollHubErrors
        expr: sum(rate(controller_runtime_reconcile_errors_total[5m]) and on (job, instance) atoll_hub_leader == 1) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The hub's controllers keep failing.
          runbook: docs/troubleshooting.md#the-hub-logs-errors
      - alert: AtollHubBacklog
        expr: sum(workqueue_depth and on (job, instance) atoll_hub_leader == 1) > 100 or max(atoll_delivery_queue_depth) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Work arrives faster than it is done.
          runbook: docs/troubleshooting.md#delivery-is-slow
      - alert: AtollStorageFilling
        expr: atoll_storage_used_bytes / atoll_storage_quota_bytes > 0.8
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The embedded hub's data fills {{ $value | humanizePercentage }} of its quota.
          runbook: docs/troubleshooting.md#the-embedded-hubs-storage-is-filling

  - name: atoll-members
    rules:
      - alert: AtollClustersNotReady
        expr: sum by (state) (atoll_clusters{state!="Ready"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Clusters that are {{ $labels.state }}: {{ $value }}."
          runbook: docs/troubleshooting.md#a-cluster-is-not-ready
      - alert: AtollManyClustersNotReady
        expr: sum(atoll_clusters{state!="Ready"}) / sum(atoll_clusters) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the clusters are not Ready."
          runbook: docs/troubleshooting.md#a-cluster-is-not-ready
      - alert: AtollCredentialExpiring
        expr: min(atoll_credential_life_left_ratio) < 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A member's token has not been renewed, and is past half of its life.
          runbook: docs/troubleshooting.md#a-credential-is-expiring

  - name: atoll-applications
    rules:
      - alert: AtollDeliverySlow
        expr: max(atoll_delivery_oldest_pending_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A Ready cluster has not reported on a change for {{ $value | humanizeDuration }}.
          runbook: docs/troubleshooting.md#delivery-is-slow
      - alert: AtollDeliveryFailing
        expr: sum by (state) (atoll_descriptions{state=~"DeliveryFailed|Unhealthy"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Descriptions that are {{ $labels.state }}: {{ $value }}."
          runbook: docs/troubleshooting.md#delivery-fails
      - alert: AtollSubscriptionBlocked
        expr: sum by (state) (atoll_subscriptions{state=~"ApplyUnfinished|FeedNotFound|Invalid|Unsupported|RenderFailed|FetchFailed"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Subscriptions that are blocked by {{ $labels.state }}: {{ $value }}."
          runbook: docs/troubleshooting.md#a-change-does-not-arrive
      - alert: AtollRemovalStuck
        expr: sum(atoll_descriptions{state="Removing"}) > 0 or sum(atoll_subscriptions{state="Removing"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A removal does not end.
          runbook: docs/troubleshooting.md#a-deletion-does-not-end
      - alert: AtollRolloutFailed
        expr: sum by (phase) (atoll_rollouts{phase=~"Paused|RolledBack"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Rollouts that are {{ $labels.phase }}: {{ $value }}."
          runbook: docs/troubleshooting.md#a-rollout-has-stopped
      - alert: AtollApprovalAwaited
        expr: sum(atoll_subscriptions{state="AwaitingApproval"}) > 0
        for: 24h
        labels: {severity: info}
        annotations:
          summary: A stage or a removal has waited a day for approval.
          runbook: docs/troubleshooting.md#a-rollout-has-stopped
      - alert: AtollReplicasUnplaced
        expr: sum(atoll_unplaced_replicas) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Replicas that no cluster has room for: {{ $value }}."
          runbook: docs/troubleshooting.md#replicas-are-unplaced-or-preempted
      - alert: AtollFrequentPreemption
        expr: sum(increase(atoll_preemptions_total[1h])) > 10
        labels: {severity: info}
        annotations:
          summary: Subscriptions keep taking room from one another.
          runbook: docs/troubleshooting.md#replicas-are-unplaced-or-preempted
      - alert: AtollDriftKeepsReturning
        expr: sum(increase(atoll_drift_reports_total[15m])) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Something in a member keeps changing what Atoll delivers.
          runbook: docs/troubleshooting.md#drift-keeps-returning
