# Generated from deploy/chart/templates/operator-rbac.yaml by `cargo xtask generate`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmonitor-operator
  namespace: podmonitor-system
  labels:
    app.kubernetes.io/name: podmonitor-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-operator
  labels:
    app.kubernetes.io/name: podmonitor-operator
rules:
- apiGroups: [lsalab.nthu]
  resources: [podmonitors, podmonitorsets]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [lsalab.nthu]
  resources: [podmonitors/status, podmonitorsets/status]
  verbs: [patch]
# There are no finalizers. Some clusters ask for this right before they allow blockOwnerDeletion.
- apiGroups: [lsalab.nthu]
  resources: [podmonitors/finalizers, podmonitorsets/finalizers]
  verbs: [update]
- apiGroups: [lsalab.nthu]
  resources: [podincidents, usageprofiles]
  verbs: [list, watch, delete]
# Giving a claim an owner takes the right to delete it.
- apiGroups: [""]
  resources: [pods, persistentvolumeclaims]
  verbs: [get, list, watch, create, patch, delete]
# It makes no claim unasked where a quota limits them.
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [list]
# RBAC cannot hold create to a name.
- apiGroups: [""]
  resources: [serviceaccounts, events]
  verbs: [create]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [podmonitor-collector]
  verbs: [get, list, watch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  verbs: [create]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  resourceNames: [podmonitor-collector]
  verbs: [get, list, watch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [podmonitor-collector]
  verbs: [bind]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets, daemonsets]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [get, list, watch]
---
# Read rights for other operators' resources: those between a pod and a set's targetRef, and those named by
# --watch-kind. Add them with the chart's watchKinds, or in a ClusterRole with this label, as samples/database-kind.yaml does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-operator-kinds
  labels:
    app.kubernetes.io/name: podmonitor-operator
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      lsalab.nthu/aggregate-to-operator: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podmonitor-operator
  labels:
    app.kubernetes.io/name: podmonitor-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podmonitor-operator
subjects:
- kind: ServiceAccount
  name: podmonitor-operator
  namespace: podmonitor-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podmonitor-operator-kinds
  labels:
    app.kubernetes.io/name: podmonitor-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podmonitor-operator-kinds
subjects:
- kind: ServiceAccount
  name: podmonitor-operator
  namespace: podmonitor-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmonitor-operator
  namespace: podmonitor-system
  labels:
    app.kubernetes.io/name: podmonitor-operator
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podmonitor-operator]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmonitor-operator
  namespace: podmonitor-system
  labels:
    app.kubernetes.io/name: podmonitor-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podmonitor-operator
subjects:
- kind: ServiceAccount
  name: podmonitor-operator
  namespace: podmonitor-system
