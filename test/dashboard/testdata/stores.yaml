apiVersion: apps/v1
kind: Deployment
metadata: {name: till, namespace: default}
spec:
  replicas: 1
  selector:
    matchLabels: {app: till}
  template:
    metadata:
      labels: {app: till}
    spec:
      containers:
        - {name: till, image: "nginx:1.27"}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata: {name: till, namespace: default}
spec:
  subscribers:
    - clusterAffinity: {}
  feeds:
    - {apiVersion: apps/v1, kind: Deployment, namespace: default, name: till}
