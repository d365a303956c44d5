# Generated from deploy/chart/templates/collector-rbac.yaml by `cargo xtask generate`.
---
# The collector reads. It cannot write pods, because it has no need to.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmonitor-collector
  namespace: podmonitor-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-collector
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [get, list]
- apiGroups: [lsalab.nthu]
  resources: [podmonitors]
  verbs: [get, list, watch]
- apiGroups: [lsalab.nthu]
  resources: [podmonitors/status]
  verbs: [patch]
# It lists a pod's Events after a container has ended, to learn whether the kubelet killed it.
- apiGroups: [""]
  resources: [events]
  verbs: [create, list]
---
# Only this account may also read in every namespace, for monitors that set podNamespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-collector-targets
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podmonitor-collector-targets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podmonitor-collector-targets
subjects:
- kind: ServiceAccount
  name: podmonitor-collector
  namespace: podmonitor-system
---
# In any other namespace the operator makes an account of this name, and such a RoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmonitor-collector
  namespace: podmonitor-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podmonitor-collector
subjects:
- kind: ServiceAccount
  name: podmonitor-collector
  namespace: podmonitor-system
