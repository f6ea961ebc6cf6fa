# As in shop.yaml, with an image that never becomes ready in a simulated cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: nginx:never-ready
          envFrom:
            - configMapRef:
                name: web
          ports:
            - containerPort: 80
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
---
# The Subscription now has a canary stage.
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: shop
  namespace: default
spec:
  subscribers:
    - clusterAffinity: {} # every cluster
  feeds:
    - apiVersion: v1
      kind: Namespace
      name: shop
    - kind: "*" # every template in the namespace
      namespace: shop
  rollout:
    progressDeadline: 2s # minutes, in a real fleet
    onFailure: Rollback
    stages:
      - name: canary
        clusterAffinity:
          matchLabels:
            environment: staging
