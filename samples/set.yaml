# Every pod of the Deployment web, now and later. `kubectl label deployment web lsalab.nthu/monitor=true` does the
# same with the defaults.
apiVersion: lsalab.nthu/v1
kind: PodMonitorSet
metadata:
  name: web
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  template:
    output: {logFormat: JSON}
  maxMonitors: 20
  keepDeletedFor: 2h
