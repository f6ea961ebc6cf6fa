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
