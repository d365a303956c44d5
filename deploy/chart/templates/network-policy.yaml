{{- if .Values.networkPolicy.enabled }}
{{- $policy := (include "podmonitor.objects" (dict "root" . "glob" "deploy/network-policy.yaml") | fromYaml).items | first }}
{{- range $direction, $rules := pick .Values.networkPolicy "ingress" "egress" }}
{{- if $rules }}{{ $_ := set $policy.spec $direction $rules }}{{ end }}
{{- end }}
{{ toYaml $policy }}
{{- end }}
