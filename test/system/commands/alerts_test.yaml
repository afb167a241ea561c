# For `promtool test rules`.
rule_files: [../../../config/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy leader and its standby raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="tupletrail",instance="a"}', values: 1x90}
      - {series: 'tupletrail_leader{source="s",forwarder="f",instance="a"}', values: 1x90}
      - {series: 'tupletrail_leader{source="s",forwarder="f",instance="b"}', values: 0x90}
      - {series: 'tupletrail_ready{source="s",forwarder="f",instance="a"}', values: 1x40 0x3 1x50}
      - {series: 'tupletrail_oldest_unpublished_age_seconds{source="s",forwarder="f"}', values: 2x90}
      - {series: 'tupletrail_retained_wal_bytes{source="s",forwarder="f"}', values: 1e9x90}
      - {series: 'tupletrail_expired_bytes{source="s",forwarder="f"}', values: 0x30 1e9x2 0x60}
      - {series: 'tupletrail_errors_total{server="kafka",instance="a"}', values: 0x40 2x50}
      - {series: 'tupletrail_refills_total{source="s",forwarder="f"}', values: 1x90}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[90m])
        eval_time: 90m
        exp_samples: []

  - name: a long outage raises each alert once
    interval: 1m
    input_series:
      - {series: 'up{job="tupletrail",instance="b"}', values: 0x90}
      - {series: 'tupletrail_leader{source="s",forwarder="f",instance="a"}', values: 0x90}
      - {series: 'tupletrail_ready{source="s",forwarder="f",instance="a"}', values: 0x90}
      - {series: 'tupletrail_oldest_unpublished_age_seconds{source="s",forwarder="f"}', values: 0+60x90}
      - {series: 'tupletrail_retained_wal_bytes{source="s",forwarder="f"}', values: 0+1073741824x90}
      - {series: 'tupletrail_expired_bytes{source="s",forwarder="f"}', values: 1e9x90}
      - {series: 'tupletrail_errors_total{server="kafka",instance="a"}', values: 0+2x90}
      - {series: 'tupletrail_refills_total{source="s",forwarder="f"}', values: 0x60 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="TupletrailDown"}', value: 1}
          - {labels: '{alertname="TupletrailNoLeader"}', value: 1}
          - {labels: '{alertname="TupletrailNotReady"}', value: 1}
          - {labels: '{alertname="TupletrailBehind"}', value: 1}
          - {labels: '{alertname="TupletrailRetainingWal"}', value: 1}
          - {labels: '{alertname="TupletrailRetentionBlocked"}', value: 1}
          - {labels: '{alertname="TupletrailErrors"}', value: 1}
          - {labels: '{alertname="TupletrailRefilled"}', value: 1}
    alert_rule_test:
      - alertname: TupletrailBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {source: s, forwarder: f, severity: warning}
            exp_annotations: {summary: f is 20m 0s behind. Run tupletrail status.}
      - alertname: TupletrailRetainingWal
        eval_time: 30m
        exp_alerts:
          - exp_labels: {source: s, forwarder: f, severity: critical}
            exp_annotations: {summary: The slot of f holds 30GiB of WAL.}

  - name: a job that is not scraped at all is down
    interval: 1m
    alert_rule_test:
      - alertname: TupletrailDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: tupletrail, severity: warning}
            exp_annotations: {summary: A tupletrail instance cannot be scraped.}

  - name: a collector's troubles raise each alert, and end with it
    interval: 1m
    input_series:
      - {series: 'up{job="tupletrail",instance="c"}', values: 1x120}
      - {series: 'tupletrail_collector_lag_seconds{group="g",instance="c"}', values: 0+60x30 1x90}
      - {series: 'tupletrail_collector_dead_letters_total{group="g",instance="c"}', values: 0x10 1x110}
      - {series: 'tupletrail_collector_expired_records_total{group="g",instance="c"}', values: 3x120}
      - {series: 'tupletrail_duty_errors_total{duty="mirror",instance="c"}', values: 0+2x30 60x90}
      - {series: 'tupletrail_mirror_stalled_tables{group="g",instance="c"}', values: 1x30 0x90}
      - {series: 'tupletrail_search_lag_seconds{group="g",instance="c"}', values: 0+60x30 0x90}
      - {series: 'tupletrail_archive_damaged_files_total{group="g",instance="c"}', values: 0x10 1x110}
      - {series: 'tupletrail_check_violations_total{check="k",instance="c"}', values: 0x10 1x110}
      - {series: 'tupletrail_seal_problems{group="g",instance="c"}', values: 1x30 0x90}
      - {series: 'tupletrail_check_run_errors{check="k",instance="c"}', values: 2x30 0x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TupletrailCollectorBehind"}', value: 1}
          - {labels: '{alertname="TupletrailDeadLetters"}', value: 1}
          - {labels: '{alertname="TupletrailRecordsExpired"}', value: 1}
          - {labels: '{alertname="TupletrailDutyFailing"}', value: 1}
          - {labels: '{alertname="TupletrailMirrorStalled"}', value: 1}
          - {labels: '{alertname="TupletrailSearchBehind"}', value: 1}
          - {labels: '{alertname="TupletrailArchiveDamaged"}', value: 1}
          - {labels: '{alertname="TupletrailNotVerified"}', value: 1}
          - {labels: '{alertname="TupletrailCheckViolated"}', value: 1}
          - {labels: '{alertname="TupletrailCheckBroken"}', value: 1}
      - expr: ALERTS
        eval_time: 100m
        exp_samples: []

  - name: while Kafka is down, it alone is named
    interval: 1m
    input_series:
      - {series: 'up{job="tupletrail",instance="a"}', values: 1x90}
      - {series: 'tupletrail_oldest_unpublished_age_seconds{source="s",forwarder="f"}', values: 0+60x40 0x50}
      - {series: 'tupletrail_first_problem{source="s",forwarder="f",stage="kafka"}', values: 1x40 stale}
      - {series: 'tupletrail_collector_lag_seconds{group="g"}', values: 0+60x40 0x50}
      - {series: 'tupletrail_first_problem{group="g",stage="kafka"}', values: 1x40 stale}
      - {series: 'tupletrail_stage_not_checked{group="g",stage="forwarder"}', values: 1x90}
    promql_expr_test:
      - expr: count by (alertname, stage) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="TupletrailUnhealthy",stage="kafka"}', value: 1}
      - expr: count by (alertname, stage) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="TupletrailNotChecked",stage="forwarder"}', value: 1}
