# One label on everything that the hub distributes, from any Subscription.
apiVersion: apps.clusternet.io/v1alpha1
kind: Globalization
metadata:
  name: deployed-by
spec:
  overridePolicy: ApplyNow
  feed:
    kind: "*"
  overrides:
    - name: label
      type: MergePatch
      value: |
        metadata:
          labels:
            example.com/deployed-by: platform
