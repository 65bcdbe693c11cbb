# promtool test rules deploy/alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: A healthy service with two API processes raises nothing, not even for one failed job.
    interval: 1m
    input_series:
      - {series: 'up{job="nextpick", instance="a"}', values: 1x40}
      - {series: 'nextpick_workers', values: 2x40}
      - {series: 'nextpick_redis_up', values: 1x40}
      - {series: 'nextpick_http_request_seconds_count{status="200"}', values: 0+1000x40}
      - {series: 'nextpick_http_request_seconds_count{status="503"}', values: 0+1x40}
      - {series: 'nextpick_oldest_job_age_seconds{pool="p", state="queued"}', values: 5x40}
      - {series: 'nextpick_jobs_total{pool="p", state="failed", instance="a"}', values: 0x30 1x9}
      - {series: 'nextpick_jobs_total{pool="p", state="failed", instance="b"}', values: 0x30 1x9}
      - {series: 'nextpick_ranking_depth{pool="p"}', values: 0x40}
      - {series: 'nextpick_pool_items{pool="p", state="remaining"}', values: 3x40}
      - {series: 'nextpick_pool_items{pool="p", state="leased"}', values: 3x40}
      - {series: 'nextpick_label_events_total{pool="p"}', values: 0+5x40}
      - {series: 'nextpick_webhook_pending{pool="p"}', values: 1x9 0 1x9 0 1x9 0 1x7}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 40m, exp_samples: []}

  - name: Each alert fires on its own trouble.
    interval: 1m
    input_series:
      - {series: 'up{job="nextpick"}', values: 0x40}
      - {series: 'nextpick_workers', values: 0x40}
      - {series: 'nextpick_redis_up', values: 0x40}
      - {series: 'nextpick_http_request_seconds_count{status="200"}', values: 0+10x40}
      - {series: 'nextpick_http_request_seconds_count{status="503"}', values: 0+1x40}
      - {series: 'nextpick_oldest_job_age_seconds{pool="p", state="queued"}', values: 0+60x40}
      - {series: 'nextpick_jobs_total{pool="p", state="failed"}', values: 0+1x40}
      - {series: 'nextpick_ranking_depth{pool="p"}', values: 0x40}
      - {series: 'nextpick_pool_items{pool="p", state="remaining"}', values: 90x40}
      - {series: 'nextpick_pool_items{pool="p", state="leased"}', values: 3x40}
      - {series: 'nextpick_label_events_total{pool="p"}', values: 0+5x40}
      - {series: 'nextpick_webhook_pending{pool="p"}', values: 4x40}
      - series: 'nextpick_http_request_seconds_bucket{method="POST", route="/pools/{pool}/labels", le="5.0"}'
        values: 0+10x40
      - series: 'nextpick_http_request_seconds_bucket{method="POST", route="/pools/{pool}/labels", le="+Inf"}'
        values: 0+10x40
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 40m
        exp_samples: [{labels: "{}", value: 9}]
