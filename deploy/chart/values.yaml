image:
  # What comes before /podmonitor-operator, /podmonitor-collector and /podmonitor-agent.
  registry: localhost
  # Empty for the chart's appVersion.
  tag: ""
  # Names of Secrets in the release's namespace, for the operator's image.
  pullSecrets: []

# One replica is the leader, and the others stand by.
replicas: 1
# The operator's. The request is enough for 1,000 monitors, and the limit for 10,000.
resources:
  requests:
    cpu: 10m
    memory: 20Mi
  limits:
    memory: 256Mi
# In addition to kubernetes.io/os: linux.
nodeSelector: {}
tolerations: []
# For the operator's Deployment and its pods.
labels: {}
annotations: {}
# More of the operator's flags, by their variables, such as PODMONITOR_LOG_FORMAT: JSON.
env: {}

collector:
  # Names of Secrets for the collectors' image. Each namespace with monitors needs its own copy.
  pullSecrets: []
  # Defaults for a monitor's spec.collector: resources, nodeSelector and tolerations.
  defaults: {}
  # Gives each new monitor without spec.storage a PersistentVolumeClaim of this size, which outlives the monitor.
  # Empty for one of 1Gi, which is deleted with it.
  storageSize: ""
  labels: {}
  annotations: {}

# The node agent: a DaemonSet in the namespace podmonitor-agent, which the chart makes.
agent:
  enabled: false
  # Whether it mounts the node's /proc, to name processes and runtimes. docs/security.md says what that exposes.
  processes: true
  # Whether it may raise the memory of pods that are annotated lsalab.nthu/max-memory. See docs/rescue.md.
  rescue: false
  # The most memory for readings, in Mi or Gi. Raise the memory limit by as much as you raise this.
  ringSize: 32Mi
  # The limit is the ring, and 160Mi for the open files of 2,000 containers and the buffers of 500 streams.
  resources:
    requests:
      cpu: 10m
      memory: 24Mi
    limits:
      memory: 192Mi
  # It is needed most when its node is short of memory. Empty for no class.
  priorityClassName: system-node-critical
  # In addition to kubernetes.io/os: linux.
  nodeSelector: {}
  tolerations:
  - operator: Exists
  # Names of Secrets in podmonitor-agent, for the agent's image.
  pullSecrets: []
  # For the DaemonSet and its pods.
  labels: {}
  annotations: {}
  # More of the agent's flags, by their variables, such as PODMONITOR_LOG_FORMAT: JSON.
  env: {}

# More kinds of workload to watch. The operator is given the right to read each.
# - {group: argoproj.io, version: v1alpha1, kind: Rollout, resource: rollouts}
# - {group: "", version: v1, kind: ReplicationController, resource: replicationcontrollers}
watchKinds: []

admissionPolicy:
  enabled: true
  # What your own webhooks may add to a collector. The operator could then add the same.
  # Repositories that its image is rewritten to, such as mirror.example.com/podmonitor-collector.
  repositories: []
  # Names of environment variables.
  variables: []
  # Names of volumes, of any kind and mounted anywhere.
  volumes: []

networkPolicy:
  enabled: false
  # Rules to use in place of the default ones: the port http from anywhere, and 443, 6443 and 8443 to anywhere.
  ingress: []
  egress: []

# Whether `helm uninstall` leaves the CRDs, and so every monitor, with the roles that collectors and users need.
keepMonitors: true
