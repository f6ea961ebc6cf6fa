apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: search
  namespace: default
spec:
  subscribers:
    - clusterAffinity: {}
  feeds:
    - {kind: "*", namespace: search}
  rollout:
    progressDeadline: 5m
    onFailure: Rollback
    stages:
      - name: canary
        clusterAffinity:
          matchLabels: {clusters.clusternet.io/cluster-name: cluster-02}
        soak: 5s # give a real one time to show trouble, such as 30m
      - name: production
        clusterAffinity: {}
        maxConcurrent: 1
        approval: Manual
