{{/* The objects of the generated files that match .glob, for this release, as a YAML map with the list `items`. */}}
{{- define "podmonitor.objects" -}}
items:
{{- range $path, $_ := .root.Files.Glob (print "generated/" .glob) }}
{{- $text := $.root.Files.Get $path | replace "podmonitor-system" $.root.Release.Namespace }}
{{- $text = replace "localhost/podmonitor-" (print $.root.Values.image.registry "/podmonitor-") $text }}
{{- range regexSplit "(?m)^---\\s*$" $text -1 }}
- {{ fromYaml . | toJson }}
{{- end }}
{{- end }}
{{- end }}
