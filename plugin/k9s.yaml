# Keys for k9s. Copy this file into its plugins folder, which `k9s info` names, as podmonitor.yaml.
# The names are passed as arguments, so the shell never reads them as code.
plugins:
  podmonitor-why:
    shortCut: Shift-Y
    description: Why
    scopes: [pods, deployments, statefulsets, daemonsets, jobs, cronjobs]
    command: sh
    background: false
    args:
    - -c
    - kubectl pm why "$1" -n "$2" --context "$3"; printf "\nPress Enter to go back. "; read -r _
    - sh
    - $RESOURCE_NAME/$NAME
    - $NAMESPACE
    - $CONTEXT
  podmonitor-advise:
    shortCut: Shift-V
    description: Advise
    scopes: [deployments, statefulsets, daemonsets, jobs, cronjobs]
    command: sh
    background: false
    args:
    - -c
    - kubectl pm advise "$1" -n "$2" --context "$3"; printf "\nPress Enter to go back. "; read -r _
    - sh
    - $RESOURCE_NAME/$NAME
    - $NAMESPACE
    - $CONTEXT
  podmonitor-top:
    shortCut: Shift-B
    description: Top
    scopes: [pods, deployments, statefulsets, daemonsets, jobs, cronjobs]
    command: sh
    background: false
    args:
    - -c
    - kubectl pm top "$1" -n "$2" --context "$3"
    - sh
    - $RESOURCE_NAME/$NAME
    - $NAMESPACE
    - $CONTEXT
  podmonitor-why-node:
    shortCut: Shift-Y
    description: Why
    scopes: [nodes]
    command: sh
    background: false
    args:
    - -c
    - kubectl pm why "$1" --context "$3"; printf "\nPress Enter to go back. "; read -r _
    - sh
    - $RESOURCE_NAME/$NAME
    - $NAMESPACE
    - $CONTEXT
  podmonitor-top-node:
    shortCut: Shift-B
    description: Top
    scopes: [nodes]
    command: sh
    background: false
    args:
    - -c
    - kubectl pm top "$1" --context "$3"
    - sh
    - $RESOURCE_NAME/$NAME
    - $NAMESPACE
    - $CONTEXT
