{{/* The image of one program: include "podmonitor.image" (list . "operator") */}}
{{- define "podmonitor.image" -}}
{{- $root := first . -}}
{{ $root.Values.image.registry }}/podmonitor-{{ last . }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}
{{- end }}

{{/* Selects the operator's pods, and marks each object that only the operator needs. Uninstalling with kubectl selects by it. */}}
{{- define "podmonitor.operatorLabels" -}}
app.kubernetes.io/name: podmonitor-operator
{{- end }}

{{/* The annotations of an object that monitors still need after `helm uninstall`. */}}
{{- define "podmonitor.keep" -}}
{{- if .Values.keepMonitors -}}
annotations:
  helm.sh/resource-policy: keep
{{- end }}
{{- end }}

{{/* The operator's flags as a map of environment variables. Those in .Values.env win. */}}
{{- define "podmonitor.operatorEnv" -}}
PODMONITOR_COLLECTOR_IMAGE: {{ include "podmonitor.image" (list . "collector") }}
PODMONITOR_LISTEN: 0.0.0.0:8080
{{- with .Values.collector.pullSecrets }}
PODMONITOR_COLLECTOR_PULL_SECRETS: {{ join "," . | quote }}
{{- end }}
{{- with .Values.collector.defaults }}
PODMONITOR_COLLECTOR_DEFAULTS: {{ toJson . | quote }}
{{- end }}
{{- with .Values.collector.labels }}
PODMONITOR_COLLECTOR_LABELS: {{ toJson . | quote }}
{{- end }}
{{- with .Values.collector.annotations }}
PODMONITOR_COLLECTOR_ANNOTATIONS: {{ toJson . | quote }}
{{- end }}
{{- with .Values.collector.storageSize }}
PODMONITOR_DEFAULT_STORAGE_SIZE: {{ quote . }}
{{- end }}
{{- with .Values.watchKinds }}
PODMONITOR_WATCH_KINDS: {{ range $index, $_ := . }}{{ if $index }},{{ end }}{{ .group }}/{{ .version }}/{{ .kind }}{{ end }}
{{- end }}
{{- end }}

{{/* The mebibytes in a size such as 32Mi or 1Gi, and nothing for a size that is written in another way. */}}
{{- define "podmonitor.mebibytes" -}}
{{- if regexMatch "^[0-9]+[MG]i$" (toString .) -}}
{{ mul (regexFind "[0-9]+" . | atoi) (hasSuffix "Gi" . | ternary 1024 1) }}
{{- end }}
{{- end }}
