# Generated from api/ by `cargo xtask generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- podmonitors.lsalab.nthu.yaml
- podmonitorsets.lsalab.nthu.yaml
