apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-blue
  namespace: payments
spec:
  replicas: 2
  selector:
    matchLabels: {app: web, track: blue}
  template:
    metadata:
      labels: {app: web, track: blue}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          readinessProbe:
            httpGet: {path: /, port: 80}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: payments
spec:
  selector: {app: web, track: blue}
  ports:
    - port: 80
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: payments
  namespace: default
spec:
  subscribers:
    - clusterAffinity: {}
  feeds:
    - {kind: "*", namespace: payments}
