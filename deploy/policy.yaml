# Generated from deploy/chart/templates/policy.yaml by `cargo xtask generate`.
---
# The right to create pods is close to root, and RBAC cannot narrow it. This holds the operator's account to
# what the operator does. It sees a pod after defaulting and mutation. docs/security.md says what it leaves open.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podmonitor-operator
  labels:
    app.kubernetes.io/name: podmonitor-operator
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods, persistentvolumeclaims, serviceaccounts]
      operations: [CREATE, UPDATE, DELETE]
    - apiGroups: [rbac.authorization.k8s.io]
      apiVersions: [v1]
      resources: [rolebindings]
      operations: [CREATE, UPDATE, DELETE]
    # Not their status, which the operator writes for everyone's.
    - apiGroups: [lsalab.nthu]
      apiVersions: ["*"]
      resources: [podmonitors, podmonitorsets]
      operations: [CREATE, UPDATE, DELETE]
  matchConditions:
  - name: by-the-operator
    expression: request.userInfo.username == 'system:serviceaccount:podmonitor-system:podmonitor-operator'
  variables:
  - name: image
    expression: >-
      'localhost/podmonitor-collector:0.1.0'
  # What your own webhooks may add to a collector: repositories, and the names of variables and of volumes.
  - name: moreRepositories
    expression: >-
      []
  - name: moreVariables
    expression: >-
      []
  - name: moreVolumes
    expression: >-
      []
  - name: repository
    expression: variables.image.find('^([^@]*/)?[^:@/]*')
  - name: creates
    expression: >-
      request.operation == 'CREATE' ? request.resource.resource : ''
  - name: writesPod
    expression: request.resource.resource == 'pods' && request.operation != 'DELETE'
  # Untyped, so that its fields can be listed. A field that a later Kubernetes adds is refused until it is named.
  - name: spec
    expression: dyn(object).spec
  - name: container
    expression: variables.spec.containers[0]
  - name: oldImage
    expression: >-
      request.operation == 'UPDATE' ? dyn(oldObject).spec.containers[0].image : ''
  - name: trial
    expression: object.metadata.?annotations[?'lsalab.nthu/upgrade'].orValue('')
  - name: oldTrial
    expression: >-
      request.operation == 'UPDATE' ? oldObject.metadata.?annotations[?'lsalab.nthu/upgrade'].orValue('') : ''
  validations:
  - message: the operator may make, change or delete only what has the label app.kubernetes.io/managed-by=podmonitor-operator
    expression: >-
      [dyn(object), dyn(oldObject)].all(o, o == null ||
        o.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'podmonitor-operator')
  - message: a collector pod has one container, named collector
    expression: >-
      !variables.writesPod ||
      size(variables.spec.containers) == 1 && variables.container.name == 'collector' &&
      !has(variables.spec.initContainers)
  # An upgrade that fails puts back the image that its annotation names, which may be of an earlier repository.
  - messageExpression: >-
      "a collector's image must be of the repository " + variables.repository + ", or of one in moreRepositories, and not " +
      variables.container.image
    expression: >-
      !variables.writesPod ||
      [variables.container.image.find('^([^@]*/)?[^:@/]*')].all(repository,
        repository == variables.repository || repository in variables.moreRepositories) ||
      variables.container.image == variables.oldImage ||
      variables.oldTrial.startsWith('{"previousImage":"' + variables.container.image + '",')
  - message: the annotation lsalab.nthu/upgrade must name the image that the pod had
    expression: >-
      !variables.writesPod || variables.trial in ['', variables.oldTrial] ||
      variables.trial.startsWith('{"previousImage":"' + variables.oldImage + '",')
  - message: a collector runs under the account podmonitor-collector
    expression: variables.creates != 'pods' || variables.spec.serviceAccountName == 'podmonitor-collector'
  - message: a collector pod has no host access, and no other field that the operator does not set
    expression: >-
      variables.creates != 'pods' ||
      variables.spec.all(field, field in [
        'affinity', 'automountServiceAccountToken', 'containers', 'dnsConfig', 'dnsPolicy', 'enableServiceLinks',
        'imagePullSecrets', 'nodeSelector', 'overhead', 'preemptionPolicy', 'priority', 'priorityClassName',
        'restartPolicy', 'runtimeClassName', 'schedulerName', 'schedulingGates', 'securityContext',
        'serviceAccount', 'serviceAccountName', 'terminationGracePeriodSeconds', 'tolerations',
        'topologySpreadConstraints', 'volumes']) &&
      variables.spec.?enableServiceLinks.orValue(true) == false &&
      !variables.spec.?dnsConfig.?nameservers.hasValue()
  - message: a collector has no command, probe, hook, port or envFrom, and no other field that the operator does not set
    expression: >-
      variables.creates != 'pods' ||
      variables.container.all(field, field in [
        'args', 'env', 'image', 'imagePullPolicy', 'name', 'resizePolicy', 'resources', 'securityContext',
        'terminationMessagePath', 'terminationMessagePolicy', 'volumeMounts']) &&
      variables.container.terminationMessagePath == '/dev/termination-log'
  - message: a collector's arguments are --pod, --namespace, --monitor, --monitor-uid and --data-dir=/data
    expression: >-
      variables.creates != 'pods' ||
      variables.container.?args.orValue([]).map(arg, arg.split('=')[0]) ==
        ['--pod', '--namespace', '--monitor', '--monitor-uid', '--data-dir'] &&
      variables.container.args.all(arg, arg.contains('=')) && variables.container.args[4] == '--data-dir=/data'
  # The collector reads no DD_ or OTEL_ variable, and checks the API server's certificate wherever it is sent.
  - message: a collector's environment holds only its own two variables, the harmless ones of known webhooks, and moreVariables
    expression: >-
      variables.creates != 'pods' ||
      variables.container.?env.orValue([]).all(variable,
        variable.name == 'PODMONITOR_POD_UID' && variable.?valueFrom.?fieldRef.?fieldPath.orValue('') == 'metadata.uid' ||
        variable.name == 'PODMONITOR_EPHEMERAL_LIMIT' && variable.?valueFrom.?resourceFieldRef.hasValue() ||
        variable.name.matches('^((?i:(https?|no)_proxy)|KUBERNETES_(SERVICE|PORT).*|DD_.+|OTEL_.+|TZ)$') &&
          variable.?valueFrom.orValue({}).all(source, source in ['fieldRef', 'resourceFieldRef']) ||
        variable.name in variables.moreVariables)
  # OpenShift adds a user, a group and an SELinux level.
  - message: a collector runs unprivileged, not as root, with no capabilities and a read-only root
    expression: >-
      variables.creates != 'pods' ||
      variables.spec.securityContext.all(field, field in [
        'fsGroup', 'fsGroupChangePolicy', 'runAsNonRoot', 'seLinuxOptions', 'seccompProfile']) &&
      variables.spec.securityContext.?runAsNonRoot.orValue(false) &&
      variables.spec.securityContext.?seccompProfile.?type.orValue('') == 'RuntimeDefault' &&
      variables.spec.securityContext.?seLinuxOptions.orValue({}).all(field, field == 'level') &&
      has(variables.container.securityContext) &&
      variables.container.securityContext.all(field, field in [
        'allowPrivilegeEscalation', 'capabilities', 'readOnlyRootFilesystem', 'runAsUser']) &&
      !variables.container.securityContext.?allowPrivilegeEscalation.orValue(true) &&
      variables.container.securityContext.?readOnlyRootFilesystem.orValue(false) &&
      'ALL' in variables.container.securityContext.?capabilities.?drop.orValue([]) &&
      !has(variables.container.securityContext.capabilities.add) &&
      !object.metadata.?annotations.orValue({}).exists(key, key.startsWith('container.apparmor.'))
  - message: a collector's volumes are an emptyDir or a claim, the backup keys of Secrets, its own tokens, scratch space, and moreVolumes
    expression: >-
      variables.creates != 'pods' ||
      variables.spec.?volumes.orValue([]).all(volume,
        volume.name == 'data' ? has(volume.emptyDir) || has(volume.persistentVolumeClaim) :
        volume.name.startsWith('backup-') ?
          size(volume.?secret.?items.orValue([])) > 0 &&
          volume.secret.items.all(item, item.path == item.key && item.key in [
            'AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN', 'AWS_REGION', 'AWS_ENDPOINT_URL',
            'ca.crt']) :
        volume.name == 'agent-token' ?
          size(volume.?projected.?sources.orValue([])) == 1 &&
          volume.projected.sources[0].?serviceAccountToken.?audience.orValue('') == 'podmonitor-agent' &&
          volume.projected.sources[0].serviceAccountToken.?expirationSeconds.orValue(0) == 600 :
        volume.name.startsWith('kube-api-access-') ?
          has(volume.projected) && volume.projected.sources.all(source,
            has(source.downwardAPI) ||
            has(source.serviceAccountToken) && !has(source.serviceAccountToken.audience) ||
            source.?configMap.?name.orValue('') in ['kube-root-ca.crt', 'openshift-service-ca.crt']) :
        has(volume.emptyDir) || has(volume.downwardAPI) || volume.name in variables.moreVolumes)
  # A volume in another place could replace the program, or the certificates that it trusts.
  - message: a collector mounts each volume in its own place
    expression: >-
      variables.creates != 'pods' ||
      variables.container.?volumeMounts.orValue([]).all(mount,
        mount.all(field, field in ['mountPath', 'name', 'readOnly', 'subPath']) &&
        (mount.name == 'data' ? mount.mountPath == '/data' :
         mount.name.startsWith('backup-') ? mount.mountPath.matches('^/run/podmonitor/secrets/[a-z0-9][a-z0-9.-]*$') :
         mount.name == 'agent-token' ? mount.mountPath == '/var/run/secrets/podmonitor' :
         mount.name.startsWith('kube-api-access-') ? mount.mountPath == '/var/run/secrets/kubernetes.io/serviceaccount' :
         mount.name in variables.moreVolumes ||
         mount.mountPath.matches('^(/tmp|/etc/podinfo|/(tmp|opt|mnt|run|var/run)(/\\w[\\w.-]*)+)/?$') &&
           !mount.mountPath.matches('^(/var)?/run/(secrets|podmonitor)')))
  - message: the operator's claims are new and empty, with no volumeName, selector or data source
    expression: >-
      variables.creates != 'persistentvolumeclaims' ||
      variables.spec.all(field, field in [
        'accessModes', 'resources', 'storageClassName', 'volumeAttributesClassName', 'volumeMode'])
  - message: the operator may not point a claim at a volume
    expression: >-
      request.resource.resource != 'persistentvolumeclaims' || request.operation != 'UPDATE' ||
      variables.spec.?volumeName.orValue('') == dyn(oldObject).spec.?volumeName.orValue('')
  # An annotation could tie it to a cloud's identity.
  - message: the operator may make only the account podmonitor-collector, with no annotations or secrets
    expression: >-
      variables.creates != 'serviceaccounts' ||
      object.metadata.name == 'podmonitor-collector' && !has(object.metadata.annotations) && !has(dyn(object).secrets)
  - message: the operator may bind only the ClusterRole podmonitor-collector, to that namespace's podmonitor-collector
    expression: >-
      variables.creates != 'rolebindings' ||
      object.metadata.name == 'podmonitor-collector' &&
      dyn(object).roleRef.kind == 'ClusterRole' && dyn(object).roleRef.name == 'podmonitor-collector' &&
      dyn(object).?subjects.orValue([]).all(subject,
        subject.kind == 'ServiceAccount' && subject.name == 'podmonitor-collector' &&
        subject.?namespace.orValue('') == request.namespace)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podmonitor-operator
  labels:
    app.kubernetes.io/name: podmonitor-operator
spec:
  policyName: podmonitor-operator
  validationActions: [Deny]
