# GKE admits a critical priority class outside kube-system only where a quota covers it. This one limits nothing.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: podmonitor-agent
  namespace: podmonitor-agent
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values: [system-node-critical]
