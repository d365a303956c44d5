{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: podmonitor-operator
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    matchLabels:
      {{- include "podmonitor.operatorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
  {{- with .Values.networkPolicy.ingress }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  - ports:
    - port: http
  {{- end }}
  egress:
  {{- with .Values.networkPolicy.egress }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  - ports:
    - port: 443
    - port: 6443
    - port: 8443
  {{- end }}
{{- end }}
