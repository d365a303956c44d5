# The agent, with the right to rescue annotated pods. Apply it in place of deploy/agent.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../agent
- rights.yaml
patches:
- target: {kind: DaemonSet, name: podmonitor-agent}
  patch: |-
    - {op: add, path: /spec/template/spec/containers/0/args, value: [--rescue]}
