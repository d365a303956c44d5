{{- with .Values.watchKinds }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-operator-chart-kinds
  labels:
    lsalab.nthu/aggregate-to-operator: "true"
rules:
{{- range . }}
- apiGroups: [{{ quote .group }}]
  resources: [{{ quote .resource }}]
  verbs: [get, list, watch]
{{- end }}
{{- end }}
