# A copy in S3 every night, when the recording finishes, and when the collector is stopped.
# `cargo xtask up --s3` makes the bucket and the Secret. Elsewhere:
#   kubectl create secret generic s3 --from-literal=AWS_ACCESS_KEY_ID=… --from-literal=AWS_SECRET_ACCESS_KEY=…
apiVersion: lsalab.nthu/v1
kind: PodMonitor
metadata:
  name: web
spec:
  podName: web
  backups:
  - name: nightly
    cron: "0 3 * * *"
    backupURL: s3://recordings/pods
    retention: 30d
    backupSecretName: s3
