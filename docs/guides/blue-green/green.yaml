apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-green
  namespace: payments
spec:
  replicas: 2
  selector:
    matchLabels: {app: web, track: green}
  template:
    metadata:
      labels: {app: web, track: green}
    spec:
      containers:
        - name: web
          image: nginx:1.28
          readinessProbe:
            httpGet: {path: /, port: 80}
