# promtool test rules e2e/tests/alerts.yaml
# Each alert is silent at first, while all is well, and fires later.
rule_files: [../../charts/federation-controller/files/alerts.yaml]
tests:
- interval: 1m
  input_series:
  - series: federation_controller_build_info{version="0.5.0"}
    values: 1x10 stale
  alert_rule_test:
  - eval_time: 10m
    alertname: FederationControllerDown
  - eval_time: 20m
    alertname: FederationControllerDown
    exp_alerts:
    - exp_labels: {severity: "critical"}
      exp_annotations: {summary: "No replica of federation-controller can be scraped."}
- interval: 1m
  input_series:
  - series: federation_controller_shard_held{shard="1",pod="a"}
    values: 1x10 0x30
  - series: federation_controller_shard_held{shard="1",pod="b"}
    values: 0x40
  alert_rule_test:
  - eval_time: 10m
    alertname: FederationShardUnheld
  - eval_time: 20m
    alertname: FederationShardUnheld
    exp_alerts:
    - exp_labels: {severity: "critical", shard: "1"}
      exp_annotations: {summary: "No replica holds shard 1."}
- interval: 1m
  input_series:
  - series: federation_controller_unready_watches
    values: 0x10 1x30
  alert_rule_test:
  - eval_time: 10m
    alertname: FederationWatchFailing
  - eval_time: 20m
    alertname: FederationWatchFailing
    exp_alerts:
    - exp_labels: {severity: "warning"}
      exp_annotations: {summary: "A watch of federation-controller keeps failing."}
- interval: 1m
  input_series:
  - series: federation_controller_objects{federation="f",reason="ApiError"}
    values: 0x10 2x30
  - series: federation_controller_objects{federation="f",reason="Provisioned"}
    values: 5x40
  alert_rule_test:
  - eval_time: 10m
    alertname: FederationReconcileErrors
  - eval_time: 25m
    alertname: FederationReconcileErrors
    exp_alerts:
    - exp_labels: {severity: "warning", federation: "f"}
      exp_annotations: {summary: "Objects of f cannot be reconciled."}
- interval: 1m
  input_series:
  - series: federation_controller_queue_depth
    values: 5x10 500x30
  alert_rule_test:
  - eval_time: 10m
    alertname: FederationQueueBacklog
  - eval_time: 30m
    alertname: FederationQueueBacklog
    exp_alerts:
    - exp_labels: {severity: "warning"}
      exp_annotations: {summary: "Work has been piling up in federation-controller."}
- interval: 1m
  input_series:
  - series: federation_controller_allocated{federation="f",resource="pods"}
    values: 50x10 95x30
  - series: federation_controller_budget{federation="f",resource="pods"}
    values: 100x40
  alert_rule_test:
  - eval_time: 10m
    alertname: FederationBudgetNearlyFull
  - eval_time: 30m
    alertname: FederationBudgetNearlyFull
    exp_alerts:
    - exp_labels: {severity: "info", federation: "f", resource: "pods"}
      exp_annotations: {summary: "f has over 90% of its pods."}
- interval: 1m
  input_series:
  - series: federation_controller_objects{federation="f",reason="TooManyGroups"}
    values: 0x10 1x30
  alert_rule_test:
  - eval_time: 10m
    alertname: FederationGroupsWaiting
  - eval_time: 30m
    alertname: FederationGroupsWaiting
    exp_alerts:
    - exp_labels: {severity: "warning", federation: "f"}
      exp_annotations: {summary: "Groups of f are waiting for room."}
- interval: 1m
  input_series:
  - series: federation_controller_credential_expiry_timestamp_seconds{federation="f"}
    values: 2400x40
  - series: federation_controller_credential_life_seconds{federation="f"}
    values: 2400x40
  alert_rule_test:
  - eval_time: 10m
    alertname: FederationCredentialExpiring
  - eval_time: 35m
    alertname: FederationCredentialExpiring
    exp_alerts:
    - exp_labels: {severity: "critical", federation: "f"}
      exp_annotations: {summary: "A token of f is overdue for renewal."}
- interval: 1m
  input_series:
  - series: federation_controller_oldest_deletion_age_seconds
    values: 0+60x40
  alert_rule_test:
  - eval_time: 10m
    alertname: FederationDeletionStuck
  - eval_time: 40m
    alertname: FederationDeletionStuck
    exp_alerts:
    - exp_labels: {severity: "warning"}
      exp_annotations: {summary: "A deletion has been going on for over 30 minutes."}
- interval: 1m
  input_series:
  - series: federation_controller_terms{kind="Cluster",federation="f",reason="Open"}
    values: 1x10 0x30
  - series: federation_controller_ending_terms{kind="Cluster",federation="f",group="",reason=""}
    values: 0x10 stale
  - series: federation_controller_ending_terms{kind="Cluster",federation="f",group="",reason="HoursLow"}
    values: _x11 1x10 stale
  - series: federation_controller_ending_terms{kind="ClusterNS",federation="f",group="atlas",reason="EndingSoon"}
    values: _x11 1x10 stale
  - series: federation_controller_terms{kind="Cluster",federation="f",reason="HoursSpent"}
    values: 0x21 1x19
  alert_rule_test:
  - eval_time: 10m
    alertname: FederationTermEnding
  - eval_time: 20m
    alertname: FederationTermEnding
    exp_alerts:
    - exp_labels: {severity: "info", federation: "f", kind: "Cluster", reason: "HoursLow"}
      exp_annotations: {summary: "The term of a Cluster of f is near its end (HoursLow)."}
    - exp_labels: {severity: "info", federation: "f", kind: "ClusterNS", group: "atlas", reason: "EndingSoon"}
      exp_annotations: {summary: "The term of the group atlas of f is near its end (EndingSoon)."}
  - eval_time: 20m
    alertname: FederationTermEnded
  - eval_time: 30m
    alertname: FederationTermEnding
  - eval_time: 30m
    alertname: FederationTermEnded
    exp_alerts:
    - exp_labels: {severity: "warning", federation: "f", kind: "Cluster", reason: "HoursSpent"}
      exp_annotations: {summary: "The term of a Cluster of f is over (HoursSpent)."}
# At first a pod takes its longest grace period to stop, which is no cause for alarm.
- interval: 1m
  input_series:
  - series: federation_controller_overdue_notices{federation="f"}
    values: 1x6 0x4 1x30
  alert_rule_test:
  - eval_time: 6m
    alertname: FederationNoticeOverdue
  - eval_time: 25m
    alertname: FederationNoticeOverdue
    exp_alerts:
    - exp_labels: {severity: "warning", federation: "f"}
      exp_annotations: {summary: "f still holds hardware after its notice ended."}
- interval: 1m
  input_series:
  - series: federation_controller_meter_failing{federation="f"}
    values: 1x2 0x4 1x30
  alert_rule_test:
  - eval_time: 6m
    alertname: FederationMeterFailing
  - eval_time: 20m
    alertname: FederationMeterFailing
    exp_alerts:
    - exp_labels: {severity: "warning", federation: "f"}
      exp_annotations: {summary: "The hours of f are not being recorded, or not copied to its GroupUsages."}
- interval: 1m
  input_series:
  - series: federation_controller_late_handovers{federation="f", holder="atlas"}
    values: 1x30
  alert_rule_test:
  - eval_time: 5m
    alertname: FederationBookingLate
  - eval_time: 10m
    alertname: FederationBookingLate
    exp_alerts:
    - exp_labels: {severity: "critical", federation: "f", holder: "atlas"}
      exp_annotations: {summary: "atlas still holds hardware that another group of f has booked."}
# busy works, and quiet does not. unasked runs no pod. mig has busy slices whose GPU_UTIL is 0, and unknown has no sample that can be trusted.
- interval: 4m
  input_series:
  - series: 'federation_controller_devices_granted{federation="f",group="busy",resource="nvidia.com/gpu"}'
    values: 2x100
  - series: 'federation_controller_devices_requested{federation="f",group="busy",resource="nvidia.com/gpu"}'
    values: 2x100
  - series: 'federation_controller_devices_granted{federation="f",group="quiet",resource="nvidia.com/gpu"}'
    values: 2x100
  - series: 'federation_controller_devices_requested{federation="f",group="quiet",resource="nvidia.com/gpu"}'
    values: 2x100
  - series: 'federation_controller_devices_granted{federation="f",group="unasked",resource="nvidia.com/gpu"}'
    values: 2x100
  - series: 'federation_controller_devices_requested{federation="f",group="unasked",resource="nvidia.com/gpu"}'
    values: 0x100
  - series: 'federation_controller_devices_granted{federation="f",group="mig",resource="nvidia.com/gpu"}'
    values: 2x100
  - series: 'federation_controller_devices_requested{federation="f",group="mig",resource="nvidia.com/gpu"}'
    values: 2x100
  - series: 'federation_controller_devices_granted{federation="f",group="unknown",resource="nvidia.com/gpu"}'
    values: 2x100
  - series: 'federation_controller_devices_requested{federation="f",group="unknown",resource="nvidia.com/gpu"}'
    values: 2x100
  - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="0",namespace="gpu-operator",exported_namespace="busy"}'
    values: 90x100
  - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="1",namespace="gpu-operator",exported_namespace="busy"}'
    values: 0x100
  - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="2",namespace="gpu-operator",exported_namespace="quiet"}'
    values: 1x100
  - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="3",namespace="quiet"}'
    values: 0x100
  - series: 'DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="3",namespace="quiet"}'
    values: 0x100
  - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="4",GPU_I_ID="1",namespace="mig"}'
    values: 0x100
  - series: 'DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="4",GPU_I_ID="1",namespace="mig"}'
    values: 0.8x100
  - series: 'DCGM_FI_DEV_GPU_UTIL{gpu="4",GPU_I_ID="2",namespace="unknown"}'
    values: 0x100
  promql_expr_test:
  - expr: federation:idle_devices + 0
    eval_time: 20m
    exp_samples:
    - {labels: '{federation="f",group="busy"}', value: 1}
    - {labels: '{federation="f",group="quiet"}', value: 2}
    - {labels: '{federation="f",group="unasked"}', value: 2}
    - {labels: '{federation="f",group="mig"}', value: 0}
    - {labels: '{federation="f",group="unknown"}', value: 0}
  alert_rule_test:
  - eval_time: 5h
    alertname: FederationDevicesIdle
  - eval_time: 6h30m
    alertname: FederationDevicesIdle
    exp_alerts:
    - exp_labels: {severity: "info", federation: "f", group: "quiet"}
      exp_annotations: {summary: "Over half of the devices that quiet of f is granted have done no work for 6 hours."}
    - exp_labels: {severity: "info", federation: "f", group: "unasked"}
      exp_annotations: {summary: "Over half of the devices that unasked of f is granted have done no work for 6 hours."}
