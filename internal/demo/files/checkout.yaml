# One pod of high priority that needs 2 cores.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: critical
value: 1000000
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: checkout
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      app: checkout
  template:
    metadata:
      labels:
        app: checkout
    spec:
      priorityClassName: critical
      terminationGracePeriodSeconds: 1
      containers:
        - name: checkout
          image: nginx:1.27
          resources:
            requests:
              cpu: "2"
              memory: 1Gi
