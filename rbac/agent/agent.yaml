# Generated from deploy/chart/templates/agent-rbac.yaml by `cargo xtask generate`.
---
# Collectors look for the agent in this namespace, whichever the release is in.
apiVersion: v1
kind: Namespace
metadata:
  name: podmonitor-agent
  labels:
    # No stricter level allows a host path. The agent meets `restricted` in all else.
    pod-security.kubernetes.io/enforce: privileged
---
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
# Bind this to the account of a Prometheus that scrapes the agents, with a ClusterRoleBinding. It must send a
# projected token whose audience is podmonitor-agent: see docs/install.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-agent-metrics
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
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
---
# A collector lists the agents to find the one on its target's node. Each namespace has its own collector account,
# so this is given to all service accounts.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmonitor-agent-discovery
  namespace: podmonitor-agent
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
---
# For `kubectl pm top`. It shows every pod of every node, so it is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podmonitor-live
  namespace: podmonitor-agent
rules:
- apiGroups: [""]
  resources: [pods/portforward]
  verbs: [get, create]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podmonitor-agent-discovery
  namespace: podmonitor-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podmonitor-agent-discovery
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: system:serviceaccounts
