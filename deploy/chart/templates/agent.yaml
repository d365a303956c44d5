{{- if (.Values.agent).enabled }}
{{- $agent := .Values.agent }}
{{- $labels := merge (dict "app.kubernetes.io/name" "podmonitor-agent") $agent.labels }}
{{- $processes := ne (toString $agent.processes) "false" }}
{{- $limit := include "podmonitor.mebibytes" (dig "limits" "memory" "" ($agent.resources | default dict)) | int }}
{{- if and $limit (lt $limit (add 32 (include "podmonitor.mebibytes" $agent.ringSize))) }}
{{- fail "agent.resources.limits.memory must be at least 32Mi more than agent.ringSize; raise the limit" }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podmonitor-agent
  namespace: podmonitor-agent
  labels:
    {{- toYaml $labels | nindent 4 }}
  {{- with $agent.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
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
        {{- toYaml $labels | nindent 8 }}
      {{- with $agent.annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: podmonitor-agent
      enableServiceLinks: false
      {{- with $agent.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") $agent.nodeSelector | toYaml | nindent 8 }}
      {{- with $agent.tolerations }}
      tolerations:
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- with $agent.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        # In /proc, a user can read the variables and the files of its own processes. So this one is used for nothing else.
        runAsUser: 58213
        runAsGroup: 58213
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: agent
        image: {{ include "podmonitor.image" (list . "agent") }}
        imagePullPolicy: IfNotPresent
        {{- if $agent.rescue }}
        args: [--rescue]
        {{- end }}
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
        {{- if $processes }}
        - name: PODMONITOR_PROC_ROOT
          value: /host/proc
        {{- end }}
        - name: PODMONITOR_RING_SIZE
          value: {{ required "agent.ringSize is missing; upgrade with --reset-then-reuse-values in place of --reuse-values" $agent.ringSize }}
        {{- range $name, $value := $agent.env }}
        - name: {{ quote $name }}
          value: {{ quote $value }}
        {{- end }}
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
          {{- toYaml $agent.resources | nindent 10 }}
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
        {{- if $processes }}
        - name: proc
          mountPath: /host/proc
          readOnly: true
          recursiveReadOnly: IfPossible
        {{- end }}
      volumes:
      - name: cgroup
        hostPath:
          path: /sys/fs/cgroup
          type: Directory
      {{- if $processes }}
      - name: proc
        hostPath:
          path: /proc
          type: Directory
      {{- end }}
{{- with $agent.priorityClassName }}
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
      values: [{{ quote . }}]
{{- end }}
{{- end }}
