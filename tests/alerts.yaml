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
- interval: 1m
  input_series:
  - {series: 'podmonitor_last_incident_timestamp_seconds{namespace="shop", workload="deployment/web", cause="Leak"}', values: _x10 600x120}
  - {series: 'podmonitor_last_incident_timestamp_seconds{namespace="shop", workload="job/build", cause="Crashed"}', values: _x10 600x120}
  - {series: 'podmonitor_container_memory_leak_seconds_left{namespace="shop", pod="web-1", container="app"}', values: _x5 300-60x4 stale}
  alert_rule_test:
  - {alertname: PodMonitorMemoryLeakSuspected, eval_time: 4m}
  - alertname: PodMonitorMemoryLeakSuspected
    eval_time: 6m
    exp_alerts:
    - exp_labels: {namespace: shop, pod: web-1, container: app}
      exp_annotations: {summary: web-1/app may reach its memory limit in 4m 0s. See `kubectl pm why -n shop web-1`.}
  - {alertname: PodMonitorMemoryLeakSuspected, eval_time: 11m}
  - alertname: PodMonitorOOMKill
    eval_time: 11m
    exp_alerts:
    - exp_labels: {namespace: shop, workload: deployment/web, cause: Leak}
      exp_annotations: {summary: deployment/web in shop had an OOM kill in the last hour (Leak). See `kubectl pm why -n shop`.}
  - {alertname: PodMonitorOOMKill, eval_time: 71m}
- interval: 1m
  input_series:
  - {series: 'podmonitor_agent_info{job="a", instance="1", node="well"}', values: 1x40}
  - {series: 'up{job="a", instance="1"}', values: 1x40}
  - {series: 'podmonitor_agent_last_reading_timestamp_seconds{job="a", instance="1"}', values: 0+60x40}
  - {series: 'podmonitor_agent_info{job="a", instance="2", node="down"}', values: 1x10 stale}
  - {series: 'up{job="a", instance="2"}', values: 1x10 0x30}
  - {series: 'podmonitor_agent_info{job="a", instance="3", node="stuck"}', values: 1x40}
  - {series: 'podmonitor_agent_last_reading_timestamp_seconds{job="a", instance="3"}', values: 0+60x10 600x30}
  - {series: 'podmonitor_agent_info{job="a", instance="4", node="cut-off"}', values: 1x40}
  - {series: 'podmonitor_agent_pod_watch_up{job="a", instance="4"}', values: 1x10 0x30}
  - {series: 'podmonitor_agent_info{job="a", instance="5", node="removed"}', values: 1x10 stale}
  - {series: 'up{job="a", instance="5"}', values: 1x10 stale}
  - {series: 'up{job="a", instance="not-an-agent"}', values: 0x40}
  - {series: 'kube_daemonset_status_number_unavailable{namespace="podmonitor-agent", daemonset="podmonitor-agent"}', values: 0x10 1x30}
  promql_expr_test:
  - {expr: 'ALERTS{alertname=~".*Agent.*", alertstate="firing"}', eval_time: 15m, exp_samples: []}
  - expr: count by (alertname, node) (ALERTS{alertname=~".*Agent.*", alertstate="firing"})
    eval_time: 30m
    exp_samples:
    - {labels: '{alertname="PodMonitorAgentNotWorking", node="down"}', value: 1}
    - {labels: '{alertname="PodMonitorAgentNotWorking", node="stuck"}', value: 1}
    - {labels: '{alertname="PodMonitorAgentNotWorking", node="cut-off"}', value: 1}
    - {labels: '{alertname="PodMonitorAgentMissing"}', value: 1}
- interval: 1m
  input_series:
  - {series: 'podmonitor_last_incident_timestamp_seconds{namespace="shop", workload="deployment/api", cause="SizedAboveLimit"}', values: 0x10}
  alert_rule_test:
  - alertname: PodMonitorOOMKill
    eval_time: 5m
    exp_alerts:
    - exp_labels: {namespace: shop, workload: deployment/api, cause: SizedAboveLimit}
      exp_annotations: {summary: deployment/api in shop had an OOM kill in the last hour (SizedAboveLimit). See `kubectl pm why -n shop`.}
- interval: 1m
  input_series:
  - {series: 'podmonitor_container_memory_at_ceiling{namespace="shop", pod="full", container="app"}', values: 1x10}
  - {series: 'podmonitor_container_memory_at_ceiling{namespace="shop", pod="well", container="app"}', values: 0x10}
  promql_expr_test:
  - expr: count by (pod) (ALERTS{alertname="PodMonitorMemoryAtCeiling", alertstate="firing"})
    eval_time: 5m
    exp_samples:
    - {labels: '{pod="full"}', value: 1}
