# A new version in cluster-02 alone. Deleting this object undoes the change.
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: canary
  namespace: clusternet-cluster-02
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  overrides:
    - name: image
      type: Image
      value: |
        tag: "1.28"
