# Localizations come second, so in cluster-03 even priority 100 beats the Globalization at 900. The last write wins.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: log-audit
  namespace: clusternet-cluster-03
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
          LOG_LEVEL: notice
          AUDIT_LOG: "true"
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: log-incident
  namespace: clusternet-cluster-03
spec:
  overridePolicy: ApplyNow
  priority: 200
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
          LOG_LEVEL: debug
