{{- if .Values.admissionPolicy.enabled }}
{{- range (include "podmonitor.objects" (dict "root" . "glob" "deploy/policy.yaml") | fromYaml).items }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
