apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata:
  name: payments-green
  namespace: clusternet-cluster-02
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: v1, kind: Service, namespace: payments, name: web}
  overrides:
    - name: selector
      type: MergePatch
      value: |
        spec: {selector: {track: green}}
