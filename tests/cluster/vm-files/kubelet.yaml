apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: /etc/node/ca.crt}}
tlsCertFile: /etc/node/kubelet.crt
tlsPrivateKeyFile: /etc/node/kubelet.key
cgroupDriver: systemd
registerWithTaints: [{key: vm, effect: NoSchedule}]
resolvConf: ""
makeIPTablesUtilChains: false
# A collected image cannot be pulled again.
imageGCHighThresholdPercent: 100
