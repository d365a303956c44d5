apiVersion: v1
kind: ServiceAccount
metadata:
  name: podmonitor-agent
  namespace: podmonitor-agent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-agent
rules:
# It watches only its own node's pods, but RBAC cannot hold it to those.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
# After a death it reads the kubelet's Events, finds the pod's workload, and sees whether the namespace has opted out.
- apiGroups: [""]
  resources: [events]
  verbs: [list, create]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
- apiGroups: [lsalab.nthu]
  resources: [podincidents]
  verbs: [list, create]
- apiGroups: [lsalab.nthu]
  resources: [podincidents/status]
  verbs: [patch]
- apiGroups: [lsalab.nthu]
  resources: [usageprofiles]
  verbs: [get, list, create, update]
# It asks who sent a token, and whether that account may read what it asks for.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podmonitor-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podmonitor-agent
subjects:
- kind: ServiceAccount
  name: podmonitor-agent
  namespace: podmonitor-agent
