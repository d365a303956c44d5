# Lets the operator read another operator's resource, so that `--watch-kind example.com/v1/Database` works.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-databases
  labels:
    lsalab.nthu/aggregate-to-operator: "true"
rules:
- apiGroups: [example.com]
  resources: [databases]
  verbs: [get, list, watch]
