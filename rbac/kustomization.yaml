apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- 0-namespace.yaml
- collector.yaml
- kinds.yaml
- operator.yaml
- users.yaml
