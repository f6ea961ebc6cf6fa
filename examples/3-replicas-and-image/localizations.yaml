# cluster-01 keeps the template's 3 replicas. cluster-02 runs 5, and cluster-03 runs 7 of another image.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: web-size
  namespace: clusternet-cluster-02
spec:
  overridePolicy: ApplyNow
  feed:
    apiVersion: apps/v1
    kind: Deployment
    namespace: shop
    name: web
  overrides:
    - name: replicas
      type: JSONPatch
      value: |
        - op: replace
          path: /spec/replicas
          value: 5
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: web-size
  namespace: clusternet-cluster-03
spec:
  overridePolicy: ApplyNow
  feed:
    apiVersion: apps/v1
    kind: Deployment
    namespace: shop
    name: web
  overrides:
    - name: replicas
      type: JSONPatch
      value: |
        - op: replace
          path: /spec/replicas
          value: 7
    - name: image
      type: Image
      value: |
        tag: 1.27-alpine
