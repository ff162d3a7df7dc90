# For `promtool test rules`: each alert is quiet just before its time, and then fires for its cause alone.
rule_files: [../../docs/prometheus-rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'pg_mend_health_ok{check="poller"}', values: 0+0x20}
      - {series: 'pg_mend_health_ok{check="bloat"}', values: 0+0x20}
      - {series: 'pg_mend_health_ok{check="sources"}', values: 1+0x20}
      - {series: 'pg_mend_incidents{queue="mail",state="open"}', values: 1+0x30}
      - {series: 'pg_mend_incidents{queue="orders",state="acknowledged"}', values: 1+0x30}
      - {series: 'pg_mend_breaker_open{name="bank"}', values: 1+0x20}
      - {series: 'pg_mend_breaker_open{name="smtp"}', values: 1+0x5 0+0x14}
      - {series: 'pg_mend_overdue_seconds{queue="mail",work="retry"}', values: 0+60x30}
      - {series: 'pg_mend_overdue_seconds{queue="mail",work="new"}', values: 0+0x30}
      - {series: 'pg_mend_overdue_seconds{queue="orders",work="new"}', values: 0+60x30}
      - {series: pg_mend_metrics_timestamp_seconds, values: 0+60x10 600+0x20}
      - {series: 'pg_mend_queue_paused{queue="mail"}', values: 0+0x240}
      - {series: 'pg_mend_queue_paused{queue="orders"}', values: 1+0x240}
    alert_rule_test:
      - {alertname: PgMendPollerDown, eval_time: 4m}
      - alertname: PgMendPollerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, check: poller}
            exp_annotations:
              summary: Retries and escalations have stopped. "pg-mend health" says which poller is missing.

      - {alertname: PgMendUnhealthy, eval_time: 14m}
      - alertname: PgMendUnhealthy
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, check: bloat}
            exp_annotations:
              summary: The bloat check fails. "pg-mend health" says what to do.

      - {alertname: PgMendMetricsMissing, eval_time: 29m}
      - alertname: PgMendMetricsMissing
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No metrics are coming from pg_mend, so none of its other alerts can fire.

      - {alertname: PgMendMetricsStale, eval_time: 20m}
      - alertname: PgMendMetricsStale
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The metrics of pg_mend are old. Its database is unreachable, or nothing is writing them.

      - {alertname: PgMendIncidentUnattended, eval_time: 29m}
      - alertname: PgMendIncidentUnattended
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, queue: mail, state: open}
            exp_annotations:
              summary: Queue mail has an incident that nobody has acknowledged.

      - {alertname: PgMendBreakerOpen, eval_time: 9m}
      - alertname: PgMendBreakerOpen
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, name: bank}
            exp_annotations:
              summary: Breaker bank has held work back for 10 minutes.

      - {alertname: PgMendBacklog, eval_time: 19m}
      - alertname: PgMendBacklog
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: mail, work: retry}
            exp_annotations:
              summary: A retry in queue mail has been due for over 15 minutes.
          - exp_labels: {severity: info, queue: orders, work: new}
            exp_annotations:
              summary: A new task in queue orders has been due for over 15 minutes.

      - {alertname: PgMendQueueLeftPaused, eval_time: 239m}
      - alertname: PgMendQueueLeftPaused
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: warning, queue: orders}
            exp_annotations:
              summary: Queue orders has been paused for 4 hours.
