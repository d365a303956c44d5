# A small shop for the local cluster. Each workload is badly sized, or broken, in its own way.
---
# Leaks 1.5 MB a second, and is killed after about 45 s.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
spec:
  replicas: 1
  selector:
    matchLabels: {app: cart}
  template:
    metadata:
      labels: {app: cart}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: local/busybox:1
        command:
        - awk
        - 'BEGIN { s = sprintf("%1500000s", ""); while (1) { a[i++] = s i; system("sleep 1") } }'
        resources:
          requests: {cpu: 10m, memory: 64Mi}
          limits: {memory: 64Mi}
---
# Holds 20Mi, and needs 150Mi more for a moment every 23 s. The metrics API hardly ever sees that.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 1
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: local/busybox:1
        command:
        - sh
        - -c
        - dd if=/dev/zero bs=20M count=1 | sleep inf & while sleep 23; do dd if=/dev/zero of=/dev/null bs=150M count=1; done
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 180Mi}
---
# Works in bursts, which its CPU limit slows down.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 1
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: local/busybox:1
        command:
        - sh
        - -c
        - while :; do timeout 1 sh -c 'while :; do :; done'; sleep 2; done
        resources:
          requests: {cpu: 20m, memory: 16Mi}
          limits: {cpu: 50m, memory: 16Mi}
---
# Needs 40Mi, and asks for 512Mi.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
spec:
  replicas: 2
  selector:
    matchLabels: {app: catalog}
  template:
    metadata:
      labels: {app: catalog}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: local/busybox:1
        command:
        - sh
        - -c
        - dd if=/dev/zero bs=40M count=1 | sleep inf
        resources:
          requests: {cpu: 100m, memory: 512Mi}
          limits: {memory: 1Gi}
---
# Runs for 3 s each minute, which is too short for any sample.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: invoices
spec:
  schedule: "* * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: app
            image: local/busybox:1
            command: [sh, -c, "dd if=/dev/zero bs=90M count=1 | sleep 3"]
            resources:
              requests: {cpu: 10m, memory: 256Mi}
              limits: {memory: 256Mi}
