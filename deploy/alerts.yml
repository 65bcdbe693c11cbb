# Every API process reports the same figures from the database, hence the `max` before any sum.
groups:
  - name: nextpick
    rules:
      - alert: NextpickDown
        expr: max(up{job="nextpick"}) == 0 or absent(up{job="nextpick"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No API process gives its metrics.
          description: The API or its database is down, or the key was revoked. Ask /healthz and /readyz.

      - alert: NextpickServerErrors
        expr: >-
          sum(rate(nextpick_http_request_seconds_count{status=~"5.."}[5m]))
          / sum(rate(nextpick_http_request_seconds_count[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests get a 5xx."
          description: A 503 means that the database is down, read-only, full or too busy, or that a disk is full.

      - alert: NextpickNoWorkers
        expr: max(nextpick_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is alive.
          description: Labels are still taken, but annotators will run out of ranked items.

      - alert: NextpickRedisDown
        expr: min(nextpick_redis_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Redis does not answer.
          description: Nothing is lost. Jobs start later, because workers fall back on polling.

      - alert: NextpickJobsWaiting
        expr: max by (pool) (nextpick_oldest_job_age_seconds{state="queued"}) > 600
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A job of {{ $labels.pool }} has been queued for {{ $value | humanizeDuration }}.
          description: There are too few workers, or none serves the pool's queue. See /workers.

      - alert: NextpickJobsFailing
        expr: sum by (pool) (max by (pool, strategy) (increase(nextpick_jobs_total{state="failed"}[15m]))) > 1.5
        labels: {severity: warning}
        annotations:
          summary: Jobs of {{ $labels.pool }} keep failing.
          description: /jobs?state=failed&pool={{ $labels.pool }} says why.

      - alert: NextpickAnnotatorsStarved
        expr: >-
          max by (pool) (nextpick_ranking_depth) == 0
          and max by (pool) (nextpick_pool_items{state="remaining"})
          > max by (pool) (nextpick_pool_items{state="leased"})
          and max by (pool) (increase(nextpick_label_events_total[30m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pool }} is being labelled, has items left, and has none ranked."
          description: Turn auto_select on, raise batch_size or add workers.

      - alert: NextpickSlowLabels
        expr: >-
          histogram_quantile(0.95, sum by (le)
          (rate(nextpick_http_request_seconds_bucket{method="POST", route="/pools/{pool}/labels"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One label request in twenty takes over {{ $value | humanizeDuration }}.
          description: Look at the load on the API and on the database.

      - alert: NextpickWebhookBacklog
        expr: max by (pool) (min_over_time(nextpick_webhook_pending[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Webhook messages of {{ $labels.pool }} are not getting through.
          description: /pools/{{ $labels.pool }}/webhook has the last error. A message is given up after a day.
