apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podmonitor-agent
  namespace: podmonitor-agent
  labels:
    app.kubernetes.io/name: podmonitor-agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: podmonitor-agent
  # With the default of 1, one node that is down would stop an upgrade of a large cluster.
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podmonitor-agent
    spec:
      serviceAccountName: podmonitor-agent
      enableServiceLinks: false
      # It is needed most when its node is short of memory.
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: agent
        image: localhost/podmonitor-agent:0.1.0
        imagePullPolicy: IfNotPresent
        env:
        - name: PODMONITOR_NODE
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        - name: PODMONITOR_ADDRESS
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: PODMONITOR_CGROUP_ROOT
          value: /host/cgroup
        - name: PODMONITOR_RING_SIZE
          value: 32Mi
        ports:
        - name: http
          containerPort: 8080
        # A restart loses the readings, and a node is slowest when they matter. So the agent has ten minutes to
        # start, and is restarted only after five minutes without an answer.
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 2
          timeoutSeconds: 10
          failureThreshold: 300
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 30
          timeoutSeconds: 20
          failureThreshold: 10
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 10
          timeoutSeconds: 10
          failureThreshold: 6
        # The limit is the ring, and 160Mi for the open files of 2,000 containers and the buffers of 500 streams.
        resources:
          requests:
            cpu: 10m
            memory: 24Mi
          limits:
            memory: 192Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          readOnlyRootFilesystem: true
        volumeMounts:
        - name: cgroup
          mountPath: /host/cgroup
          readOnly: true
          # On cgroup v1 each controller is a mount of its own, which readOnly alone leaves writable.
          recursiveReadOnly: IfPossible
      volumes:
      - name: cgroup
        hostPath:
          path: /sys/fs/cgroup
          type: Directory
