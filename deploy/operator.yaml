# Generated from deploy/chart/templates/operator.yaml by `cargo xtask generate`.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podmonitor-operator
  namespace: podmonitor-system
  labels:
    app.kubernetes.io/name: podmonitor-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: podmonitor-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podmonitor-operator
    spec:
      serviceAccountName: podmonitor-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      containers:
      - name: operator
        image: localhost/podmonitor-operator:0.1.0
        imagePullPolicy: IfNotPresent
        args: [run]
        env:
        - name: "PODMONITOR_COLLECTOR_IMAGE"
          value: "localhost/podmonitor-collector:0.1.0"
        - name: "PODMONITOR_LISTEN"
          value: "0.0.0.0:8080"
        - name: PODMONITOR_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: PODMONITOR_IDENTITY
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        ports:
        - name: http
          containerPort: 8080
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 20Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          readOnlyRootFilesystem: true
