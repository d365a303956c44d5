{{- /* The CRDs are templates, since Helm never upgrades those of a crds folder. */}}
{{- range (include "podmonitor.objects" (dict "root" . "glob" "{crds,rbac}/*") | fromYaml).items }}
{{- if and $.Values.keepMonitors (not (hasPrefix "podmonitor-operator" .metadata.name)) }}
{{- $_ := merge .metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
