# As in canary.yaml, but for the priority, which now beats catalog-stable.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: catalog-next
spec:
  priority: 600
  overridePolicy: ApplyNow
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: catalog, name: web}
  overrides:
    - name: version
      type: Image
      value: |
        tag: "1.28"
