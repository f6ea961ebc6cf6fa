# Each needs a whole node. patient outranks batch and early, but its class never preempts.
apiVersion: v1
kind: Pod
metadata:
  name: early
  labels: {sample: lab}
spec:
  priorityClassName: lab-low
  nodeSelector: {pool: lab}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
      resources: {requests: {cpu: "2"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: patient
  labels: {sample: lab}
spec:
  priorityClassName: lab-patient
  nodeSelector: {pool: lab}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
      resources: {requests: {cpu: "2"}}
