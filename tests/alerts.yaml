# For `promtool test rules`.
rule_files: [../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
- interval: 1m
  input_series:
  - {series: podmonitor_leader, values: 1x20 0x20}
  - {series: 'podmonitor_reconciles_total{controller="label"}', values: 0+10x40}
  - {series: 'podmonitor_reconcile_errors_total{controller="label"}', values: 0x15 0+10x25}
  - {series: 'podmonitor_monitors{state="Recording", ready="true"}', values: 5x40}
  - {series: 'podmonitor_monitors{state="Forbidden", ready="false"}', values: _x20 1x20}
  promql_expr_test:
  - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: []}
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 40m
    exp_samples:
    - {labels: '{alertname="PodMonitorHasNoLeader"}', value: 1}
    - {labels: '{alertname="PodMonitorReconcilesFail"}', value: 1}
    - {labels: '{alertname="PodMonitorNotRecording"}', value: 1}
- interval: 1m
  input_series:
  - {series: 'podmonitor_backup_last_success_timestamp_seconds{schedule="stopped"}', values: 0x3000}
  - {series: 'podmonitor_backup_last_success_timestamp_seconds{schedule="working"}', values: 0+60x3000}
  promql_expr_test:
  - expr: count by (schedule) (ALERTS{alertname="PodMonitorBackupIsOld", alertstate="firing"})
    eval_time: 50h
    exp_samples:
    - {labels: '{schedule="stopped"}', value: 1}
