apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../crds
- ../rbac
- operator.yaml
- policy.yaml
# Uninstalling selects by this label, and so leaves the CRDs, the namespace and what running collectors need.
patches:
- target:
    name: podmonitor-operator.*
  patch: |
    kind: Any
    metadata:
      name: any
      labels:
        app.kubernetes.io/name: podmonitor-operator
