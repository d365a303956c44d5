# The digit in the file's name puts it first for `kubectl apply -f`.
apiVersion: v1
kind: Namespace
metadata:
  name: podmonitor-agent
  labels:
    # No stricter level allows a host path. The agent meets `restricted` in all else.
    pod-security.kubernetes.io/enforce: privileged
