{{- /* deploy/operator.yaml, with the values laid over it. */}}
{{- $deployment := (include "podmonitor.objects" (dict "root" . "glob" "deploy/operator.yaml") | fromYaml).items | first }}
{{- $pod := $deployment.spec.template }}
{{- $container := first $pod.spec.containers }}
{{- $image := printf "%s/podmonitor-%%s:%s" .Values.image.registry (.Values.image.tag | default .Chart.AppVersion) }}

{{- $_ := set $deployment.spec "replicas" .Values.replicas }}
{{- range list $deployment $pod }}
{{- $_ := merge .metadata (pick $.Values "labels" "annotations" | deepCopy) }}
{{- end }}
{{- $_ := merge $pod.spec (pick .Values "nodeSelector" "tolerations") }}
{{- range .Values.image.pullSecrets }}
{{- $_ := set $pod.spec "imagePullSecrets" (append ($pod.spec.imagePullSecrets | default list) (dict "name" .)) }}
{{- end }}
{{- $_ := set $container "image" (printf $image "operator") }}
{{- with .Values.env.PODMONITOR_LISTEN }}
{{- $_ := set (first $container.ports) "containerPort" (splitList ":" . | last | int) }}
{{- end }}
{{- $_ := mergeOverwrite $container.resources .Values.resources }}

{{- $kinds := list }}
{{- range .Values.watchKinds }}{{ $kinds = append $kinds (printf "%s/%s/%s" .group .version .kind) }}{{ end }}
{{- $collector := .Values.collector }}
{{- $flags := merge (deepCopy .Values.env) (dict
  "PODMONITOR_COLLECTOR_IMAGE" (printf $image "collector")
  "PODMONITOR_COLLECTOR_PULL_SECRETS" (join "," $collector.pullSecrets)
  "PODMONITOR_COLLECTOR_DEFAULTS" (toJson $collector.defaults)
  "PODMONITOR_COLLECTOR_LABELS" (toJson $collector.labels)
  "PODMONITOR_COLLECTOR_ANNOTATIONS" (toJson $collector.annotations)
  "PODMONITOR_DEFAULT_STORAGE_SIZE" $collector.storageSize
  "PODMONITOR_WATCH_KINDS" (join "," $kinds)) }}
{{- $env := list }}
{{- range $container.env }}
{{- if not (get $flags .name) }}{{ $env = append $env . }}{{ end }}
{{- end }}
{{- range $name, $value := $flags }}
{{- if not (has $value (list "" "{}")) }}{{ $env = append $env (dict "name" $name "value" $value) }}{{ end }}
{{- end }}
{{- $_ := set $container "env" $env }}
{{ toYaml $deployment }}
