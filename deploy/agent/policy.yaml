# Generated from deploy/chart/templates/agent-policy.yaml by `cargo xtask generate`.
---
# RBAC lets every agent make incidents anywhere. This holds each to those of its own node, which its token names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podmonitor-agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [lsalab.nthu]
      apiVersions: ["*"]
      resources: [podincidents]
      operations: [CREATE]
    - apiGroups: [lsalab.nthu]
      apiVersions: ["*"]
      resources: [podincidents/status]
      operations: [UPDATE]
  matchConditions:
  - name: by-an-agent
    expression: request.userInfo.username == 'system:serviceaccount:podmonitor-agent:podmonitor-agent'
  validations:
  - message: an agent may make incidents only for its own node, which its token must name
    expression: >-
      request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.spec.nodeName]
  # Metadata is outside the schema's limit on size, and a finalizer would keep an incident from being pruned.
  - message: an agent's incident has no owner and no finalizer, and few labels and annotations
    expression: >-
      request.operation == 'UPDATE' ||
      !has(object.metadata.ownerReferences) && !has(object.metadata.finalizers) &&
      size(object.metadata.?labels.orValue({})) <= 16 && size(object.metadata.?annotations.orValue({})) <= 8 &&
      object.metadata.?annotations.orValue({}).all(key, size(object.metadata.annotations[key]) <= 512)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podmonitor-agent
spec:
  policyName: podmonitor-agent
  validationActions: [Deny]
