# A new version passes the canary, and waits for approval.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata: {name: search-version}
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: default, name: search}
  overrides:
    - name: image
      type: JSONPatch
      value: '[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "opensearch:2.19"}]'
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata: {name: search, namespace: default}
spec:
  subscribers:
    - clusterAffinity: {}
  feeds:
    - {apiVersion: apps/v1, kind: Deployment, namespace: default, name: search}
    - {apiVersion: apps/v1, kind: Deployment, namespace: default, name: indexer}
  rollout:
    stages:
      - name: canary
        clusterAffinity:
          matchLabels: {environment: staging}
      - name: europe
        clusterAffinity:
          matchLabels: {region: eu}
        approval: Manual
        soak: 30m
---
# The shop may burst past what its nodes have.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata: {name: burst, namespace: clusternet-cluster-01}
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  overrides:
    - name: limits
      type: JSONPatch
      value: '[{"op": "add", "path": "/spec/template/spec/containers/0/resources/limits", "value": {"cpu": "4", "memory": "2Gi"}}]'
---
# This one waits for a sync.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata: {name: sale-day, namespace: clusternet-cluster-03}
spec:
  overridePolicy: ApplyLater
  priority: 900
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  overrides:
    - {name: replicas, type: MergePatch, value: '{"spec": {"replicas": 9}}'}
