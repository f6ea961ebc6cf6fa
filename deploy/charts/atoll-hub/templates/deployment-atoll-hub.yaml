{{- /* Generated from internal/manifests by 'go generate ./internal/manifests'. Do not edit. */ -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: hub
    app.kubernetes.io/name: atoll
    apps.clusternet.io/installed-as: hub
  name: atoll-hub
  namespace: atoll-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: hub
      app.kubernetes.io/name: atoll
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/component: hub
        app.kubernetes.io/name: atoll
    spec:
      containers:
      - args:
        - hub
        - --leader-elect
        - --identity=$(POD_NAME)
        - --health-addr=$(BIND_HOST):$(HEALTH_PORT)
        - --metrics-addr=$(BIND_HOST):$(METRICS_PORT)
        - --gateway-addr=$(BIND_HOST):$(GATEWAY_PORT)
        - --gateway-peer-addr=[$(POD_IP)]:$(GATEWAY_PORT)
        {{- with .Values.gatewayURL }}
        - {{ print "--gateway-url=" . | quote }}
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
        - name: GATEWAY_PORT
          value: "8443"
        - name: POD_IP
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: status.podIP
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
        - containerPort: 8443
          name: gateway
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
            cpu: 100m
            memory: 256Mi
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
      serviceAccountName: atoll-hub
      terminationGracePeriodSeconds: 45
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: hub
            app.kubernetes.io/name: atoll
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: hub
            app.kubernetes.io/name: atoll
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir:
          sizeLimit: 256Mi
        name: tmp
