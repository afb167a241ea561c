# Prometheus alerting rules for `tupletrail forward`, `collect` and `serve`. They expect the scrape job
# to be named tupletrail. Set the thresholds to suit your disk and how fresh the trail must be.
groups:
  - name: tupletrail
    rules:
      - alert: TupletrailDown
        expr: up{job="tupletrail"} == 0 or absent(up{job="tupletrail"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A tupletrail instance cannot be scraped."

      # The same judgement as the Health view and `tupletrail status`.
      - alert: TupletrailUnhealthy
        expr: max by (stage) (tupletrail_first_problem) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Look at the stage {{ $labels.stage }} first. Run tupletrail status."

      - alert: TupletrailNotChecked
        expr: max by (stage) (tupletrail_stage_not_checked) == 1 unless on () tupletrail_first_problem
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The stage {{ $labels.stage }} cannot be seen, so the trail may be incomplete. Run tupletrail status."

      - alert: TupletrailNoLeader
        expr: max by (source, forwarder) (tupletrail_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No instance of {{ $labels.forwarder }} is publishing. Run tupletrail doctor."

      - alert: TupletrailNotReady
        expr: tupletrail_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use PostgreSQL or Kafka. Read its log."

      - alert: TupletrailBehind
        expr: >
          max by (source, forwarder) (tupletrail_oldest_unpublished_age_seconds) > 300
          unless on (source, forwarder) tupletrail_first_problem{stage="kafka"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.forwarder }} is {{ $value | humanizeDuration }} behind. Run tupletrail status."

      - alert: TupletrailRetainingWal
        expr: max by (source, forwarder) (tupletrail_retained_wal_bytes) > 5 * 1024 ^ 3
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The slot of {{ $labels.forwarder }} holds {{ $value | humanize1024 }}B of WAL."

      - alert: TupletrailRetentionBlocked
        expr: max by (source) (tupletrail_expired_bytes) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Expired segments of {{ $labels.source }} are not dropped. Run tupletrail status."

      - alert: TupletrailErrors
        expr: increase(tupletrail_errors_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to use {{ $labels.server }}. Read its log."

      - alert: TupletrailRefilled
        expr: increase(tupletrail_refills_total[30m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.forwarder }} refilled from the outbox, so consumers may see repeats."

      - alert: TupletrailCollectorBehind
        expr: >
          min by (group) (tupletrail_collector_lag_seconds) > 300
          unless on (group) tupletrail_first_problem{stage=~"kafka|store"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value | humanizeDuration }} behind. Read a collector's log."

      - alert: TupletrailDeadLetters
        expr: increase(tupletrail_collector_dead_letters_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} met records that are not events. See trail.dead_letters."

      # The counter rises as a collector starts, which increase() would miss.
      - alert: TupletrailRecordsExpired
        expr: >
          tupletrail_collector_expired_records_total > 0 unless
          tupletrail_collector_expired_records_total == tupletrail_collector_expired_records_total offset 1h
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted records before {{ $labels.instance }} stored them. Run tupletrail replay."

      - alert: TupletrailDutyFailing
        expr: increase(tupletrail_duty_errors_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.duty }} work of {{ $labels.instance }} keeps failing. Read its log."

      - alert: TupletrailMirrorStalled
        expr: tupletrail_mirror_stalled_tables > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A mirror table of group {{ $labels.group }} is held up. See trail.mirror_status."

      - alert: TupletrailSearchBehind
        expr: tupletrail_search_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The search index of group {{ $labels.group }} is {{ $value | humanizeDuration }} behind."

      - alert: TupletrailArchiveDamaged
        expr: increase(tupletrail_archive_damaged_files_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The archive of group {{ $labels.group }} has a damaged file. Run tupletrail archive verify."

      - alert: TupletrailNotVerified
        expr: tupletrail_seal_problems > 0
        labels: {severity: critical}
        annotations:
          summary: "Events or seals of group {{ $labels.group }} do not verify. See trail.seal_problems."

      - alert: TupletrailCheckViolated
        expr: increase(tupletrail_check_violations_total[30m]) > 0
        labels: {severity: info}
        annotations:
          summary: "Check {{ $labels.check }} has new violations. See trail.violations."

      - alert: TupletrailCheckBroken
        expr: tupletrail_check_run_errors > 1
        labels: {severity: warning}
        annotations:
          summary: "Check {{ $labels.check }} cannot run. See trail.check_status."
