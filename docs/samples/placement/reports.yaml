# Six replicas of low priority, divided among the US clusters by room. Each takes 3 of a node's 4 cores.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
  namespace: default
spec:
  replicas: 6
  selector:
    matchLabels:
      app: reports
  template:
    metadata:
      labels:
        app: reports
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: reports
          image: nginx:1.27
          resources:
            requests:
              cpu: "3"
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: reports
  namespace: default
spec:
  priority: 10
  schedulingStrategy: Dividing
  dividingScheduling:
    type: Dynamic
  subscribers:
    - clusterAffinity:
        matchLabels:
          region: us
  feeds:
    - {apiVersion: apps/v1, kind: Deployment, namespace: default, name: reports}
