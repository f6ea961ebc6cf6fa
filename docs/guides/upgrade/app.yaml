apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: search
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          readinessProbe:
            httpGet: {path: /, port: 80}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: search
  namespace: default
spec:
  subscribers:
    - clusterAffinity: {}
  feeds:
    - {kind: "*", namespace: search}
