# One set of values for the chart hello, which comes out differently in each cluster.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: hello
spec:
  overridePolicy: ApplyNow
  feed: {apiVersion: apps.clusternet.io/v1alpha1, kind: HelmChart, name: hello}
  overrides:
    - name: greeting
      type: Helm
      substitute: true
      value: |
        greeting: hello from ${cluster.name}
