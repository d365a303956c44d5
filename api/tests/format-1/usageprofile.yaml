apiVersion: lsalab.nthu/v1
kind: UsageProfile
metadata:
  annotations:
    lsalab.nthu/last-write: "2026-12-27T07:02:36Z"
  creationTimestamp: "2026-12-27T07:02:36Z"
  generation: 1
  labels:
    lsalab.nthu/single-run: "false"
    lsalab.nthu/workload: hidden-spike
    lsalab.nthu/workload-kind: Deployment
  name: deployment-hidden-spike
  namespace: sizing-083d
  resourceVersion: "35853"
  uid: 736ce05b-02f1-46a6-8832-af2e10043405
spec:
  containers:
  - days:
    - cpu: "75"
      date: "2026-12-27"
      hours: 128
      mapped: 0
      mark: 179503104
      peak: 179478528
      periods: 0
      runs: 0
      seconds: 75
      throttled: 0
    firstSeen: "2026-12-27T07:01:09Z"
    lastSeen: "2026-12-27T07:02:33Z"
    name: app
  peakCPU: 10m
  peakMemory: 171Mi
  recentWrites:
  - 4114048551
  seen: 1m15s
  workload:
    kind: Deployment
    name: hidden-spike
  writes: 1
