# Each cluster's name and region on its own objects. A cluster that joins later needs no new override.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: running-in
spec:
  overridePolicy: ApplyNow
  feed:
    kind: "*"
    namespace: shop
  overrides:
    - name: labels
      type: MergePatch
      substitute: true
      value: |
        metadata:
          labels:
            example.com/running-in: ${cluster.name}
            example.com/region: ${cluster.labels.region:-unknown}
