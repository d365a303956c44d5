# Generated from deploy/chart/templates/agent.yaml by `cargo xtask generate`.
---
# GKE admits a critical priority class outside kube-system only where a quota covers it. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: podmonitor-agent
  namespace: podmonitor-agent
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: ["system-node-critical"]
---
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
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      securityContext:
        runAsNonRoot: true
        # In /proc, a user can read the variables and the files of its own processes. So this one is used for nothing else.
        runAsUser: 58213
        runAsGroup: 58213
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
        - name: PODMONITOR_PROC_ROOT
          value: /host/proc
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
        resources:
          limits:
            memory: 192Mi
          requests:
            cpu: 10m
            memory: 24Mi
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
        - name: proc
          mountPath: /host/proc
          readOnly: true
          recursiveReadOnly: IfPossible
      volumes:
      - name: cgroup
        hostPath:
          path: /sys/fs/cgroup
          type: Directory
      - name: proc
        hostPath:
          path: /proc
          type: Directory
