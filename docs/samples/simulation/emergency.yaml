# It needs a whole node, and outranks batch and urgent.
apiVersion: v1
kind: Pod
metadata:
  name: emergency
  labels: {sample: lab}
spec:
  priorityClassName: lab-top
  nodeSelector: {pool: lab}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
      resources: {requests: {cpu: "2"}}
