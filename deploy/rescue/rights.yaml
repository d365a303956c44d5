# Generated from deploy/chart/templates/agent-rescue.yaml by `cargo xtask generate`.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podmonitor-agent-rescue
rules:
- apiGroups: [""]
  resources: [pods/resize]
  verbs: [patch]
# It leaves a pod alone that one of these updates.
- apiGroups: [autoscaling.k8s.io]
  resources: [verticalpodautoscalers]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podmonitor-agent-rescue
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podmonitor-agent-rescue
subjects:
- kind: ServiceAccount
  name: podmonitor-agent
  namespace: podmonitor-agent
---
# RBAC lets every agent resize every pod. This holds each to the memory of its own node's annotated pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podmonitor-agent-rescue
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: ["*"]
      resources: [pods/resize]
      operations: ["*"]
  matchConditions:
  - name: by-an-agent
    expression: request.userInfo.username == 'system:serviceaccount:podmonitor-agent:podmonitor-agent'
  variables:
  # Each part is a size, or a container's name and a size.
  - name: ceilings
    expression: >-
      oldObject.metadata.?annotations[?'lsalab.nthu/max-memory'].orValue('').split(',').map(part, part.split('=').map(word, word.trim()))
  - name: statuses
    expression: dyn(oldObject.status.?containerStatuses.orValue([]) + oldObject.status.?initContainerStatuses.orValue([]))
  # Each container as it is, and as it is to be. Only those that differ.
  - name: changes
    expression: >-
      dyn(oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(old, {'old': old,
        'new': dyn(object.spec.containers + object.spec.?initContainers.orValue([])).filter(new, new.name == old.name)[0]})
      .filter(it, it.old.?resources != it.new.?resources || it.old.?resizePolicy != it.new.?resizePolicy)
  validations:
  - message: an agent may resize only the pods of its own node, which its token must name
    expression: >-
      request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [oldObject.spec.?nodeName.orValue('')]
  - message: an agent may resize only a pod with the annotation lsalab.nthu/max-memory
    expression: oldObject.metadata.?annotations[?'lsalab.nthu/max-memory'].hasValue()
  - message: an agent may not change a pod's spec.resources
    expression: dyn(object.spec).?resources == dyn(oldObject.spec).?resources
  - message: an agent may not change a resizePolicy, or resize a container that would be restarted for it
    expression: >-
      variables.changes.all(it, it.old.?resizePolicy == it.new.?resizePolicy &&
        !it.old.?resizePolicy.orValue([]).exists(policy, policy.resourceName == 'memory' && policy.restartPolicy == 'RestartContainer'))
  - message: an agent may change only memory
    expression: >-
      variables.changes.all(it, ['requests', 'limits'].all(list,
        [[it.old, it.new], [it.new, it.old]].all(pair, pair[0].resources[?list].orValue({}).all(name,
          name == 'memory' || pair[0].resources[?list][?name] == pair[1].resources[?list][?name]))))
  - message: an agent may not set memory below what is in force
    expression: >-
      variables.changes.all(it, variables.statuses.exists(status, status.name == it.old.name &&
        status.?resources.?limits.?memory.hasValue() && ['requests', 'limits'].all(list,
          !quantity(it.new.resources[?list].?memory.orValue('0')).isLessThan(quantity(status.resources[?list].?memory.orValue('0'))))))
  - message: an agent may not set memory above the container's ceiling
    expression: >-
      variables.changes.all(it, variables.ceilings.exists(part,
        (size(part) == 1 && size(variables.ceilings) == 1 || size(part) == 2 && part[0] == it.old.name) &&
        isQuantity(part[size(part) - 1]) &&
        !quantity(it.new.resources.?limits.?memory.orValue('1Ei')).isGreaterThan(quantity(part[size(part) - 1]))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podmonitor-agent-rescue
spec:
  policyName: podmonitor-agent-rescue
  validationActions: [Deny]
