# The digit in the file's name puts it first for `kubectl apply -f`.
apiVersion: v1
kind: Namespace
metadata:
  name: podmonitor-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
