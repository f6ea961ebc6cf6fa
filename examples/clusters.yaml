# Stand-ins for previews without a hub. On a hub, 'atoll join' creates these objects.
apiVersion: clusters.clusternet.io/v1beta1
kind: ManagedCluster
metadata:
  name: cluster-01
  namespace: clusternet-cluster-01
  labels:
    region: eu
spec:
  syncMode: Push
---
apiVersion: clusters.clusternet.io/v1beta1
kind: ManagedCluster
metadata:
  name: cluster-02
  namespace: clusternet-cluster-02
  labels:
    region: us
spec:
  syncMode: Push
---
apiVersion: clusters.clusternet.io/v1beta1
kind: ManagedCluster
metadata:
  name: cluster-03
  namespace: clusternet-cluster-03
  labels:
    region: us
spec:
  syncMode: Push
