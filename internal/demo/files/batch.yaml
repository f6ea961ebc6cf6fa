# Three workers of low priority. Each takes 3 of a node's 4 cores.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: batch
value: -10
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: batch
  namespace: default
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: batch
  template:
    metadata:
      labels:
        app: batch
    spec:
      priorityClassName: batch
      terminationGracePeriodSeconds: 1
      containers:
        - name: worker
          image: busybox:1.37
          resources:
            requests:
              cpu: "3"
              memory: 4Gi
