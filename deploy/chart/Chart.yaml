apiVersion: v2
name: podmonitor
description: A flight recorder for Kubernetes pods
type: application
version: 0.1.0
appVersion: 0.1.0
# The suffix admits the versions of managed clusters, such as 1.30.3-eks-1.
kubeVersion: ">=1.30.0-0"
