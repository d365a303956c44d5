# Prometheus rules for the operator's /metrics: a rule file, not a Kubernetes object.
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
