# These fill both nodes. Once deleted, batch takes an hour to stop, or until its annotation is lowered.
apiVersion: v1
kind: Pod
metadata:
  name: batch
  labels: {sample: lab}
  annotations: {sandbox.clusternet.io/terminate-after: 1h}
spec:
  priorityClassName: lab-low
  terminationGracePeriodSeconds: 3600
  nodeSelector: {kubernetes.io/hostname: lab-1}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
      resources: {requests: {cpu: "2"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: service
  labels: {sample: lab}
spec:
  priorityClassName: lab-top
  nodeSelector: {kubernetes.io/hostname: lab-2}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
      resources: {requests: {cpu: "2"}}
