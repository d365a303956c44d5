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
