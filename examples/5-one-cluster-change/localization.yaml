# More replicas in cluster-02 for a sale. Deleting this object undoes the change. Neither step writes to another cluster.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: web-sale
  namespace: clusternet-cluster-02
spec:
  overridePolicy: ApplyNow
  priority: 900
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
          value: 20
