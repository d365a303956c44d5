# A small shop of real programs, for `cargo xtask demo`. Each is badly sized, or broken, in its own way.
---
# Python with four workers, of which one leaks 1.2 MB a second.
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
        image: local/programs:1
        command: [python3, /opt/workers.py, one, "1200"]
        resources:
          requests: {cpu: 10m, memory: 64Mi}
          limits: {memory: 64Mi}
---
# A JVM that keeps 100 MB, for which its default heap is too small.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 1
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: app
        image: local/programs:1
        env: [{name: SERVICE, value: jvm}]
        resources:
          requests: {cpu: 50m, memory: 192Mi}
          limits: {memory: 192Mi}
---
# Needs 150Mi for a moment every 47 s. The metrics API hardly ever sees that.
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
        image: local/programs:1
        env: [{name: SERVICE, value: reports}]
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 170Mi}
---
# Works without pause, and its CPU limit slows it down.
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
        image: local/programs:1
        command: [python3, -c, "while True: pass"]
        resources:
          requests: {cpu: 20m, memory: 16Mi}
          limits: {cpu: 50m, memory: 32Mi}
---
# gunicorn, which asks for far more than it needs.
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
        image: local/programs:1
        env: [{name: SERVICE, value: gunicorn}]
        resources:
          requests: {cpu: 100m, memory: 512Mi}
          limits: {memory: 1Gi}
---
# Grows to twice its limit, and is rescued.
apiVersion: batch/v1
kind: Job
metadata:
  name: export
spec:
  template:
    metadata:
      annotations: {lsalab.nthu/max-memory: 400Mi}
    spec:
      restartPolicy: Never
      containers:
      - name: app
        image: local/programs:1
        command: [python3, /opt/grow.py, "50", "10", "4", "200"]
        resources:
          requests: {cpu: 10m, memory: 100Mi}
          limits: {memory: 100Mi}
