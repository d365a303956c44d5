# Generated from deploy/chart/templates/network-policy.yaml by `cargo xtask generate`.
---
# Optional. The operator serves its probes and metrics, and calls only the API server. That has no labels to
# select and its address differs between clusters, so it is named by its usual ports. No DNS is needed.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: podmonitor-operator
  namespace: podmonitor-system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: podmonitor-operator
  policyTypes: [Ingress, Egress]
  ingress:
  - ports:
    - port: http
  egress:
  - ports:
    - port: 443
    - port: 6443
    - port: 8443
