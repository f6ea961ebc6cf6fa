# A Globalization changes every cluster that it selects: 5 replicas in the US.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: us-traffic
spec:
  overridePolicy: ApplyNow
  clusterAffinity:
    matchLabels:
      region: us
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  overrides:
    - name: replicas
      type: MergePatch
      value: |
        spec:
          replicas: 5
---
# A Localization changes the cluster in whose namespace it lies, and has the last word: 7 replicas in cluster-03.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: busiest
  namespace: clusternet-cluster-03
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  overrides:
    - name: replicas
      type: MergePatch
      value: |
        spec:
          replicas: 7
---
# A sidecar in cluster-01.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: cache
  namespace: clusternet-cluster-01
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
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
