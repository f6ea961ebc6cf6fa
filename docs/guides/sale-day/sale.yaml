# These have the default policy, ApplyLater, so they wait for 'atoll sync'.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: tickets-sale
  namespace: clusternet-cluster-02
spec:
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: tickets, name: web}
  overrides:
    - name: replicas
      type: MergePatch
      value: |
        spec: {replicas: 6}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: tickets-sale
  namespace: clusternet-cluster-03
spec:
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: tickets, name: web}
  overrides:
    - name: replicas
      type: MergePatch
      value: |
        spec: {replicas: 10}
