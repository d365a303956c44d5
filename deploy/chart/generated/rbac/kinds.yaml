# Copied from rbac/kinds.yaml by `cargo xtask generate`. Do not edit.
# Read rights for other operators' resources: those between a pod and a set's targetRef, and those named by
# --watch-kind. Add them in a ClusterRole with this label; samples/database-kind.yaml is one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-operator-kinds
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      lsalab.nthu/aggregate-to-operator: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podmonitor-operator-kinds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podmonitor-operator-kinds
subjects:
- kind: ServiceAccount
  name: podmonitor-operator
  namespace: podmonitor-system
