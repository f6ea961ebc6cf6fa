# It uses more memory than its limit allows.
apiVersion: v1
kind: Pod
metadata:
  name: leak
  labels: {sample: lab}
  annotations: {sandbox.clusternet.io/memory: 200Mi}
spec:
  nodeSelector: {kubernetes.io/hostname: lab-2}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
      resources: {limits: {memory: 128Mi}}
