# Two hours of one container, on a claim that outlives both the pod and the monitor.
apiVersion: lsalab.nthu/v1
kind: PodMonitor
metadata:
  name: load-test
spec:
  podName: web
  containers: [app]
  interval: 30s
  duration: 2h
  output:
    logFormat: JSON
  storage:
    size: 1Gi
