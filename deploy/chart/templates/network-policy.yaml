{{- if .Values.networkPolicy.enabled }}
# Optional. The operator serves its probes and metrics, and calls only the API server. That has no labels to
# select and its address differs between clusters, so it is named by its usual ports. No DNS is needed.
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
