groups:
- name: federation-controller
  rules:
  - alert: FederationControllerDown
    expr: absent(federation_controller_build_info)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "No replica of federation-controller can be scraped."
  - alert: FederationShardUnheld
    expr: sum by (shard) (federation_controller_shard_held) == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: "No replica holds shard {{ $labels.shard }}."
  - alert: FederationWatchFailing
    expr: max(federation_controller_unready_watches) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "A watch of federation-controller keeps failing."
  - alert: FederationReconcileErrors
    expr: sum by (federation) (federation_controller_objects{reason="ApiError"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Objects of {{ $labels.federation }} cannot be reconciled."
  - alert: FederationQueueBacklog
    expr: max(federation_controller_queue_depth) > 100
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Work has been piling up in federation-controller."
  - alert: FederationBudgetNearlyFull
    expr: max by (federation, resource) (federation_controller_allocated / (federation_controller_budget > 0)) > 0.9
    for: 15m
    labels: {severity: info}
    annotations:
      summary: "{{ $labels.federation }} has over 90% of its {{ $labels.resource }}."
  - alert: FederationGroupsWaiting
    expr: sum by (federation) (federation_controller_objects{reason=~"BudgetExceeded|TooManyGroups"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Groups of {{ $labels.federation }} are waiting for room."
  - alert: FederationCredentialExpiring
    expr: min by (federation) (federation_controller_credential_expiry_timestamp_seconds - time() < federation_controller_credential_life_seconds / 4)
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "A token of {{ $labels.federation }} is overdue for renewal."
  - alert: FederationDeletionStuck
    expr: max(federation_controller_oldest_deletion_age_seconds) > 1800
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "A deletion has been going on for over 30 minutes."
  - alert: FederationTermEnding
    expr: sum by (federation, kind, group, reason) (federation_controller_ending_terms) > 0
    for: 5m
    labels: {severity: info}
    annotations:
      summary: "The term of {{ if $labels.group }}the group {{ $labels.group }}{{ else }}a {{ $labels.kind }}{{ end }} of {{ $labels.federation }} is near its end ({{ $labels.reason }})."
  - alert: FederationTermEnded
    expr: sum by (federation, kind, reason) (federation_controller_terms{reason=~"Ended|HoursSpent"}) > 0
    for: 1m
    labels: {severity: warning}
    annotations:
      summary: "The term of a {{ $labels.kind }} of {{ $labels.federation }} is over ({{ $labels.reason }})."
  - alert: FederationNoticeOverdue
    expr: sum by (federation) (federation_controller_overdue_notices) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.federation }} still holds hardware after its notice ended."
  - alert: FederationMeterFailing
    expr: max by (federation) (federation_controller_meter_failing) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "The hours of {{ $labels.federation }} are not being recorded, or not copied to its GroupUsages."
  - alert: FederationBookingLate
    expr: max by (federation, holder) (federation_controller_late_handovers) > 0
    for: 6m
    labels: {severity: critical}
    annotations:
      summary: "{{ $labels.holder }} still holds hardware that another group of {{ $labels.federation }} has booked."
  - alert: FederationDevicesIdle
    expr: federation:idle_devices / sum by (federation, group) (max by (federation, group, resource) (federation_controller_devices_granted > 0)) > 0.5
    for: 6h
    labels: {severity: info}
    annotations:
      summary: "Over half of the devices that {{ $labels.group }} of {{ $labels.federation }} is granted have done no work for 6 hours."
- name: federation-controller-idle
  rules:
  # From dcgm-exporter. GPU_UTIL is wrong for a MIG slice, and some nodes have nothing else. A GPU with no sample is not counted.
  # The pod's namespace is in exported_namespace, unless the scrape has honorLabels.
  - record: federation:resting_gpus
    expr: >-
      count by (group) (label_replace(label_replace(
      (DCGM_FI_PROF_GR_ENGINE_ACTIVE or DCGM_FI_DEV_GPU_UTIL{GPU_I_ID=""} / 100) < 0.05,
      "group", "$1", "namespace", "(.+)"), "group", "$1", "exported_namespace", "(.+)"))
  - record: federation:unrequested_devices
    expr: >-
      sum by (federation, group) (max by (federation, group, resource) (
      clamp_min(federation_controller_devices_granted - federation_controller_devices_requested, 0)))
  - record: federation:idle_devices
    expr: federation:unrequested_devices + on (group) group_left () federation:resting_gpus or federation:unrequested_devices
