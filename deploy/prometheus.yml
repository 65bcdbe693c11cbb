global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: nextpick
    authorization:
      # nextpick keys create prometheus --scope read > nextpick.key
      credentials_file: nextpick.key
    static_configs:
      # Each API process, not their load balancer: they count their own requests.
      - targets: ["127.0.0.1:8000"]
