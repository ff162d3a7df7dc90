# Alert rules for the output of mend.metrics(). docs/incidents.md says how to have it scraped.
groups:
  - name: pg_mend
    rules:
      - alert: PgMendMetricsMissing
        expr: absent(pg_mend_health_ok)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No metrics are coming from pg_mend, so none of its other alerts can fire.

      - alert: PgMendMetricsStale
        expr: time() - pg_mend_metrics_timestamp_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The metrics of pg_mend are old. Its database is unreachable, or nothing is writing them.

      - alert: PgMendPollerDown
        expr: pg_mend_health_ok{check="poller"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Retries and escalations have stopped. "pg-mend health" says which poller is missing.

      - alert: PgMendUnhealthy
        expr: pg_mend_health_ok{check!="poller"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.check }} check fails. "pg-mend health" says what to do.

      - alert: PgMendIncidentUnattended
        expr: pg_mend_incidents{state="open"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} has an incident that nobody has acknowledged.

      - alert: PgMendBreakerOpen
        expr: pg_mend_breaker_open == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Breaker {{ $labels.name }} has held work back for 10 minutes.

      # The health check "overdue", for each queue.
      - alert: PgMendBacklog
        expr: pg_mend_overdue_seconds{work="retry"} >= 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A retry in queue {{ $labels.queue }} has been due for over 15 minutes.

      # New work may just be plentiful, so health() fails only once it has stalled.
      - alert: PgMendBacklog
        expr: pg_mend_overdue_seconds{work="new"} >= 900
        for: 5m
        labels: {severity: info}
        annotations:
          summary: A new task in queue {{ $labels.queue }} has been due for over 15 minutes.

      - alert: PgMendQueueLeftPaused
        expr: pg_mend_queue_paused == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} has been paused for 4 hours.
