# Generated from deploy/chart/templates/users-rbac.yaml by `cargo xtask generate`.
---
# Whoever may view or edit a namespace may do the same with its monitors. Only the agent makes incidents and profiles.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [lsalab.nthu]
  resources: [podmonitors, podmonitors/status, podmonitorsets, podmonitorsets/status, podincidents, usageprofiles]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [lsalab.nthu]
  resources: [podmonitors, podmonitorsets]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: [lsalab.nthu]
  resources: [podincidents, usageprofiles]
  verbs: [get, list, watch, delete, deletecollection]
