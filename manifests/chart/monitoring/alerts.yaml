# A Prometheus rule file, and the body of the chart's PrometheusRule. It expects job="nodefit",
# and job="nodefit-examiner" of the examiner.
groups:
- name: nodefit-health
  rules:
  - alert: NodefitDown
    expr: absent(up{job="nodefit"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "No nodefit replica answers."
      runbook_url: docs/guides/runbook.md#nodefitdown
  - alert: NodefitReplicaDown
    expr: up{job="nodefit"} == 0 and on (job) up == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "nodefit at {{ $labels.instance }} does not answer."
      runbook_url: docs/guides/runbook.md#nodefitreplicadown
  - alert: NodefitRestarting
    expr: changes(nodefit_process_start_time_seconds[30m]) >= 3
    labels: {severity: warning}
    annotations:
      summary: "nodefit at {{ $labels.instance }} keeps restarting."
      runbook_url: docs/guides/runbook.md#nodefitrestarting
  - alert: NodefitIndexUnsynced
    expr: nodefit_index_synced == 0
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: "nodefit at {{ $labels.instance }} has not listed the nodes."
      runbook_url: docs/guides/runbook.md#nodefitindexunsynced
  - alert: NodefitWatchBroken
    expr: |-
      nodefit_watch_healthy{resource!="nodefeatures"} == 0
      or (nodefit_watch_healthy == 0 and ignoring (resource) nodefit_nfd_installed == 1)
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "nodefit at {{ $labels.instance }} cannot watch {{ $labels.resource }}."
      runbook_url: docs/guides/runbook.md#nodefitwatchbroken
  - alert: NodefitNfdMissing
    expr: min(nodefit_nfd_installed) == 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "The NodeFeature CRD is not installed."
      runbook_url: docs/guides/runbook.md#nodefitnfdmissing
  - alert: NodefitNodesWithoutFeatures
    expr: |-
      max(nodefit_nodes_without_features / nodefit_index_nodes and nodefit_nfd_installed == 1) > 0.1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value | humanizePercentage }} of the nodes have published no NFD features."
      runbook_url: docs/guides/runbook.md#nodefitnodeswithoutfeatures
  - alert: NodefitConfigRefused
    expr: nodefit_config_valid == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "nodefit at {{ $labels.instance }} refused its changed config."
      runbook_url: docs/guides/runbook.md#nodefitconfigrefused
  - alert: NodefitCertificatesRefused
    expr: nodefit_certificates_valid == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "nodefit at {{ $labels.instance }} refused its changed certificate."
      runbook_url: docs/guides/runbook.md#nodefitcertificatesrefused
- name: nodefit-scheduling
  rules:
  - alert: NodefitSlowFilter
    expr: |-
      histogram_quantile(0.9,
        sum by (le) (rate(nodefit_request_duration_seconds_bucket{verb="filter"}[5m]))) > 0.025
      and sum(rate(nodefit_requests_total{verb="filter"}[5m])) > 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "A tenth of the filter calls take over {{ $value | humanizeDuration }}."
      runbook_url: docs/guides/runbook.md#nodefitslowfilter
  - alert: NodefitCallsRefused
    expr: |-
      sum(rate(nodefit_requests_total{code="400"}[5m])) > 0
      or sum(rate(nodefit_limit_refusals_total[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "nodefit refuses calls as malformed or over a limit."
      runbook_url: docs/guides/runbook.md#nodefitcallsrefused
  - alert: NodefitWakesFailing
    expr: sum(rate(nodefit_wake_failures_total[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "nodefit cannot wake rejected Pods."
      runbook_url: docs/guides/runbook.md#nodefitwakesfailing
  - alert: NodefitPodStuck
    expr: max by (namespace, lacks) (nodefit_stuck_longest_seconds) >= 900
    labels: {severity: warning}
    annotations:
      summary: "A Pod in {{ $labels.namespace }} has fitted no node for {{ $value | humanizeDuration }}: {{ $labels.lacks }}."
      runbook_url: docs/guides/runbook.md#nodefitpodstuck
  - alert: NodefitPodsDrifted
    expr: max(increase(nodefit_drifted_pods_total[30m])) > 0
    labels: {severity: info}
    annotations:
      summary: "Running Pods are on nodes that no longer fit them."
      runbook_url: docs/guides/runbook.md#nodefitpodsdrifted
- name: nodefit-registries
  rules:
  - alert: NodefitLookupsFailing
    expr: |-
      sum(rate(nodefit_lookups_total{result=~"timeout|throttled|unavailable"}[10m]))
      / sum(rate(nodefit_lookups_total[10m])) > 0.25
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Registries leave {{ $value | humanizePercentage }} of the look-ups unanswered."
      runbook_url: docs/guides/runbook.md#nodefitlookupsfailing
  - alert: NodefitPrivateImagesUnchecked
    expr: sum(increase(nodefit_unchecked_images_total{cause="unauthorized"}[1h])) > 0
    labels: {severity: warning}
    annotations:
      summary: "Private images are placed unchecked, for lack of credentials."
      runbook_url: docs/guides/runbook.md#nodefitprivateimagesunchecked
  - alert: NodefitImagesUnchecked
    expr: |-
      sum by (cause) (increase(nodefit_unchecked_images_total{cause!~"unauthorized|not_found"}[1h])) > 0
    labels: {severity: warning}
    annotations:
      summary: "Images are placed unchecked after failed look-ups ({{ $labels.cause }})."
      runbook_url: docs/guides/runbook.md#nodefitimagesunchecked
- name: nodefit-examiner
  rules:
  - alert: NodefitExaminerDown
    # One that was switched off on purpose is forgotten after six hours.
    expr: |-
      count(count_over_time(up{job="nodefit-examiner"}[6h]))
      unless max(nodefit_examiner_leader * nodefit_profiles_listed) == 1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "No examiner is at work, so new images are not read."
      runbook_url: docs/guides/runbook.md#nodefitexaminerdown
  - alert: NodefitExaminerBehind
    expr: max(nodefit_examiner_longest_wait_seconds and nodefit_examiner_leader == 1) > 30
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "New images wait {{ $value | humanizeDuration }} for the examiner to begin."
      runbook_url: docs/guides/runbook.md#nodefitexaminerbehind
  - alert: NodefitExaminerWritesFailing
    expr: sum(rate(nodefit_examiner_writes_total{result="failed"}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "The examiner cannot store what it finds."
      runbook_url: docs/guides/runbook.md#nodefitexaminerwritesfailing
  - alert: NodefitImagesNotRead
    expr: |-
      sum by (result) (increase(nodefit_examiner_readings_total{result=~"unreadable|unavailable"}[1h])) > 0
    labels: {severity: info}
    annotations:
      summary: "The examiner has found images {{ $labels.result }}."
      runbook_url: docs/guides/runbook.md#nodefitimagesnotread
- name: nodefit-repair
  rules:
  - alert: NodefitPodsCrashedOnUnfitNodes
    expr: max(increase(nodefit_node_crashes_total[30m])) > 0
    labels: {severity: info}
    annotations:
      summary: "Pods have crashed because of the nodes that they were on."
      runbook_url: docs/guides/runbook.md#nodefitpodscrashedonunfitnodes
  - alert: NodefitPodsKeepCrashing
    expr: max by (outcome) (nodefit_crashing_pods) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value }} Pods crash because of their node, and stay there ({{ $labels.outcome }})."
      runbook_url: docs/guides/runbook.md#nodefitpodskeepcrashing
  - alert: NodefitRepairWritesFailing
    expr: sum(rate(nodefit_repair_writes_total{result="failed"}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "nodefit cannot store its lessons or its evictions."
      runbook_url: docs/guides/runbook.md#nodefitrepairwritesfailing
- name: nodefit-rollout
  rules:
  - alert: NodefitPoolIsolated
    expr: max(nodefit_isolated_pools) > 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "{{ $value }} pool(s) take no Pods that need a declared feature."
      runbook_url: docs/guides/runbook.md#nodefitpoolisolated
  - alert: NodefitRolloutStateUnavailable
    expr: nodefit_rollout_state_healthy == 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "nodefit at {{ $labels.instance }} cannot read or write the rollout state."
      runbook_url: docs/guides/runbook.md#nodefitrolloutstateunavailable
  - alert: NodefitStaleNodes
    expr: max by (pool, kubelet_minor) (nodefit_pool_stale_nodes / nodefit_pool_nodes) > 0.1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Pool {{ $labels.pool }} has stale nodes on kubelet {{ $labels.kubelet_minor }}."
      runbook_url: docs/guides/runbook.md#nodefitstalenodes
  - alert: NodefitPoolPartlyReporting
    expr: min by (pool, kubelet_minor) (nodefit_pool_reporting_nodes / nodefit_pool_nodes) > 0 < 1
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "In pool {{ $labels.pool }}, some {{ $labels.kubelet_minor }} kubelets declare nothing."
      runbook_url: docs/guides/runbook.md#nodefitpoolpartlyreporting
  - alert: NodefitFeatureSetsDiffer
    expr: max by (pool, kubelet_minor) (nodefit_pool_feature_sets) > 1
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: "In pool {{ $labels.pool }}, {{ $labels.kubelet_minor }} kubelets declare different features."
      runbook_url: docs/guides/runbook.md#nodefitfeaturesetsdiffer
  - alert: NodefitConfigsDiffer
    expr: count(count by (fingerprint) (nodefit_config_info)) > 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "nodefit's replicas run different configs."
      runbook_url: docs/guides/runbook.md#nodefitconfigsdiffer
  - alert: NodefitPodsFitNowhere
    expr: |-
      sum(rate(nodefit_decisions_total{result="none_fit"}[10m]))
      / sum(rate(nodefit_decisions_total[10m])) > 0.5
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: "{{ $value | humanizePercentage }} of the filter calls find no fitting node."
      runbook_url: docs/guides/runbook.md#nodefitpodsfitnowhere
  - alert: NodefitUpdatesRefused
    expr: |-
      sum by (pool, kubelet_minor) (
        rate(nodefit_pool_rejections_total{stage="update",mode="enforce"}[10m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "The webhook keeps refusing Pods of pool {{ $labels.pool }}."
      runbook_url: docs/guides/runbook.md#nodefitupdatesrefused
  - alert: NodefitAuditWouldReject
    expr: sum by (pool, kubelet_minor) (rate(nodefit_pool_rejections_total{mode="audit"}[10m])) > 0
    for: 15m
    labels: {severity: info}
    annotations:
      summary: "Enforce would reject nodes or updates in pool {{ $labels.pool }}."
      runbook_url: docs/guides/runbook.md#nodefitauditwouldreject
  - alert: NodefitPodsGatedTooLong
    expr: max(nodefit_steering_longest_wait_seconds) > 240
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "A Pod has waited {{ $value | humanizeDuration }} for nodefit to lift its gate."
      runbook_url: docs/guides/runbook.md#nodefitpodsgatedtoolong
  - alert: NodefitSteeringWritesFailing
    expr: sum by (kind) (rate(nodefit_steering_writes_total{result="failed"}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: "Steering's writes of the kind {{ $labels.kind }} keep failing."
      runbook_url: docs/guides/runbook.md#nodefitsteeringwritesfailing
  - alert: NodefitForecastWrong
    expr: sum(increase(nodefit_steering_wrong_forecasts_total[30m])) > 0
    labels: {severity: warning}
    annotations:
      summary: "A new node lacks what its pool was expected to have."
      runbook_url: docs/guides/runbook.md#nodefitforecastwrong
