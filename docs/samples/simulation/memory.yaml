# Together they use 950Mi of lab-1's 1024Mi. Only steady keeps within its request.
apiVersion: v1
kind: Pod
metadata:
  name: steady
  labels: {sample: lab}
  annotations: {sandbox.clusternet.io/memory: 350Mi}
spec:
  priorityClassName: lab-low
  nodeSelector: {kubernetes.io/hostname: lab-1}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
      resources: {requests: {cpu: 100m, memory: 400Mi}, limits: {cpu: 100m, memory: 400Mi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: cache
  labels: {sample: lab}
  annotations: {sandbox.clusternet.io/memory: 300Mi}
spec:
  priorityClassName: lab-low
  nodeSelector: {kubernetes.io/hostname: lab-1}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
      resources: {requests: {memory: 100Mi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: scratch
  labels: {sample: lab}
  annotations: {sandbox.clusternet.io/memory: 100Mi}
spec:
  priorityClassName: lab-low
  nodeSelector: {kubernetes.io/hostname: lab-1}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels: {sample: lab}
  annotations: {sandbox.clusternet.io/memory: 200Mi}
spec:
  priorityClassName: lab-high
  nodeSelector: {kubernetes.io/hostname: lab-1}
  tolerations: [{key: lab, operator: Exists}]
  containers:
    - name: app
      image: example.com/app:1
      resources: {requests: {memory: 100Mi}}
