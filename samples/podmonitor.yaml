apiVersion: lsalab.nthu/v1
kind: PodMonitor
metadata: {name: web}
spec: {podName: web}
