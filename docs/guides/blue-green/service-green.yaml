apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: payments
spec:
  selector: {app: web, track: green}
  ports:
    - port: 80
