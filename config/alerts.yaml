# Prometheus alerting rules for `tupletrail forward`. They expect the scrape job to be named
# tupletrail. Set the thresholds to suit your disk and how fresh the trail must be.
groups:
  - name: tupletrail
    rules:
      - alert: TupletrailDown
        expr: up{job="tupletrail"} == 0 or absent(up{job="tupletrail"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A tupletrail instance cannot be scraped."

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
        expr: max by (source, forwarder) (tupletrail_oldest_unpublished_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.forwarder }} is {{ $value | humanizeDuration }} behind. Run tupletrail status."

      - alert: TupletrailRetainingWal
        expr: max by (source, forwarder) (tupletrail_retained_wal_bytes) > 10 * 1024 ^ 3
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
