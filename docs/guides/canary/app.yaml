apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: catalog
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
          image: nginx
          readinessProbe:
            httpGet: {path: /, port: 80}
---
# The version that the fleet runs.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: catalog-stable
spec:
  priority: 500
  overridePolicy: ApplyNow
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: catalog, name: web}
  overrides:
    - name: version
      type: Image
      value: |
        tag: "1.27"
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: catalog
  namespace: default
spec:
  subscribers:
    - clusterAffinity: {}
  feeds:
    - {kind: "*", namespace: catalog}
