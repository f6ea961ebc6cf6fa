{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: agent
    app.kubernetes.io/name: atoll
    apps.clusternet.io/installed-as: agent
  name: atoll-agent
  namespace: atoll-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: agent
      app.kubernetes.io/name: atoll
  strategy:
    type: Recreate
  template:
    metadata:
      annotations:
        apps.clusternet.io/bootstrap-sha256: {{ .Values.bootstrapKubeconfig | sha256sum | quote }}
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/name: atoll
    spec:
      containers:
      - args:
        - agent
        - --leader-elect
        - --identity=$(POD_NAME)
        - --health-addr=$(BIND_HOST):$(HEALTH_PORT)
        - --metrics-addr=$(BIND_HOST):$(METRICS_PORT)
        - {{ print "--name=" (required "set name to the cluster's name in the hub" .Values.name) | quote }}
        - --bootstrap-kubeconfig=$(BOOTSTRAP_KUBECONFIG)
        {{- if .Values.tunnel }}
        - --tunnel
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: BIND_HOST
        - name: HEALTH_PORT
          value: "8081"
        - name: METRICS_PORT
          value: "8080"
        - name: POD_NAME
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.name
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        - name: BOOTSTRAP_KUBECONFIG
          value: /etc/atoll/bootstrap/kubeconfig
        image: {{ .Values.image | quote }}
        livenessProbe:
          failureThreshold: 3
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 20
          timeoutSeconds: 5
        name: atoll
        ports:
        - containerPort: 8081
          name: health
          protocol: TCP
        - containerPort: 8080
          name: metrics
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: {{ .Values.memoryLimit | quote }}
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 150
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 2
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /tmp
          name: tmp
        - mountPath: /etc/atoll/bootstrap
          name: bootstrap
          readOnly: true
      enableServiceLinks: false
      {{- with .Values.imagePullSecret }}
      imagePullSecrets:
      - name: {{ quote . }}
      {{- end }}
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: atoll-agent
      terminationGracePeriodSeconds: 45
      volumes:
      - emptyDir:
          sizeLimit: 256Mi
        name: tmp
      - name: bootstrap
        secret:
          defaultMode: 288
          secretName: atoll-agent-bootstrap
