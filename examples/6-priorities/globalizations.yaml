# Globalizations are applied first, by rising priority: warn everywhere, then error in the US.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: log-default
spec:
  overridePolicy: ApplyNow
  priority: 100
  feed:
    apiVersion: v1
    kind: ConfigMap
    namespace: shop
    name: web
  overrides:
    - name: level
      type: MergePatch
      value: |
        data:
          LOG_LEVEL: warn
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: log-us
spec:
  overridePolicy: ApplyNow
  priority: 900
  clusterAffinity:
    matchLabels:
      region: us
  feed:
    apiVersion: v1
    kind: ConfigMap
    namespace: shop
    name: web
  overrides:
    - name: level
      type: MergePatch
      value: |
        data:
          LOG_LEVEL: error
