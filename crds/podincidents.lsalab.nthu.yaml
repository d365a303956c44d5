# Generated from api/ by `cargo xtask generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podincidents.lsalab.nthu
spec:
  group: lsalab.nthu
  names:
    kind: PodIncident
    plural: podincidents
    shortNames:
    - pmi
    singular: podincident
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.podName
      name: Pod
      type: string
    - jsonPath: .spec.container
      name: Container
      type: string
    - jsonPath: .spec.cause
      name: Cause
      type: string
    - jsonPath: .spec.peak
      name: Peak
      type: string
    - jsonPath: .spec.memoryLimit
      name: Limit
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.certain
      name: Certain
      priority: 1
      type: boolean
    - jsonPath: .spec.exitCode
      name: Exit
      priority: 1
      type: integer
    - jsonPath: .status.deaths
      name: Deaths
      priority: 1
      type: integer
    - jsonPath: .spec.nodeName
      name: Node
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          One death of a container, with its cause and the memory before it. The node
          agent writes it. It has no owner, so it outlives the pod.
        properties:
          spec:
            description: >-
              One death of a container, with its cause and the memory before it. The node
              agent writes it, and its spec never changes.
            properties:
              cause:
                description: The cause, such as `Leak`, `Spike`, `ProbeFailed` or `Crashed`.
                maxLength: 32
                type: string
              certain:
                description: False if the cause is an inference.
                type: boolean
              container:
                description: The container's name.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: write a name of lower-case letters, digits and '-'
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
              evidence:
                description: What shows the cause, in sentences.
                items:
                  maxLength: 768
                  type: string
                maxItems: 8
                type: array
                x-kubernetes-validations:
                - message: a sentence is too long; shorten it
                  rule: self.all(sentence, size(bytes(sentence)) <= 768)
              exitCode:
                description: Absent if the container lived on.
                format: int32
                type: integer
              image:
                description: The container's image.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: write at most 512 bytes
                  rule: size(bytes(self)) <= 512
              limits:
                description: The container's limits at the time.
                properties:
                  cpu:
                    description: Such as `100m`.
                    maxLength: 24
                    type: string
                  memory:
                    description: Such as `256Mi`.
                    maxLength: 24
                    type: string
                type: object
              memoryLimit:
                description: The lower of the container's and the pod's memory limit.
                maxLength: 24
                type: string
              nodeName:
                description: The pod's node.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: write a name of lower-case letters, digits and '-'
                  rule: >-
                    self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              owner:
                description: The pod's controller.
                properties:
                  kind:
                    description: >-
                      Such as `Deployment`. One that has a built-in kind's name has its API group
                      too, as `StatefulSet.apps.kruise.io`.
                    maxLength: 63
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: write at most 253 bytes
                      rule: size(bytes(self)) <= 253
                required:
                - kind
                - name
                type: object
              peak:
                description: The most memory that this run needed, page cache left out.
                maxLength: 24
                type: string
              podName:
                description: The pod's name.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: write a name of lower-case letters, digits and '-'
                  rule: >-
                    self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
              podUID:
                description: The pod's UID.
                maxLength: 64
                type: string
              program:
                description: What it ran. Absent if its processes are unknown.
                properties:
                  declared:
                    description: The sizes of heaps and caches that a command line or the pod's spec sets.
                    items:
                      properties:
                        setting:
                          description: Such as `-Xmx` or `maxmemory`.
                          maxLength: 32
                          type: string
                        value:
                          description: >-
                            In bytes, or for `MaxRAMPercentage` in percent. Absent if it comes from a
                            variable.
                          format: uint64
                          minimum: 0.0
                          type: integer
                      required:
                      - setting
                      type: object
                    maxItems: 9
                    type: array
                  runtime:
                    default: other
                    description: "`jvm`, `node`, `dotnet`, `redis`, `memcached`, `postgres`, `beam`, `python` or `other`."
                    maxLength: 16
                    type: string
                type: object
              remedy:
                description: What to do about it.
                maxLength: 768
                type: string
                x-kubernetes-validations:
                - message: write at most 768 bytes
                  rule: size(bytes(self)) <= 768
              requests:
                description: The container's requests at the time.
                properties:
                  cpu:
                    description: Such as `100m`.
                    maxLength: 24
                    type: string
                  memory:
                    description: Such as `256Mi`.
                    maxLength: 24
                    type: string
                type: object
              skipped:
                description: >-
                  How many earlier deaths like this one got no incident, and are counted in no
                  incident's status.
                format: uint32
                minimum: 0.0
                type: integer
              startedAt:
                description: When this run of the container started.
                format: date-time
                type: string
              time:
                description: When the container ended, or when a process in it was killed.
                format: date-time
                type: string
              timeline:
                description: >-
                  The container's last minutes and its whole life, and the last minutes of the
                  pod's other containers. Absent if the agent did not read this run.
                items:
                  description: >-
                    One container's figures in equal steps of time. Each series has a number for
                    each step, with spaces between them, and `-` for one that is unknown.
                  properties:
                    cacheKi:
                      description: The page cache and reclaimable slab.
                      maxLength: 4096
                      pattern: ^[-0-9 ]*$
                      type: string
                    container:
                      description: The container's name.
                      maxLength: 63
                      type: string
                    cpuMillicores:
                      description: The mean CPU.
                      maxLength: 4096
                      pattern: ^[-0-9 ]*$
                      type: string
                    filesKi:
                      description: The part of that which was shared memory or files in memory.
                      maxLength: 4096
                      pattern: ^[-0-9 ]*$
                      type: string
                    memoryKi:
                      description: The most memory that it needed in each step, page cache left out.
                      maxLength: 4096
                      pattern: ^[-0-9 ]*$
                      type: string
                    span:
                      description: "`Recent` for the last minutes, or `Life` for all that the agent read of the run."
                      enum:
                      - Recent
                      - Life
                      type: string
                    start:
                      description: When the first step begins.
                      format: date-time
                      type: string
                    stepSeconds:
                      description: The length of a step.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    throttledPercent:
                      description: The share of its CPU periods in which it was throttled.
                      maxLength: 4096
                      pattern: ^[-0-9 ]*$
                      type: string
                  required:
                  - container
                  - memoryKi
                  - span
                  - start
                  - stepSeconds
                  type: object
                maxItems: 6
                type: array
                x-kubernetes-validations:
                - message: the timeline is too long; leave out its oldest steps
                  rule: >-
                    self.map(c, size(c.memoryKi) + size(c.?filesKi.orValue('')) +
                    size(c.?cacheKi.orValue('')) + size(c.?cpuMillicores.orValue('')) +
                    size(c.?throttledPercent.orValue(''))).sum() <= 11000
              workload:
                description: >-
                  The pod's controller, followed through a ReplicaSet or a Job. A pod without a
                  controller is its own workload.
                properties:
                  kind:
                    description: >-
                      Such as `Deployment`. One that has a built-in kind's name has its API group
                      too, as `StatefulSet.apps.kruise.io`.
                    maxLength: 63
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: write at most 253 bytes
                      rule: size(bytes(self)) <= 253
                required:
                - kind
                - name
                type: object
            required:
            - cause
            - certain
            - container
            - evidence
            - nodeName
            - podName
            - podUID
            - remedy
            - time
            - workload
            type: object
            x-kubernetes-validations:
            - message: an incident cannot be changed; delete it if it is not wanted
              rule: self == oldSelf
          status:
            description: "Present once later deaths like this one got no incident: those of this workload's container on this node, with this cause and version."
            properties:
              deaths:
                description: How many such deaths there were in all, with this one and those before it.
                format: uint32
                minimum: 0.0
                type: integer
              latest:
                description: The latest that got no incident.
                properties:
                  exitCode:
                    description: Absent if the container lived on.
                    format: int32
                    type: integer
                  podName:
                    description: The pod's name.
                    maxLength: 253
                    type: string
                  startedAt:
                    description: When that run of the container started.
                    format: date-time
                    type: string
                  time:
                    description: When the container ended, or when a process in it was killed.
                    format: date-time
                    type: string
                required:
                - podName
                - time
                type: object
            required:
            - deaths
            - latest
            type: object
        required:
        - spec
        title: PodIncident
        type: object
    served: true
    storage: true
    subresources:
      status: {}
