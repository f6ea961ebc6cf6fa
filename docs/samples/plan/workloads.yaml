# A new image for the shop, whose surge pod needs room, and a Job that is too big for any node.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      priorityClassName: storefront
      containers:
      - name: web
        image: web:2
        resources: {requests: {cpu: "1", memory: 1Gi}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: reindex, namespace: shop}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: reindex
        image: reindex:1
        resources: {requests: {cpu: 500m, memory: 20Gi}}
