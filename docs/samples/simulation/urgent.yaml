# It needs a whole node, and outranks batch.
apiVersion: v1
kind: Pod
metadata:
  name: urgent
  labels: {sample: lab}
spec:
  priorityClassName: lab-high
  nodeSelector: {pool: lab}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
      resources: {requests: {cpu: "2"}}
