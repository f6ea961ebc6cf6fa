apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata: {name: login, namespace: clusternet-cluster-01}
spec:
  overridePolicy: ApplyLater
  feed: {apiVersion: v1, kind: Secret, namespace: default, name: login}
  overrides:
    - {name: rotate, type: MergePatch, value: '{"stringData": {"password": "hush-later"}}'}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Localization
metadata: {name: db, namespace: clusternet-cluster-01}
spec:
  overridePolicy: ApplyLater
  feed: {apiVersion: apps.clusternet.io/v1alpha1, kind: HelmChart, namespace: default, name: db}
  overrides:
    - {name: values, type: Helm, value: '{"password": "hush-next", "credentials": {"pin": "hush-pin"}}'}
