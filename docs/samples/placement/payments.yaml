# Two replicas of high priority that need 3 cores each, in any US cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: payments
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      app: payments
  template:
    metadata:
      labels:
        app: payments
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: payments
          image: nginx:1.27
          resources:
            requests:
              cpu: "3"
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: payments
  namespace: default
spec:
  priority: 1000
  schedulingStrategy: Dividing
  dividingScheduling:
    type: Dynamic
  subscribers:
    - clusterAffinity:
        matchLabels:
          region: us
  feeds:
    - {apiVersion: apps/v1, kind: Deployment, namespace: default, name: payments}
