apiVersion: v1
kind: Secret
metadata: {name: wide, namespace: default}
stringData: {key: hush-wide}
