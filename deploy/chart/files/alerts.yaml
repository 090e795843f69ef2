# A copy of deploy/monitoring/alerts.yaml. Made by `make generate`. Do not edit.
# Prometheus alert rules for one hub. Every replica counts the whole fleet, so the rules take the largest count.
groups:
- name: hostward-hub
  rules:
  - alert: HostwardHubDown
    expr: absent(hostward_ready == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "No replica of the hub is ready."
      description: "Running clusters carry on, but nothing changes and no key is revoked. See the hub's log, and /readyz."
  - alert: HostwardReplicaNotReady
    expr: hostward_ready == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "The replica {{ $labels.instance }} is not ready."
      description: "Its /readyz says why."
  - alert: HostwardNoLeader
    expr: max(hostward_leader) == 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "No replica runs the controllers."
      description: "See the hub's log, and: kubectl -n hostward-system get leases"
  - alert: HostwardDiskNearlyFull
    expr: hostward_data_free_bytes < 512 * 1024 * 1024
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "The disk of the hub {{ $labels.instance }} is nearly full."
      description: "Its store stops when there is no room. Make room, and leave the folder etcd alone."
  - alert: HostwardStoreNearlyFull
    expr: hostward_store_size_bytes / hostward_store_quota_bytes >= 0.8
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "The embedded etcd of the hub {{ $labels.instance }} is near its quota."
      description: "Compacting and defragmenting have not made enough room. See: hostward status"
  - alert: HostwardReconcilesFailing
    expr: >-
      sum by (controller) (rate(hostward_reconcile_failures_total[10m]))
      / sum by (controller) (rate(hostward_reconciles_total[10m])) > 0.5
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Most passes of the controller {{ $labels.controller }} fail."
      description: "See the leader's log."
  - alert: HostwardQueueBacklog
    expr: max by (controller) (hostward_queue_depth) > 1000
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "The controller {{ $labels.controller }} is behind by {{ $value }} keys."
      description: "The store may be slow, or the hub short of CPU."
  - alert: HostwardAgentsRefused
    expr: sum by (reason) (rate(hostward_refusals_total[15m])) > 0.1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "Agents keep being refused: {{ $labels.reason }}."
      description: "See the hub's log, and: hostward status"
- name: hostward-fleet
  rules:
  - alert: HostwardHostsOffline
    expr: sum(max by (phase) (hostward_hosts_offline{phase=~"Installing|Running|Cleaning"})) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "Hosts in use that are offline: {{ $value }}."
      description: "See: hostward status"
  - alert: HostwardManyHostsOffline
    expr: >-
      sum(max by (phase) (hostward_hosts_offline)) >= 3
      and sum(max by (phase) (hostward_hosts_offline)) / sum(max by (phase) (hostward_hosts{phase!="Pending"})) > 0.2
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: "Over a fifth of the hosts are offline: {{ $value }}."
      description: "Check the way from them to the hub's link port. See: hostward status"
  - alert: HostwardHostsQuarantined
    expr: max(hostward_hosts{phase="Quarantined"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Hosts in quarantine: {{ $value }}."
      description: "See: hostward status"
  - alert: HostwardMachinesFailed
    expr: max(hostward_machines{phase="Failed"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "Machines that failed to install: {{ $value }}."
      description: "See: hostward status"
  - alert: HostwardMachinesPending
    expr: max(hostward_machines{phase="Pending"}) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: "Machines that wait to be installed: {{ $value }}."
      description: "See: hostward status"
  - alert: HostwardUpgradeHalted
    expr: max(hostward_upgrades{phase="Halted"}) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "Upgrades that have halted: {{ $value }}."
      description: "See: hostward upgrade list -A"
  - alert: HostwardClustersNotReady
    expr: max(hostward_not_ready{kind="HostwardCluster"}) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "Workload clusters that are not ready: {{ $value }}."
      description: "See: hostward status"
  - alert: HostwardPoolsShort
    expr: max(hostward_pools_short) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "Pools with fewer hosts than they ask for: {{ $value }}."
      description: "See: hostward pool list -A"
  - alert: HostwardNetworksNearlyFull
    expr: max(hostward_networks_nearly_full) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Networks that have lent 90% of their addresses: {{ $value }}."
      description: "See: hostward network definitions"
  - alert: HostwardNetworksFull
    expr: max(hostward_networks_full) > 0
    for: 15m
    labels: {severity: critical}
    annotations:
      summary: "Networks with no address left: {{ $value }}."
      description: "New hosts get none. See: hostward network definitions"
  - alert: HostwardRevocationsPending
    expr: max(hostward_hosts_with_revoked_keys) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Hosts that still give SSH access that was taken away: {{ $value }}."
      description: "See: hostward status"
