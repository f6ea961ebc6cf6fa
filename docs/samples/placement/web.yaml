# Eight replicas, of which the European clusters get twice as many each as those in the US.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
spec:
  replicas: 8
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: web
          image: nginx:1.27
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: web
  namespace: default
spec:
  schedulingStrategy: Dividing
  subscribers:
    - clusterAffinity: {matchLabels: {region: eu}}
      weight: 2
    - clusterAffinity: {matchLabels: {region: us}}
      weight: 1
  feeds:
    - {apiVersion: apps/v1, kind: Deployment, namespace: default, name: web}
