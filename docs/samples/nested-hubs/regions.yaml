# The parent's own Subscription. It gives the shop's templates, and the Subscription that distributes them, to each child hub.
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: regions
  namespace: default
spec:
  subscribers:
    - clusterAffinity:
        matchLabels:
          clusters.clusternet.io/hub: "true"
  feeds:
    - apiVersion: apps.clusternet.io/v1alpha1
      kind: Subscription
      namespace: default
      name: shop
    - apiVersion: v1
      kind: Namespace
      name: shop
    - kind: "*"
      namespace: shop
  rollout:
    onFailure: Rollback
    stages:
      - name: europe
        clusterAffinity:
          matchLabels:
            region: eu
        soak: 2s
