# Prometheus rules for the /metrics of the operator and the agents: a rule file, not a Kubernetes object.
# Scrape both with `honor_labels: true`.
groups:
- name: podmonitor
  rules:
  - alert: PodMonitorHasNoLeader
    expr: absent(podmonitor_leader == 1)
    for: 10m
    annotations:
      summary: No operator leads. Collectors go on, but new monitors get none.
  - alert: PodMonitorReconcilesFail
    expr: sum by (controller) (rate(podmonitor_reconcile_errors_total[10m])) / sum by (controller) (rate(podmonitor_reconciles_total[10m])) > 0.5
    for: 15m
    annotations:
      summary: Most reconciles fail. The operator's log says why.
  - alert: PodMonitorNotRecording
    expr: sum by (state) (podmonitor_monitors{ready="false"}) > 0
    for: 15m
    annotations:
      summary: Some monitors cannot record. See `kubectl get pm --all-namespaces`.
  # For daily schedules: one that has never succeeded has a day to do so, and the others two in all.
  - alert: PodMonitorBackupIsOld
    expr: time() - max by (monitor_namespace, monitor, schedule) (podmonitor_backup_last_success_timestamp_seconds) > 86400
    for: 25h
    annotations:
      summary: A backup schedule has stopped succeeding. See the monitor's BackedUp condition.
- name: podmonitor-agent
  rules:
  - alert: PodMonitorOOMKill
    expr: time() - max by (namespace, workload, cause) (podmonitor_last_incident_timestamp_seconds{cause=~"SizedAboveLimit|Leak|Spike|TooSmallAtStart|Tmpfs|OutOfMemory|PodLimit|NodeMemory|ChildKilled"}) < 3600
    annotations:
      summary: "{{ $labels.workload }} in {{ $labels.namespace }} had an OOM kill in the last hour ({{ $labels.cause }}). See `kubectl pm why -n {{ $labels.namespace }}`."
  - alert: PodMonitorMemoryLeakSuspected
    expr: min by (namespace, pod, container) (podmonitor_container_memory_leak_seconds_left)
    annotations:
      summary: "{{ $labels.pod }}/{{ $labels.container }} may reach its memory limit in {{ $value | humanizeDuration }}. See `kubectl pm why -n {{ $labels.namespace }} {{ $labels.pod }}`."
  - alert: PodMonitorMemoryAtCeiling
    expr: max by (namespace, pod, container) (podmonitor_container_memory_at_ceiling) == 1
    annotations:
      summary: "{{ $labels.pod }}/{{ $labels.container }} has all the memory that rescue may give it, and is killed if it needs more. See `kubectl pm why -n {{ $labels.namespace }} {{ $labels.pod }}`."
  # A target that has been an agent and is down, or an agent that cannot read its node or watch its pods.
  - alert: PodMonitorAgentNotWorking
    expr: |
      max by (node) (
        last_over_time(podmonitor_agent_info[1d]) and on (job, instance) (
          up == 0 or podmonitor_agent_pod_watch_up == 0 or time() - podmonitor_agent_last_reading_timestamp_seconds > 300
        )
      )
    for: 10m
    annotations:
      summary: The agent on {{ $labels.node }} does not work, so deaths there keep no evidence. See `kubectl pm doctor`.
  # An agent that never started was never a target. This rule needs kube-state-metrics.
  - alert: PodMonitorAgentMissing
    expr: max(kube_daemonset_status_number_unavailable{namespace="podmonitor-agent", daemonset="podmonitor-agent"}) > 0
    for: 15m
    annotations:
      summary: Some nodes have no ready agent. `kubectl pm doctor` names them.
