# Everything that starts with hush must stay off the page, and all markup must stay text.
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: default}
stringData: {password: hush-template, user: hush-user}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: notes, namespace: default}
data: {note: <i id="injected">old</i>}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "it's <b id=injected> $HOME"}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: HelmChart
metadata: {name: db, namespace: default}
spec: {repo: "local://", chart: shop, targetNamespace: default}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata: {name: vault, namespace: default}
spec:
  subscribers:
    - clusterAffinity:
        matchExpressions: [{key: region, operator: In, values: [eu, us]}]
  feeds:
    - {apiVersion: v1, kind: Secret, namespace: default, name: login}
    - {apiVersion: v1, kind: ConfigMap, namespace: default, name: notes}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: "it's <b id=injected> $HOME"}
    - {apiVersion: apps.clusternet.io/v1alpha1, kind: HelmChart, namespace: default, name: db}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata: {name: login}
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: v1, kind: Secret, namespace: default, name: login}
  overrides:
    - {name: rotate, type: MergePatch, value: '{"stringData": {"password": "hush-override"}}'}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata: {name: notes}
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: v1, kind: ConfigMap, namespace: default, name: notes}
  overrides:
    - {name: markup, type: MergePatch, value: '{"data": {"note": "<img id=injected src=x> \u202e"}}'}
---
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata: {name: db}
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: apps.clusternet.io/v1alpha1, kind: HelmChart, namespace: default, name: db}
  overrides:
    - {name: values, type: Helm, value: '{"password": "hush-helm", "image": "shop:2", "settings": {"mode": "hush-mode"}}'}
