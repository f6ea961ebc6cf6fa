# The next version, for every cluster. It loses to catalog-stable.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: catalog-next
spec:
  priority: 400
  overridePolicy: ApplyNow
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: catalog, name: web}
  overrides:
    - name: version
      type: Image
      value: |
        tag: "1.28"
---
# The same version for cluster-02, where it wins.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: catalog-canary
spec:
  priority: 700
  overridePolicy: ApplyNow
  clusterAffinity:
    matchLabels: {clusters.clusternet.io/cluster-name: cluster-02}
  feed: {apiVersion: apps/v1, kind: Deployment, namespace: catalog, name: web}
  overrides:
    - name: version
      type: Image
      value: |
        tag: "1.28"
