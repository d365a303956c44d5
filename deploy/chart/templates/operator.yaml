{{- $labels := merge (include "podmonitor.operatorLabels" . | fromYaml) .Values.labels }}
{{- $env := merge (deepCopy .Values.env) (include "podmonitor.operatorEnv" . | fromYaml) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podmonitor-operator
  namespace: {{ .Release.Namespace }}
  labels:
    {{- toYaml $labels | nindent 4 }}
  {{- with .Values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "podmonitor.operatorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml $labels | nindent 8 }}
      {{- with .Values.annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: podmonitor-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
      {{- end }}
      nodeSelector:
        {{- merge (deepCopy .Values.nodeSelector) (dict "kubernetes.io/os" "linux") | toYaml | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations:
      {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
      - name: operator
        image: {{ include "podmonitor.image" (list . "operator") }}
        imagePullPolicy: IfNotPresent
        args: [run]
        env:
        {{- range $name, $value := $env }}
        {{- if $value }}
        - name: {{ quote $name }}
          value: {{ quote $value }}
        {{- end }}
        {{- end }}
        {{- if not $env.PODMONITOR_NAMESPACE }}
        - name: PODMONITOR_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        {{- end }}
        {{- if not $env.PODMONITOR_IDENTITY }}
        - name: PODMONITOR_IDENTITY
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        {{- end }}
        ports:
        - name: http
          containerPort: {{ splitList ":" $env.PODMONITOR_LISTEN | last | int }}
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          readOnlyRootFilesystem: true
