# For Compose. Elsewhere, scrape the workers under the same job name and load alerts.yaml.
global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: doorstep-worker
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464}
  - job_name: doorstep-triton
    static_configs:
      - targets: ["triton:8002"]
