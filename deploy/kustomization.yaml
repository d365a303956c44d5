apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../crds
- ../rbac
- operator.yaml
- policy.yaml
# Name your registry in newName, and only there.
images:
- name: localhost/podmonitor-operator
  newName: localhost/podmonitor-operator
# The collectors' image is in the same registry, and the admission policy allows its repository.
replacements:
- source:
    kind: Deployment
    fieldPath: spec.template.spec.containers.0.image
    options: {delimiter: /podmonitor-operator}
  targets:
  - select: {kind: Deployment}
    fieldPaths: ["spec.template.spec.containers.0.env.[name=PODMONITOR_COLLECTOR_IMAGE].value"]
    options: {delimiter: /podmonitor-collector}
- source:
    kind: Deployment
    fieldPath: spec.template.spec.containers.0.env.[name=PODMONITOR_COLLECTOR_IMAGE].value
  targets:
  - select: {kind: ValidatingAdmissionPolicy}
    fieldPaths: ["spec.variables.[name=image].expression"]
    options: {delimiter: "'", index: 1}
