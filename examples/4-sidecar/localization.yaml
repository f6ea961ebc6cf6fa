# A second container in cluster-01. A strategic merge patch matches containers by name, so it needs no index.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: web-cache
  namespace: clusternet-cluster-01
spec:
  overridePolicy: ApplyNow
  feed:
    apiVersion: apps/v1
    kind: Deployment
    namespace: shop
    name: web
  overrides:
    - name: sidecar
      type: StrategicMergePatch
      value: |
        spec:
          template:
            spec:
              containers:
                - name: web
                - name: cache
                  image: memcached:1.6
