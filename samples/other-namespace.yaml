# A monitor in the operator's namespace may record a pod of any other. The collector runs here, so it takes
# nothing from the other namespace's quota, and the recording outlives that namespace.
apiVersion: lsalab.nthu/v1
kind: PodMonitor
metadata:
  name: shop-web
  namespace: podmonitor-system
spec:
  podName: web
  podNamespace: shop
