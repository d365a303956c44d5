# Generated from api/ by `cargo xtask generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podmonitors.lsalab.nthu
spec:
  group: lsalab.nthu
  names:
    kind: PodMonitor
    plural: podmonitors
    shortNames:
    - pm
    singular: podmonitor
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.podName
      name: Pod
      type: string
    - jsonPath: .status.collectorPod
      name: Collector
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .status.usage.cpu
      name: CPU
      type: string
    - jsonPath: .status.usage.memory
      name: Memory
      type: string
    - jsonPath: .status.oomKills
      name: OOMs
      type: integer
    - jsonPath: .status.usage.sampleTime
      name: Sampled
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.storage
      name: Storage
      type: string
    - jsonPath: .status.samples
      name: Samples
      priority: 1
      type: integer
    - jsonPath: .status.restarts
      name: Restarts
      priority: 1
      type: integer
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Records the CPU and memory of every container of one pod, with its limits,
          restarts and OOM kills.
        properties:
          spec:
            description: Which pod to record, how often, and where to keep the recording.
            properties:
              backups:
                description: >-
                  Schedules of backups to S3, 16 at most. Each also runs when the recording
                  finishes, and when the collector is stopped.
                items:
                  properties:
                    backupSecretName:
                      description: >-
                        A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, and optionally
                        `AWS_SESSION_TOKEN`, `AWS_REGION`, `AWS_ENDPOINT_URL` and ca.crt. Naming a new
                        Secret needs a new collector pod.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: write a name of lower-case letters, digits and '-'
                        rule: >-
                          self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                    backupURL:
                      description: Where to, as `s3://BUCKET/PREFIX`.
                      maxLength: 320
                      type: string
                      x-kubernetes-validations:
                      - message: write s3://bucket/prefix, with letters, digits and . _ = - between the slashes
                        rule: self.matches('^s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[A-Za-z0-9._=-]+)*/?$')
                    cron:
                      description: "When to back up, in spec.timeZone: a CronJob's cron, or six fields with seconds first."
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          write a cron of five fields, such as "*/5 * * * *", six with seconds first, or
                          @hourly
                        rule: self.matches('^ *(@[a-zA-Z]+|[^ ]+( +[^ ]+){4,5}) *$')
                    name:
                      description: The schedule's name, in status and in the backups' path.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: write a name of lower-case letters, digits and '-'
                        rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                    retention:
                      default: 168h
                      description: >-
                        The age at which a backup is deleted, such as 168h or 30d. The newest is always
                        kept.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration with its unit, 1s or more, such as 168h or 30d
                        rule: >-
                          self.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h|d))+$') &&
                          (self.contains('d') || duration(self) >= duration('1s'))
                  required:
                  - backupSecretName
                  - backupURL
                  - cron
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              collector:
                description: The collector pod's resources and placement. A change needs a new pod.
                properties:
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels of the nodes that the collector may run on.
                    type: object
                  resources:
                    description: Requests and limits, in place of the operator's defaults.
                    properties:
                      limits:
                        description: The most that the collector may use.
                        properties:
                          cpu:
                            description: CPU, such as 100m.
                            maxLength: 64
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            description: >-
                              Space on the node, such as 256Mi. On an emptyDir the collector keeps its files
                              within the limit.
                            maxLength: 64
                            x-kubernetes-int-or-string: true
                          memory:
                            description: Memory, such as 32Mi.
                            maxLength: 64
                            x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        description: What the scheduler sets aside for the collector.
                        properties:
                          cpu:
                            description: CPU, such as 100m.
                            maxLength: 64
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            description: >-
                              Space on the node, such as 256Mi. On an emptyDir the collector keeps its files
                              within the limit.
                            maxLength: 64
                            x-kubernetes-int-or-string: true
                          memory:
                            description: Memory, such as 32Mi.
                            maxLength: 64
                            x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  tolerations:
                    description: The taints that the collector tolerates.
                    items:
                      description: >-
                        The pod this Toleration is attached to tolerates any taint that matches the
                        triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: >-
                            Effect indicates the taint effect to match. Empty means match all taint
                            effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: >-
                            Key is the taint key that the toleration applies to. Empty means match all
                            taint keys. If the key is empty, operator must be Exists; this combination means to
                            match all values and all keys.
                          type: string
                        operator:
                          description: >-
                            Operator represents a key's relationship to the value. Valid operators are
                            Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                            that a pod can tolerate all taints of a particular category.
                          type: string
                        tolerationSeconds:
                          description: >-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                            default, it is not set, which means tolerate the taint forever (do not evict). Zero
                            and negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: >-
                            Value is the taint value the toleration matches to. If the operator is Exists,
                            the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                type: object
              containers:
                description: "The containers whose samples are kept, 64 at most. Default: all, sidecars included."
                items:
                  maxLength: 63
                  type: string
                  x-kubernetes-validations:
                  - message: write a name of lower-case letters, digits and '-'
                    rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
              duration:
                description: "How long to record, such as 2h or 7d, counted from this monitor's first sample. Default: no end."
                maxLength: 64
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: write a duration with its unit, 1s or more, such as 30m, 2h or 7d
                  rule: >-
                    type(self) == string &&
                    self.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h|d))+$') && (self.contains('d') || duration(self) >= duration('1s'))
              interval:
                description: "The time between samples, from 1s to 24h, such as 30s. Default: every sample that the metrics API publishes, which is one every 15s to 60s. A shorter interval gives nothing more."
                maxLength: 64
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: write a duration with its unit, from 1s to 24h, such as 15s
                  rule: >-
                    type(self) == string &&
                    self.matches('^(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h|d))+$') && (self.contains('d') || duration(self) >= duration('1s') &&
                    duration(self) <= duration('24h'))
              output:
                default: {}
                description: The format of the collector's log, and the size of the recording.
                properties:
                  logFormat:
                    default: Text
                    description: "The format of `kubectl logs`: Text, JSON or CSV. The files do not depend on it."
                    enum:
                    - Text
                    - JSON
                    - CSV
                    type: string
                  maxFileSize:
                    default: 16Mi
                    description: The size at which usage.log is closed and a new one begun, from 1Ki to 1Gi.
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size from 1Ki to 1Gi, such as 16Mi
                      rule: >-
                        isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1Ki'))
                        && !quantity(string(self)).isGreaterThan(quantity('1Gi'))
                  maxFiles:
                    default: 8
                    description: >-
                      How many usage files are kept, the open one included. Past it the oldest is
                      dropped.
                    format: int32
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                  maxKernelSize:
                    description: "How much the node agent's readings may take in all, from 64Ki to 1Gi. Past it the oldest are dropped. On an emptyDir only a new collector pod gets room for more. Default: 32Mi."
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size from 64Ki to 1Gi, such as 32Mi
                      rule: >-
                        isQuantity(string(self)) &&
                        !quantity(string(self)).isLessThan(quantity('64Ki')) && !quantity(string(self)).isGreaterThan(quantity('1Gi'))
                type: object
              podName:
                description: The pod to record. It need not exist yet. Immutable.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: write the pod's name alone, as `kubectl get pods` shows it
                  rule: >-
                    self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              podNamespace:
                description: "The pod's namespace. Default: the monitor's own. Only a monitor in the operator's namespace may name another. Immutable."
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: write a name of lower-case letters, digits and '-'
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
              schedule:
                description: "When to take a sample, in place of interval: a CronJob's cron, such as \"*/5 * * * *\" or \"@hourly\", or six fields with seconds first."
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: >-
                    write a cron of five fields, such as "*/5 * * * *", six with seconds first, or
                    @hourly
                  rule: self.matches('^ *(@[a-zA-Z]+|[^ ]+( +[^ ]+){4,5}) *$')
              storage:
                description: "Where to keep the recording. Default: a PersistentVolumeClaim of 1Gi that is deleted with the monitor, or an emptyDir where no claim can be had. It cannot be added, removed or pointed elsewhere later."
                properties:
                  claimName:
                    description: >-
                      A claim of your own, in place of size. The recording goes in the sub-path named
                      after the monitor, and the claim is never deleted. Immutable.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: write a name of lower-case letters, digits and '-'
                      rule: >-
                        self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                  emptyDir:
                    description: >-
                      Write {} for an emptyDir, in place of a claim. It starts sooner, and is lost
                      with the collector pod. Immutable.
                    type: object
                  reclaimPolicy:
                    default: Retain
                    description: >-
                      What becomes of that claim when the monitor is deleted. With Retain it stays,
                      and a new monitor of the same name and pod continues the recording.
                    enum:
                    - Retain
                    - Delete
                    type: string
                  size:
                    description: >-
                      The size of the claim that the operator makes, pm-MONITOR, such as 1Gi. It may
                      grow, if the StorageClass allows that.
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a size of 1Mi or more, such as 1Gi
                      rule: isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1Mi'))
                    - message: size can only grow; write the old size or a larger one
                      rule: "!isQuantity(string(self)) || !quantity(string(self)).isLessThan(quantity(string(oldSelf)))"
                  storageClassName:
                    description: "The StorageClass of that claim. Default: the cluster's. Immutable."
                    maxLength: 253
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "write either size, for a new claim, or claimName, or emptyDir: {}"
                  rule: "[has(self.size), has(self.claimName), has(self.emptyDir)].exists_one(written, written)"
                - message: >-
                    storageClassName and reclaimPolicy go with size, so leave them out; your own
                    claim is used as it is and never deleted
                  rule: >-
                    has(self.size) || !has(self.storageClassName) && (!has(self.reclaimPolicy) ||
                    self.reclaimPolicy == 'Retain')
                - fieldPath: .claimName
                  message: claimName is immutable; make a new monitor instead
                  rule: >-
                    has(self.claimName) == has(oldSelf.claimName) && (!has(self.claimName) ||
                    self.claimName == oldSelf.claimName)
                - fieldPath: .storageClassName
                  message: storageClassName is immutable; make a new monitor instead
                  rule: >-
                    has(self.storageClassName) == has(oldSelf.storageClassName) &&
                    (!has(self.storageClassName) || self.storageClassName == oldSelf.storageClassName)
                - fieldPath: .emptyDir
                  message: emptyDir is immutable; make a new monitor instead
                  rule: has(self.emptyDir) == has(oldSelf.emptyDir)
              suspend:
                default: false
                description: >-
                  Stops sampling while true. The collector stays, and the pod's events are still
                  recorded.
                type: boolean
              timeZone:
                default: UTC
                description: The IANA time zone of every cron in this spec, such as Asia/Taipei.
                maxLength: 64
                type: string
            required:
            - podName
            type: object
            x-kubernetes-validations:
            - fieldPath: .schedule
              message: write interval or schedule, not both
              rule: "!has(self.interval) || !has(self.schedule)"
            - fieldPath: .podName
              message: podName is immutable; make a new monitor instead
              rule: >-
                has(self.podName) == has(oldSelf.podName) && (!has(self.podName) ||
                self.podName == oldSelf.podName)
            - fieldPath: .podNamespace
              message: podNamespace is immutable; make a new monitor instead
              rule: >-
                has(self.podNamespace) == has(oldSelf.podNamespace) && (!has(self.podNamespace)
                || self.podNamespace == oldSelf.podNamespace)
            - fieldPath: .storage
              message: >-
                storage cannot be added or removed; copy the recording out, then make a new
                monitor
              rule: has(self.storage) == has(oldSelf.storage)
          status:
            description: What is being recorded, and what stands in the way.
            properties:
              collectorInstance:
                description: >-
                  The collector process that wrote the fields above, as POD-UID/RANDOM. It tells
                  a live report from one that an earlier collector left.
                type: string
              collectorPod:
                description: The name of the collector pod.
                type: string
              conditions:
                description: "Ready, `UpToDate` and Persistent, from the operator; Recording, Finished, `KernelReadings` and `BackedUp`, from the collector. Ready's reason is the STATE column, and its message says what to do. Persistent is there only if it is false: the monitor got an emptyDir in place of the default claim, and the message says why. `KernelReadings` is true with the reason `Streaming`, and false with `NoAgent`, `AgentUnreachable`, or `RestartRequired` for a collector pod that has no token for the node agent. Ready does not depend on it."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastBackupTimes:
                additionalProperties:
                  description: >-
                    Time is a wrapper around time.Time which supports correct marshaling to YAML
                    and JSON.  Wrappers are provided for many of the factory methods that the time
                    package offers.
                  format: date-time
                  type: string
                description: When each backup schedule last made, or found, a checked copy of the recording.
                type: object
              lastOOMKill:
                description: The latest of those.
                properties:
                  container:
                    description: The container's name.
                    type: string
                  memoryLimit:
                    description: The memory limit that was in force, if there was one.
                    type: string
                  time:
                    description: When the container ended.
                    format: date-time
                    type: string
                required:
                - container
                - time
                type: object
              observedGeneration:
                description: The generation of the spec that the operator last acted on.
                format: int64
                type: integer
              oomKills:
                description: How many times a container was seen to have ended as `OOMKilled`.
                format: int64
                type: integer
              recordingID:
                description: >-
                  The identity of the recording on the volume. It changes when a recording is
                  lost.
                type: string
              restarts:
                description: The restarts of all containers of all the pods in the recording.
                format: int64
                type: integer
              samples:
                description: How many samples have been recorded, those in dropped files included.
                format: int64
                type: integer
              startTime:
                description: The time of this monitor's first sample, from which spec.duration is counted.
                format: date-time
                type: string
              storage:
                description: "Where the recording is: emptyDir, or pvc/NAME."
                type: string
              usage:
                description: The latest sample, summed over its containers. Written at most once a minute.
                properties:
                  cpu:
                    description: CPU, as the mean over the sample's window.
                    type: string
                  memory:
                    description: The working set at the time of the sample.
                    type: string
                  peakMemory:
                    description: >-
                      The highest memory of any sample. The pod may have used more between two
                      samples.
                    type: string
                  sampleTime:
                    description: When the sample was taken, on the node's clock.
                    format: date-time
                    type: string
                required:
                - cpu
                - memory
                - peakMemory
                - sampleTime
                type: object
            type: object
        required:
        - spec
        title: PodMonitor
        type: object
    served: true
    storage: true
    subresources:
      status: {}
