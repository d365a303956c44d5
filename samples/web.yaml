# Something to record on the local cluster: a busy loop held to 100m, and a sidecar that holds 48 MiB.
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  terminationGracePeriodSeconds: 1
  initContainers:
  - name: cache
    image: local/busybox:1
    restartPolicy: Always
    command: [sh, -c, "dd if=/dev/zero bs=48M count=1 | sleep inf"]
    resources:
      limits: {memory: 64Mi}
  containers:
  - name: app
    image: local/busybox:1
    command: [sh, -c, "while :; do :; done"]
    resources:
      limits: {cpu: 100m, memory: 32Mi}
