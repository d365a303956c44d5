# Registers the test metrics server with the local cluster. Never apply this to another cluster:
# it would take the place of metrics-server.
apiVersion: v1
kind: Service
metadata:
  name: metrics-server
  namespace: kube-system
spec:
  ports:
    - {name: https, port: 443, targetPort: 4443}
---
# The server is a process on the node, not a pod, so the Service has no selector.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: metrics-server
  namespace: kube-system
  labels:
    kubernetes.io/service-name: metrics-server
addressType: IPv4
ports:
  - {name: https, port: 4443}
endpoints:
  - addresses: [10.244.0.1]
    conditions: {ready: true}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1beta1.metrics.k8s.io
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {name: metrics-server, namespace: kube-system}
---
# Kubernetes 1.30's API server finds the server by this, and not by the EndpointSlice.
apiVersion: v1
kind: Endpoints
metadata:
  name: metrics-server
  namespace: kube-system
  labels: {endpointslice.kubernetes.io/skip-mirror: "true"}
subsets:
- addresses: [{ip: 10.244.0.1}]
  ports: [{name: https, port: 4443}]
---
# As metrics-server's own manifests do, this lets the standard roles read the metrics.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:aggregated-metrics-reader
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get, list, watch]}
