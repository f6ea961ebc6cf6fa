# A staged application with Guaranteed pods, and BestEffort ones beside them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: default}
spec:
  replicas: 3
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: search
          image: opensearch:2.18
          resources:
            limits: {cpu: 200m, memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: indexer, namespace: default}
spec:
  replicas: 2
  selector:
    matchLabels: {app: indexer}
  template:
    metadata:
      labels: {app: indexer}
    spec:
      containers:
        - {name: indexer, image: "busybox:1.37"}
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
