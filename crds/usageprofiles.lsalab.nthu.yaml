# Generated from api/ by `cargo xtask generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: usageprofiles.lsalab.nthu
spec:
  group: lsalab.nthu
  names:
    kind: UsageProfile
    plural: usageprofiles
    shortNames:
    - pmp
    singular: usageprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload.kind
      name: Kind
      type: string
    - jsonPath: .spec.workload.name
      name: Workload
      type: string
    - jsonPath: .spec.seen
      name: Seen
      type: string
    - jsonPath: .spec.peakCPU
      name: Peak CPU
      type: string
    - jsonPath: .spec.peakMemory
      name: Peak memory
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          What a workload has used in the last 14 days. The node agents write it, and
          `kubectl pm advise` reads it.
        properties:
          spec:
            description: >-
              What a workload has used in the last 14 days. The node agents write it, and
              `kubectl pm advise` reads it.
            properties:
              containers:
                description: The containers of its pods.
                items:
                  description: What one container has used, in all pods of the workload.
                  properties:
                    busiest:
                      description: The run that took most CPU.
                      properties:
                        cpu:
                          description: Like a day's, over its whole life.
                          maxLength: 4096
                          type: string
                        id:
                          description: The start of its container's ID.
                          maxLength: 16
                          type: string
                        lastSeen:
                          description: When it was last read.
                          maxLength: 32
                          type: string
                      required:
                      - cpu
                      - id
                      - lastSeen
                      type: object
                    days:
                      description: The days on which it ran, oldest first.
                      items:
                        description: One day in UTC. Memory is in bytes.
                        properties:
                          cpu:
                            description: >-
                              The seconds at each level of CPU, over means of 15 s. `12:300` is 300 s at up
                              to 10m × 1.05^12, and a bare number is for the next level.
                            maxLength: 4096
                            type: string
                          date:
                            description: Such as `2026-12-25`.
                            maxLength: 10
                            type: string
                          failed:
                            description: True if a run failed for another cause.
                            type: boolean
                          hours:
                            description: >-
                              The hours in which it was seen, as bits. The lowest is for the hour from
                              midnight.
                            format: uint32
                            minimum: 0.0
                            type: integer
                          kills:
                            additionalProperties:
                              format: uint64
                              minimum: 0.0
                              type: integer
                            description: >-
                              The cause of each OOM kill, with the highest of its own limits at which that
                              happened, or 0 if the limit was not its own.
                            maxProperties: 16
                            type: object
                          leak:
                            description: The rate of a leak, in bytes an hour.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          level:
                            description: The highest peak of a run whose memory had levelled off.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          mapped:
                            description: The most files that it had mapped, which the peak includes.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          mark:
                            description: >-
                              The kernel's high-water mark. If it is well above the peak, page cache may have
                              hidden a spike.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          missedStart:
                            description: >-
                              True if a run's start was not read, on a kernel that has no high-water mark to
                              cover it.
                            type: boolean
                          peak:
                            description: >-
                              The most that it needed, over the whole life of each run that went on this day.
                              Page cache is left out.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          peaks:
                            description: >-
                              The most that any pod needed in each hour from midnight, in Mi. For an hour
                              that lacks one, the day's peak stands.
                            maxLength: 264
                            type: string
                          periods:
                            description: The CPU periods in which it ran under a limit.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          rescuedFrom:
                            description: The highest limit that a rescued pod had begun with.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          rescues:
                            description: How often a pod's memory limit was raised to rescue it.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          runs:
                            description: The runs that were read from their start until they finished with exit code 0.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          seconds:
                            description: The time for which it was read, added up over the pods.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          throttled:
                            description: Those of them in which it was throttled.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          workingSet:
                            description: The highest working set while page cache in use was a notable part of it.
                            format: uint64
                            minimum: 0.0
                            type: integer
                        required:
                        - cpu
                        - date
                        - hours
                        - periods
                        - runs
                        - seconds
                        - throttled
                        type: object
                      maxItems: 14
                      type: array
                    firstSeen:
                      description: When it was first read.
                      maxLength: 32
                      type: string
                    lastGrowing:
                      description: When its memory was last found to be growing steadily.
                      maxLength: 32
                      type: string
                    lastLevel:
                      description: When a run's memory was last found to have levelled off.
                      maxLength: 32
                      type: string
                    lastSeen:
                      description: When it was last read.
                      maxLength: 32
                      type: string
                    name:
                      description: The container's name.
                      maxLength: 63
                      type: string
                    program:
                      description: What it runs. Absent if its processes are unknown.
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
                    programSeen:
                      description: When that was last seen.
                      maxLength: 32
                      type: string
                    resources:
                      description: The last requests and limits that were in force, the latest at the end.
                      items:
                        description: One set of requests and limits, in nanocores and bytes.
                        properties:
                          cause:
                            description: The cause of that death.
                            maxLength: 32
                            type: string
                          cpuLimit:
                            description: Absent if it had none.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          cpuRequest:
                            description: Absent if it had none.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          died:
                            description: When it last died with them.
                            maxLength: 32
                            type: string
                          firstSeen:
                            description: When a pod first had them.
                            maxLength: 32
                            type: string
                          lastSeen:
                            description: When a pod last had them.
                            maxLength: 32
                            type: string
                          memoryLimit:
                            description: Absent if it had none.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          memoryRequest:
                            description: Absent if it had none.
                            format: uint64
                            minimum: 0.0
                            type: integer
                        required:
                        - firstSeen
                        - lastSeen
                        type: object
                      maxItems: 4
                      type: array
                    versions:
                      description: Its last versions, the latest at the end.
                      items:
                        description: One image, command, list of arguments and set of variables.
                        properties:
                          firstSeen:
                            description: When it was first read.
                            maxLength: 32
                            type: string
                          id:
                            description: A hash of those.
                            maxLength: 16
                            type: string
                          lastSeen:
                            description: When it was last read.
                            maxLength: 32
                            type: string
                          runs:
                            description: Its runs that completed.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          seconds:
                            description: The time for which it was read, added up over the pods.
                            format: uint64
                            minimum: 0.0
                            type: integer
                        required:
                        - firstSeen
                        - id
                        - lastSeen
                        - runs
                        - seconds
                        type: object
                      maxItems: 4
                      type: array
                  required:
                  - days
                  - firstSeen
                  - lastSeen
                  - name
                  type: object
                maxItems: 64
                type: array
              peakCPU:
                default: ""
                description: The highest mean over 15 s of any container, for people.
                maxLength: 24
                type: string
              peakMemory:
                default: ""
                description: The most memory that any container needed, for people.
                maxLength: 24
                type: string
              recentWrites:
                default: []
                description: >-
                  A random number for each of the newest parts. By it an agent that got no reply
                  sees whether its part arrived.
                items:
                  format: uint32
                  minimum: 0.0
                  type: integer
                maxItems: 32
                type: array
              seen:
                default: ""
                description: For how long it was seen, for people.
                maxLength: 24
                type: string
              workload:
                description: >-
                  The pods' controller, followed through a ReplicaSet or a Job. A pod without a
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
              writes:
                default: 0
                description: How many parts have been merged in.
                format: uint64
                minimum: 0.0
                type: integer
            required:
            - containers
            - workload
            type: object
        required:
        - spec
        title: UsageProfile
        type: object
    served: true
    storage: true
