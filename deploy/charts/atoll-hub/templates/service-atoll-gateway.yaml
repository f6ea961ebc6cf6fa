{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: hub
    app.kubernetes.io/name: atoll
    apps.clusternet.io/installed-as: hub
  name: atoll-gateway
  namespace: atoll-system
spec:
  ports:
  - name: https
    port: 8443
    protocol: TCP
    targetPort: gateway
  selector:
    app.kubernetes.io/component: hub
    app.kubernetes.io/name: atoll
