# Ordinary manifests. The hub stores them as templates and does not run them.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: shop
data:
  LOG_LEVEL: info
---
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
          image: nginx:1.27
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
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
spec:
  selector:
    app: web
  ports:
    - port: 80
---
# The Subscription says where they go.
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
